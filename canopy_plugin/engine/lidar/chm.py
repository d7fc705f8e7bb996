"""A canopy raster from point clouds: one pass over the points, then one over the cells."""

import math
from contextlib import closing
from dataclasses import dataclass, field

import numpy as np
import rasterio
from affine import Affine
from pyproj import CRS
from rasterio import windows
from rasterio.windows import Window

from ..errors import InputError
from ..feedback import Feedback, track
from ..files import check_writable
from ..jobs import LidarChmJob, Results
from ..provenance import provenance
from ..raster import output
from ..raster.grid import MAX_SIDE, Grid
from ..raster.source import BLOCK_CACHE_BYTES
from ..raster.windows import Tile, Tiling, ahead
from . import terrain
from .cells import PLANE_OF_CLASS, Cells, CellStore, Plane, squares
from .clouds import BATCH_POINTS, CloudFile, list_files
from .surfaces import Surfaces, Survey, surfaces

BANDS = {"output": output.HEIGHT, "dtm": output.TERRAIN, "dsm": output.SURFACE}
WINDOW_CELLS = 768
HALO_GROUPS = 64
MAX_PIXELS = 10**11


@dataclass
class _Coverage:
    """The windows of cells that files span."""

    files: list[Window] = field(default_factory=list)
    groundless: list[Window] = field(default_factory=list)
    has_echoes: bool = False


def run(job: LidarChmJob, feedback: Feedback) -> Results:
    for path in job.outputs.values():
        check_writable(path, feedback)
    files = list_files(job.clouds, job.z_unit)
    if not files:
        raise InputError(f"{job.clouds[0]} has no points. Choose another point cloud.")
    crs = files[0].site.metric_crs()
    # Cells are a metre at most: coarser pixels take the tallest of theirs, and finer cells are grouped.
    cells_per_pixel = math.ceil(job.resolution)
    cell_metres = job.resolution / cells_per_pixel

    with closing(CellStore(cell_metres / crs.axis_info[0].unit_conversion_factor)) as store:
        coverage = _gather(files, crs, store, feedback)
        if not coverage.files:
            raise InputError(f"Every point of {job.clouds[0]} is withheld or noise. Choose another point cloud.")
        normalised = terrain.is_normalised(store.blocks())
        if normalised:
            feedback.info("The elevations are already heights above the ground.")
        elif coverage.groundless:
            feedback.info(f"{len(coverage.groundless)} file(s) have no ground class, so a filter finds their ground.")
        survey = Survey(cell_metres, max(1, round(1 / cell_metres)), normalised, coverage.has_echoes)
        _write(job, crs, store, coverage, survey, cells_per_pixel, feedback)
    return dict(job.outputs)


def _gather(files: list[CloudFile], crs: CRS, store: CellStore, feedback: Feedback) -> _Coverage:
    coverage, spans, with_ground = _Coverage(), dict[int, Window](), set()
    batches = ((number, points) for number, file in enumerate(files) for points in file.batches(crs))
    total = sum(math.ceil(file.count / BATCH_POINTS) for file in files)
    feedback.info(f"Reading {sum(file.count for file in files):,} points from {len(files)} file(s), in {crs.name}.")
    for number, points in track(batches, total, feedback, "Reading points", (0, 0.75)):
        if span := store.add(points):
            spans[number] = windows.union(span, spans.get(number, span))
            coverage.has_echoes = coverage.has_echoes or bool(points.pierced.any())
            if number not in with_ground and np.any(PLANE_OF_CLASS[points.classes] == Plane.GROUND):
                with_ground.add(number)
    coverage.files = list(spans.values())
    coverage.groundless = [span for number, span in spans.items() if number not in with_ground]
    return coverage


def _write(
    job: LidarChmJob, crs: CRS, store: CellStore, coverage: _Coverage, survey: Survey, factor: int, feedback: Feedback
) -> None:
    extent = _in_pixels(windows.union(*coverage.files), factor)
    if max(extent.width, extent.height) > MAX_SIDE or extent.width * extent.height > MAX_PIXELS:
        raise InputError(
            f"The points spread over {extent.width:,} × {extent.height:,} pixels, which is too many. Check for "
            "stray points and files from elsewhere, or choose a coarser RESOLUTION."
        )
    grid = Grid(crs, Affine.scale(store.size * factor, -store.size * factor), 0, 0).subgrid(extent)
    stride = terrain.STRIDE * survey.group
    tiling = Tiling(grid, WINDOW_CELLS // factor, math.ceil(HALO_GROUPS * survey.group / factor), stride)

    def in_cells(window: Window) -> Window:
        column, row = window.col_off + extent.col_off, window.row_off + extent.row_off
        return Window(column * factor, row * factor, window.width * factor, window.height * factor)

    def compute(item: tuple[Tile, Cells | None]) -> tuple[Tile, Surfaces | None]:
        tile, cells = item
        if cells is None:
            return tile, None
        groundless = _mask(coverage.groundless, in_cells(tile.context))[:: survey.group, :: survey.group]
        return tile, _to_pixels(surfaces(cells, groundless, survey, job), factor)

    inputs = (
        (tile, store.read(in_cells(tile.context)) if store.has_points(in_cells(tile.context)) else None)
        for tile in tiling
    )
    bands = {path: BANDS[name] for name, path in job.outputs.items()}
    with (
        rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES // 4),
        output.create_rasters(bands, grid, provenance(job), feedback) as writer,
        ahead(compute, inputs, workers=2) as results,
    ):
        for tile, found in track(results, len(tiling), feedback, "Finding canopy", (0.75, 0.98)):
            for name, path in job.outputs.items() if found else ():
                writer.write(path, getattr(found, name)[tile.core_in_context].round(2), tile.core)


def _in_pixels(cells: Window, factor: int) -> Window:
    (top, bottom), (left, right) = ((start // factor, -(-stop // factor)) for start, stop in cells.toranges())
    return Window(int(left), int(top), int(right - left), int(bottom - top))


def _to_pixels(cells: Surfaces, factor: int) -> Surfaces:
    if factor == 1:
        return cells
    canopy, dtm, dsm = (squares(plane, factor) for plane in cells)
    with np.errstate(invalid="ignore"):
        mean_ground = np.nansum(dtm, axis=(1, 3)) / np.isfinite(dtm).sum(axis=(1, 3), dtype=np.float32)
    return Surfaces(np.fmax.reduce(canopy, axis=(1, 3)), mean_ground, np.fmax.reduce(dsm, axis=(1, 3)))


def _mask(spans: list[Window], window: Window) -> np.ndarray:
    mask = np.zeros((window.height, window.width), bool)
    for span in spans:
        top, left = int(span.row_off - window.row_off), int(span.col_off - window.col_off)
        mask[max(top, 0) : max(top + int(span.height), 0), max(left, 0) : max(left + int(span.width), 0)] = True
    return mask
