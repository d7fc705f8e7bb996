"""Mean canopy height, percent cover and tree count for each plot."""

import numpy as np
import shapely

from ..assessment.zonal import zonal_sums
from ..errors import InputError
from ..feedback import Feedback, track
from ..jobs import MIN_HEIGHT, LabelPlotsJob, Results
from ..provenance import provenance
from ..raster.canopy import CanopyRaster
from ..raster.grid import Grid
from ..raster.windows import Tile, ahead, bounded_cache
from ..vector import create_layer, read_polygons
from .counts import fit_correction, known_counts
from .trees import TreeFinder

MAX_CELLS = 2_000_000
WHOLE = 0.95  # the known share from which a plot's count can be compared with one made in the field


def run(job: LabelPlotsJob, feedback: Feedback) -> Results:
    # Mean height is over all canopy, even where cover and count take only taller trees.
    with (
        bounded_cache(),
        CanopyRaster(job.canopy, min(job.min_height, MIN_HEIGHT)) as canopy,
    ):
        canopy.check_open_ground()
        canopy.warn_if_maybe_feet(feedback)
        finder = TreeFinder(canopy, job)
        grid, counted = finder.grid, None
        if job.plots:
            features = read_polygons(job.plots, grid.crs, job.count_field)
            if not len(plots := features.geometries):
                raise InputError(f"{job.plots} has no features. Check its selection and its filter.")
            counted = known_counts(features, job.plots, job.count_field) if job.count_field else None
        else:
            plots = _cells(grid, job.plot_size / finder.pixel)
        known, wooded, volume, covered, detected = _measure(plots, canopy, finder, feedback)
    if not known.any():
        raise InputError(
            f"No plot lies on valid pixels of {job.canopy}. Check the plots, their selection and their CRS."
        )

    hectares, results = known * finder.pixel**2 / 1e4, {}
    with np.errstate(invalid="ignore"):
        valid = np.nan_to_num(known * grid.transform.a**2 / shapely.area(plots))
        fields = {
            "height": np.where(wooded > 0, volume / wooded, 0),
            "cover": 100 * covered / known,
            "count": detected,
        }
    if counted is not None:
        usable = ~np.isnan(counted) & (valid >= WHOLE)
        correction, before, after = fit_correction(detected[usable], hectares[usable], counted[usable])
        fields |= {"count": correction(detected, hectares) * (covered > 0), "detected": detected}
        results = correction._asdict()
        (feedback.info if after <= before else feedback.warn)(
            f"From {usable.sum()} plots, count = {correction.slope:.3f} × detected {correction.per_hectare:+.2f} per "
            f"hectare. Its cross-validated error is {after:.1f} trees a plot, against {before:.1f} uncorrected."
        )
    fields = {name: np.where(known > 0, values, np.nan).round(2) for name, values in fields.items()}
    fields["valid_pct"] = (100 * valid).round(2)

    kept = slice(None) if job.plots else known > 0
    if job.plots and (outside := np.sum(known == 0)):
        feedback.warn(f"{outside} of {len(plots)} plots have no valid pixels, so their labels are null.")
    with create_layer(job.output, "MultiPolygon", grid.crs, provenance(job), feedback) as layer:
        layer.append(plots[kept], {name: values[kept] for name, values in fields.items()})
    return {"output": job.output, **results}


def _cells(grid: Grid, pixels: float) -> np.ndarray:
    """Squares that cover a grid, at multiples of their size from the CRS's origin."""
    size, (west, south, east, north) = pixels * grid.transform.a, grid.bounds
    x, y = (
        np.arange(np.floor(low / size + 1e-6), np.ceil(high / size - 1e-6))
        for low, high in ((west, east), (south, north))
    )
    if len(x) * len(y) > MAX_CELLS:
        raise InputError(f"That grid has {len(x) * len(y):,} plots; the limit is {MAX_CELLS:,}. Raise PLOT_SIZE.")
    x, y = (axis.ravel() for axis in np.meshgrid(x, y[::-1]))
    return shapely.box(x * size, y * size, (x + 1) * size, (y + 1) * size)


def _measure(plots: np.ndarray, canopy: CanopyRaster, finder: TreeFinder, feedback: Feedback) -> np.ndarray:
    """For each plot: known pixels, canopy pixels, their summed height, pixels tall enough, and tops."""
    index, totals = shapely.STRtree(plots), np.zeros((5, len(plots)))
    min_height = finder.search.min_height

    def read(tile: Tile) -> tuple[Tile, np.ndarray, np.ndarray | None]:
        present = index.query(shapely.box(*finder.grid.subgrid(tile.core).bounds))
        return tile, present, canopy.read_heights(finder.grid.subgrid(tile.context)) if len(present) else None

    with ahead(read, finder.tiling) as windows:
        for tile, present, heights in track(windows, len(finder.tiling), feedback, "Measuring plots"):
            if heights is None:
                continue
            core = heights[tile.core_in_context]
            planes = [core >= 0, core > 0, np.nan_to_num(core), core >= min_height]
            totals[:4, present] += zonal_sums(plots[present], planes, finder.grid.subgrid(tile.core))
            tops = finder.tops(np.where(heights < min_height, 0, heights), tile).points()
            # A nudge, so that a top right on the border of two plots is counted in one of them.
            nudged = shapely.transform(tops, lambda xy: xy + np.array([1e-5, 1.7e-5]))
            totals[4] += np.bincount(index.query(nudged, "intersects")[1], minlength=len(plots))
    return totals
