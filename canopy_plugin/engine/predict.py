"""Canopy cover and height from imagery, streamed window by window."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain, islice
from typing import TypeVar

import numpy as np

from .errors import InputError
from .feedback import Feedback, track
from .jobs import PredictJob, Results, check_distinct
from .models import modelfile
from .models.device import choose_device, choose_dtype, shared_cores
from .models.predictor import Predictor
from .provenance import provenance
from .raster import output
from .raster.canopy import Canopy
from .raster.grid import Grid, area_bounds
from .raster.imagery import Imagery
from .raster.resample import Pixels
from .raster.windows import Tile, Tiling, ahead, bounded_cache

T = TypeVar("T")

BANDS = {"cover": output.COVER, "height": output.HEIGHT, "probability": output.PROBABILITY}
# Binary fractions far finer than the model's error, which compress several times better.
HEIGHT_STEP, PROBABILITY_STEP = 1 / 16, 1 / 1024


def run(job: PredictJob, feedback: Feedback) -> Results:
    model = modelfile.load(modelfile.locate(job.model, job.model_file))
    device = choose_device(job.device)
    predictor = Predictor(model, device, choose_dtype(device, job.precision))
    threshold = job.threshold or model.info.threshold
    precision = str(predictor.dtype).removeprefix("torch.")

    with bounded_cache(), Imagery(job.image, job.bands) as imagery:
        check_distinct(job.outputs.values(), imagery.dataset.files)
        imagery.check_resolution(model.info.resolution, feedback)
        grid = _output_grid(job, imagery, model.info.resolution)
        feedback.info(f"Mapping {grid.width} × {grid.height} pixels in {grid.crs.name}, on {device} in {precision}.")

        tiling = Tiling(grid, job.window_size, model.network.halo, model.network.stride)
        bands = {path: BANDS[name] for name, path in job.outputs.items()}
        tags = provenance(job, model_sha256=model.sha256, threshold=str(threshold), precision=precision)
        known = canopy = 0
        with (
            output.create_rasters(bands, grid, tags, feedback) as writer,
            closing(_predictions(imagery, grid, tiling, predictor, feedback)) as predictions,
        ):
            for tile, prediction in predictions:
                planes = _planes(prediction, threshold, model.info.min_height)
                for name, path in job.outputs.items():
                    writer.write(path, planes[name], tile.core)
                known += int(np.count_nonzero(planes["cover"] <= 1))
                canopy += int(np.count_nonzero(planes["cover"] == 1))
            if not known:
                where = "in the chosen area" if job.area else "at all"
                raise InputError(f"{job.image} has no valid pixels {where}. Check its nodata value and transparency.")
            feedback.status("Building overviews")

    hectares, percent = known * model.info.resolution**2 / 1e4, 100 * canopy / known
    feedback.info(f"Canopy covers {percent:.1f}% of the {hectares:,.1f} ha mapped.")
    return {**job.outputs, "canopy_percent": percent}


def _output_grid(job: PredictJob, imagery: Imagery, resolution: float) -> Grid:
    grid = imagery.metric_grid(resolution)
    if job.area is None:
        return grid
    if part := grid.overlap(*area_bounds(job.area, imagery.grid.crs)):
        return part
    raise InputError(f"The area does not overlap {job.image}. Check the area and its CRS, or leave it empty.")


def _predictions(
    imagery: Imagery, grid: Grid, tiling: Tiling, predictor: Predictor, feedback: Feedback
) -> Generator[tuple[Tile, Canopy], None, None]:
    """Predictions for the tiles that have imagery. Reading and computing run ahead of the caller's writing."""

    def read(tile: Tile) -> tuple[Tile, Pixels | None]:
        rgb, valid = imagery.read(grid.subgrid(tile.context))
        return tile, (rgb, valid) if valid[tile.core_in_context].any() else None

    def compute(batch: list[tuple[Tile, Pixels | None]]) -> list[tuple[Tile, Canopy | None]]:
        predictions = iter(predictor([pixels for _, pixels in batch if pixels]))
        return [(tile, next(predictions) if pixels else None) for tile, pixels in batch]

    with (
        shared_cores(predictor.device, len(tiling)) as workers,
        ahead(read, tiling) as windows,
        ahead(compute, _batched(windows, predictor.batch_size), workers) as batches,
    ):
        for tile, prediction in track(chain.from_iterable(batches), len(tiling), feedback, "Mapping", (0, 0.95)):
            if prediction:
                yield tile, Canopy(*(plane[tile.core_in_context] for plane in prediction))


def _planes(prediction: Canopy, threshold: float, min_height: float) -> dict[str, np.ndarray]:
    probability = np.rint(prediction.cover / PROBABILITY_STEP) * PROBABILITY_STEP
    canopy = probability >= threshold
    height = np.maximum(np.rint(prediction.height / HEIGHT_STEP) * HEIGHT_STEP, min_height)
    cover = canopy.astype(np.uint8)
    cover[np.isnan(probability)] = output.COVER.nodata
    return {"cover": cover, "height": height * canopy, "probability": probability}


def _batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch
