"""Scoring a canopy raster against a reference, on the grid of the first."""

import math

import numpy as np

from ..errors import InputError
from ..feedback import Feedback, track
from ..files import check_writable
from ..jobs import EvaluateJob, Results
from ..provenance import provenance
from ..raster.canopy import Canopy, CanopyRaster
from ..raster.grid import Grid
from ..raster.windows import Tile, Tiling, ahead, bounded_cache
from .scores import Tally, without_nan

WINDOW_SIDE = 1024
MAP_SIDE = 800


class _AgreementMap:
    """Every nth pixel as 2 × (true canopy) + (mapped canopy), or NaN."""

    def __init__(self, grid: Grid) -> None:
        self._step = math.ceil(max(grid.width, grid.height) / MAP_SIDE)
        self.classes = np.full([math.ceil(side / self._step) for side in (grid.height, grid.width)], np.nan)

    def add(self, tile: Tile, predicted: Canopy, truth: Canopy) -> None:
        step, spans = self._step, tile.core.toslices()
        picked = tuple(slice(-span.start % step, None, step) for span in spans)
        placed = tuple(slice(math.ceil(span.start / step), math.ceil(span.stop / step)) for span in spans)
        self.classes[placed] = 2 * np.floor(truth.cover[picked] + 0.5) + np.floor(predicted.cover[picked] + 0.5)


def run(job: EvaluateJob, feedback: Feedback) -> Results:
    if job.report:
        check_writable(job.report, feedback)
    tally, agreement, hectares = _compare(job, feedback)
    scores = tally.scores()
    summary = f"{job.predicted} against {job.labels}, over {hectares:,.2f} ha."
    feedback.info(summary)
    for c in tally.height_classes():
        feedback.info(f"Trees {c.name}: recall {c.recall:.2f}, height bias {c.bias:+.1f} m")
    if job.report:
        from ..reports import evaluation, page  # matplotlib is slow to load

        sections = evaluation.sections(tally, agreement, job.min_height)
        page.write_report(job.report, "Canopy map evaluation", summary, sections, provenance(job), feedback)
    return {**without_nan(scores), "report": job.report}


def _compare(job: EvaluateJob, feedback: Feedback) -> tuple[Tally, np.ndarray, float]:
    with (
        bounded_cache(),
        CanopyRaster(job.predicted, job.min_height) as predicted,
        CanopyRaster(job.labels, job.min_height) as labels,
    ):
        grid = predicted.grid.overlap(labels.grid.bounds, labels.grid.crs)
        if grid is None:
            raise InputError(f"{job.predicted} and {job.labels} do not overlap. Check their extents and CRSs.")
        for source in (predicted, labels):
            source.check_open_ground()
            source.warn_if_maybe_feet(feedback)
            if not source.has_heights:
                feedback.info(f"{source.raster} holds cover only, so heights are not scored.")

        def read(tile: Tile) -> tuple[Tile, Canopy, Canopy]:
            part = grid.subgrid(tile.core)
            return tile, predicted.read(part), labels.read(part)

        tiling, agreement = Tiling(grid, WINDOW_SIDE), _AgreementMap(grid)
        tally = Tally(heights=predicted.has_heights and labels.has_heights)
        with ahead(read, tiling) as windows:
            for tile, mapped, truth in track(windows, len(tiling), feedback, "Comparing"):
                tally.add(mapped, truth)
                agreement.add(tile, mapped, truth)
    if not tally.pixels:
        raise InputError(f"No pixel is known in both {job.predicted} and {job.labels}. Check their nodata values.")
    return tally, agreement.classes, tally.pixels * math.prod(grid.pixel_metres()) / 1e4
