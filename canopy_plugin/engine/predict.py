"""Canopy cover and height from imagery, streamed window by window."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from .errors import InputError
from .feedback import Feedback, track
from .jobs import PredictJob, Results, check_distinct
from .matching.onthefly import ModelView, with_matching
from .models import modelfile, stored
from .models.device import choose_device, choose_dtype, shared_cores
from .models.predictor import Predictor
from .models.strangeness import WARNINGS, Strangeness
from .models.uncertainty import uncertainty
from .provenance import provenance
from .raster import output
from .raster.canopy import Canopy
from .raster.grid import Grid, area_bounds
from .raster.imagery import Imagery
from .raster.resample import Pixels
from .raster.windows import Tile, Tiling, ahead, bounded_cache

T = TypeVar("T")

BANDS: dict[str, output.Bands] = {
    "cover": output.COVER,
    "height": output.HEIGHT,
    "probability": output.PROBABILITY,
    "uncertainty": output.UNCERTAINTY,
}
# Binary fractions far finer than the model's error, which compress several times better.
HEIGHT_STEP, PROBABILITY_STEP, UNCERTAINTY_STEP = 1 / 16, 1 / 1024, 1 / 256


def run(job: PredictJob, feedback: Feedback) -> Results:
    model = modelfile.load(stored.locate(job.model, job.model_file), job.encoder_folder, feedback)
    model = with_matching(model, job.matching, job.scope, job.strength)
    device = choose_device(job.device)
    predictor = Predictor(model, device, choose_dtype(device, job.precision))
    threshold = job.threshold or model.info.threshold
    precision = str(predictor.dtype).removeprefix("torch.")

    with bounded_cache(), Imagery(job.image, job.bands) as imagery:
        check_distinct(job.outputs.values(), imagery.dataset.files)
        imagery.check_resolution(model.info.resolution, feedback)
        coarse = imagery.is_coarse(model.info.resolution)
        view = ModelView(imagery, model, feedback)
        grid = _output_grid(job, imagery, view.grid)
        feedback.info(f"Mapping {grid.width} × {grid.height} pixels in {grid.crs.name}, on {device} in {precision}.")

        tiling = model.network.tiling(grid, job.window_size)
        bands = {path: BANDS[name] for name, path in job.outputs.items()}
        tags = provenance(job, model_sha256=model.sha256, threshold=str(threshold), precision=precision)
        known, canopy, strangeness = 0, 0, Strangeness()
        with (
            output.create_rasters(bands, grid, tags, feedback) as writer,
            closing(_predictions(view, grid, tiling, predictor, feedback)) as predictions,
        ):
            for tile, pixels, prediction in predictions:
                planes = _planes(prediction, threshold, model.info.min_height, bool(job.uncertainty))
                for name, path in job.outputs.items():
                    writer.write(path, planes[name], tile.core)
                strangeness.add(*pixels, planes["cover"] == 1)
                known += int(np.count_nonzero(planes["cover"] <= 1))
                canopy += int(np.count_nonzero(planes["cover"] == 1))
            if not known:
                where = "in the chosen area" if job.area else "at all"
                raise InputError(f"{job.image} has no valid pixels {where}. Check its nodata value and transparency.")
            writer.tag(view.report())
            feedback.status("Building overviews")

    for sign in strangeness.signs():
        if sign not in model.info.accustomed_to and not (sign == "blurred" and coarse):  # that has its own warning
            feedback.warn(f"{job.image} {WARNINGS[sign]}")
    hectares, percent = known * model.info.resolution**2 / 1e4, 100 * canopy / known
    feedback.info(f"Canopy covers {percent:.1f}% of the {hectares:,.1f} ha mapped.")
    return {**job.outputs, "canopy_percent": percent}


def _output_grid(job: PredictJob, imagery: Imagery, grid: Grid) -> Grid:
    if job.area is None:
        return grid
    if part := grid.overlap(*area_bounds(job.area, imagery.grid.crs)):
        return part
    raise InputError(f"The area does not overlap {job.image}. Check the area and its CRS, or leave it empty.")


def _predictions(
    view: ModelView, grid: Grid, tiling: Tiling, predictor: Predictor, feedback: Feedback
) -> Generator[tuple[Tile, Pixels, Canopy], None, None]:
    """Predictions for the tiles that have imagery. Reading and computing run ahead of the caller's writing."""

    def read(tile: Tile) -> tuple[Tile, Pixels | None]:
        rgb, valid = view.read(grid.subgrid(tile.context))
        return tile, (rgb, valid) if valid[tile.core_in_context].any() else None

    def compute(batch: list[tuple[Tile, Pixels | None]]) -> list[tuple[Tile, Pixels | None, Canopy | None]]:
        predictions = iter(predictor([pixels for _, pixels in batch if pixels]))
        return [(tile, pixels, next(predictions) if pixels else None) for tile, pixels in batch]

    with (
        shared_cores(predictor.device, len(tiling)) as workers,
        ahead(read, tiling) as windows,
        ahead(compute, _batched(windows, predictor.batch_size), workers) as batches,
    ):
        results = chain.from_iterable(batches)
        for tile, pixels, prediction in track(results, len(tiling), feedback, "Mapping", (0, 0.95)):
            if pixels and prediction:
                core = tile.core_in_context
                yield tile, (pixels[0][core], pixels[1][core]), Canopy(*(plane[core] for plane in prediction))


def _planes(prediction: Canopy, threshold: float, min_height: float, with_uncertainty: bool) -> dict[str, np.ndarray]:
    probability = np.rint(prediction.cover / PROBABILITY_STEP) * PROBABILITY_STEP
    canopy = probability >= threshold
    height = np.maximum(np.rint(prediction.height / HEIGHT_STEP) * HEIGHT_STEP, min_height)
    cover = canopy.astype(np.uint8)
    cover[np.isnan(probability)] = output.COVER.nodata
    planes = {"cover": cover, "height": height * canopy, "probability": probability}
    if with_uncertainty:
        planes["uncertainty"] = np.rint(uncertainty(prediction, canopy) / UNCERTAINTY_STEP) * UNCERTAINTY_STEP
    return planes


def _batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
