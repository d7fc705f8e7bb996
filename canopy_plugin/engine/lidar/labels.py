"""Training labels: any raster of height above ground, made into a canopy raster on an image's grid."""

import math
from functools import partial

import numpy as np
import rasterio
import rasterio.features
import shapely
from pyproj import CRS

from ..errors import InputError
from ..feedback import Feedback, track
from ..jobs import MakeLabelsJob, Results, check_distinct
from ..provenance import origin, provenance
from ..raster import output
from ..raster.canopy import CanopyRaster
from ..raster.grid import Grid, transformer
from ..raster.imagery import Imagery
from ..raster.shift import Shift, estimate_shift
from ..raster.windows import Tile, Tiling, ahead
from ..units import METRES_PER, declared_vertical_unit, implied_vertical_unit
from ..vector import read_polygons, reproject

WINDOW_SIDE = 1024
MAX_HEIGHT = 25  # metres, when matching tall things to green things; or one tower would decide
TOO_DARK = 45  # of 255, in both red and near infrared: haze and noise then decide NDVI


def run(job: MakeLabelsJob, feedback: Feedback) -> Results:
    with (
        CanopyRaster(job.heights, job.min_height, any_heights=True) as heights,
        Imagery(job.image, job.bands) as imagery,
    ):
        check_distinct([job.output], [*heights.dataset.files, *imagery.dataset.files])
        heights.metres_per_unit = _unit(job, heights, feedback)
        heights.require_heights()
        heights.check_open_ground()
        is_canopy = heights.dataset.descriptions[0] == output.HEIGHT.description  # one of ours: it has no roofs
        grid, infrared = imagery.checked_size(imagery.grid), _infrared_band(job, imagery, is_canopy, feedback)
        shared = imagery.metric_grid(1).overlap(heights.grid.bounds, heights.grid.crs)
        if shared is None:
            raise InputError(f"{job.heights} and {job.image} do not overlap. Check their extents and CRSs.")
        shift = _shift(job, heights, imagery, infrared, shared, feedback)
        columns, rows = _in_pixels(shift, shared, grid)
        footprints = _footprints(job, shared.crs, grid.crs)

        def label(tile: Tile) -> tuple[Tile, np.ndarray]:
            here = grid.subgrid(tile.core)
            there = here.shifted(-columns, -rows)  # footprints are surveyed like the LiDAR, so they move with it
            canopy = heights.read_heights(there)
            if np.isnan(canopy).all():
                return tile, canopy
            if infrared:
                _keep_green(canopy, imagery.read_red_and_infrared(infrared, here)[0], job.ndvi_threshold)
            if len(inside := footprints.geometries[footprints.query(shapely.box(*there.bounds))]):
                canopy[rasterio.features.geometry_mask(inside, canopy.shape, there.transform, invert=True)] = 0
            canopy[~imagery.read(here)[1]] = np.nan
            return tile, canopy

        tiling, known, trees = Tiling(grid, WINDOW_SIDE), 0, 0
        tags = provenance(job, shift=f"{shift.east:.2f} m east, {shift.north:.2f} m north")
        tags["heights_from"] = origin(heights.dataset.tags()) or ""
        with (
            output.create_rasters({job.output: output.HEIGHT}, grid, tags, feedback) as writer,
            ahead(label, tiling) as labelled,
        ):
            for tile, canopy in track(labelled, len(tiling), feedback, "Labelling", (0, 0.95)):
                writer.write(job.output, canopy, tile.core)
                known, trees = known + int(np.count_nonzero(canopy >= 0)), trees + int(np.count_nonzero(canopy > 0))
            if not known:
                raise InputError(f"No pixel is valid in both {job.heights} and {job.image}. Check their nodata values.")
    if trees == known:
        feedback.warn(f"Everything in {job.heights} is canopy. Check that it is height above ground, not elevation.")
    feedback.info(f"Canopy is {trees / known:.1%} of the labelled pixels.")
    return {"output": job.output, "shift_east": shift.east, "shift_north": shift.north}


def _unit(job: MakeLabelsJob, heights: CanopyRaster, feedback: Feedback) -> float:
    stored_crs = CRS.from_user_input(job.heights.crs or heights.dataset.crs.to_wkt())
    if declared := METRES_PER.get(job.z_unit) or heights.declared_unit or declared_vertical_unit(stored_crs):
        return declared
    if (implied := implied_vertical_unit(heights.grid.crs)) != 1:
        feedback.warn(
            f"{job.heights} names no unit, so its heights are read in feet, like its CRS. If not, set Z_UNIT."
        )
    return implied


def _infrared_band(job: MakeLabelsJob, imagery: Imagery, is_canopy: bool, feedback: Feedback) -> int | None:
    band = imagery.infrared_band if job.nir_band is None else job.nir_band
    if band and (band > imagery.dataset.count or band == imagery.bands[0]):
        raise InputError(f"{job.image} has no near infrared in band {band}. Choose another NIR_BAND, or 0 for none.")
    if band:
        feedback.info(f"Band {band} is taken as near infrared.")
    elif not job.buildings and not is_canopy:
        feedback.warn(f"With no near infrared and no BUILDINGS, any building in {job.heights} becomes canopy.")
    return band or None


def _shift(
    job: MakeLabelsJob, heights: CanopyRaster, imagery: Imagery, infrared: int | None, grid: Grid, feedback: Feedback
) -> Shift:
    if not job.max_shift:
        return Shift(0, 0)

    def tall(part: Grid) -> np.ndarray:
        return np.minimum(heights.read_heights(part), MAX_HEIGHT)

    shift = estimate_shift(tall, partial(_greenness, imagery, infrared), grid, math.ceil(job.max_shift), feedback)
    if shift is None:
        feedback.warn(f"The heights match the image at no shift within {job.max_shift:g} m, so they are not moved.")
        return Shift(0, 0)
    # Whole pixels of the height raster, so that moving it does not blur it.
    step = min(heights.grid.nominal_pixel(), 1)
    shift = Shift(*(round(round(metres / step) * step, 3) for metres in shift))
    feedback.info(f"The heights are moved {shift} to match the image.")
    return shift


def _greenness(imagery: Imagery, infrared: int | None, grid: Grid) -> np.ndarray:
    if infrared:
        (red, near), valid = imagery.read_red_and_infrared(infrared, grid)
        index = (near - red) / (near + red + 1)
    else:
        rgb, valid = imagery.read(grid)
        red, green, blue = rgb.astype(np.float32).transpose(2, 0, 1)
        index = (2 * green - red - blue) / (red + green + blue + 1)
    return np.where(valid, index, np.nan)


def _in_pixels(shift: Shift, metric: Grid, grid: Grid) -> np.ndarray:
    """The shift as columns and rows of the image, whose axes may be turned, and in feet or degrees."""
    middle = np.array([[metric.width / 2], [metric.height / 2]])
    ends = metric.transform @ tuple(middle + np.array([[0, shift.east], [0, -shift.north]]))
    return np.diff(~grid.transform @ transformer(metric.crs, grid.crs).transform(*ends)).ravel()


def _footprints(job: MakeLabelsJob, metric_crs: CRS, image_crs: CRS) -> shapely.STRtree:
    if not job.buildings:
        return shapely.STRtree([])
    margin = job.building_buffer / metric_crs.axis_info[0].unit_conversion_factor
    grown = shapely.buffer(read_polygons(job.buildings, metric_crs).geometries, margin, join_style="mitre")
    return shapely.STRtree(reproject(grown, metric_crs, image_crs))


def _keep_green(canopy: np.ndarray, bands: np.ndarray, threshold: float) -> None:
    red, infrared = bands
    doubted = (canopy > 0) & (infrared - red <= threshold * (infrared + red))
    canopy[doubted] = np.where(np.maximum(red, infrared)[doubted] < TOO_DARK, np.nan, 0)
