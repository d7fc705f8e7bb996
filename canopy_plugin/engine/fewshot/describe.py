"""A plot's descriptor: an encoder's features, averaged over its valid pixels."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import shapely
from scipy import sparse

from ..assessment.coverage import coverage
from ..feedback import Feedback, track
from ..matching.onthefly import ModelView
from ..raster.grid import Grid
from ..raster.imagery import Imagery
from ..raster.resample import Pixels
from ..raster.windows import Tile, ahead
from .encoders import Encoder

MIN_VALID = 0.5  # the share of a plot that must be imaged
Recolour = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Described:
    """One row for each plot. `valid` is the share of it that is imaged."""

    descriptors: np.ndarray
    hectares: np.ndarray
    valid: np.ndarray

    @property
    def usable(self) -> np.ndarray:
        return self.valid >= MIN_VALID

    def __getitem__(self, rows: np.ndarray) -> "Described":
        return Described(self.descriptors[rows], self.hectares[rows], self.valid[rows])


def describe(
    plots: np.ndarray, imagery: Imagery, encoder: Encoder, feedback: Feedback, recolour: Recolour = lambda rgb: rgb
) -> Described:
    """`plots` are in the imagery's metric CRS. Only windows that hold some are read."""
    whole = imagery.metric_grid(encoder.resolution)
    read_part = ModelView(imagery, encoder.dense, feedback).read if encoder.dense else imagery.read
    areas = shapely.area(plots) / whole.transform.a**2  # in pixels
    means, pixels, index = np.zeros((len(plots), 0), np.float16), np.zeros(len(plots)), shapely.STRtree(plots)
    if (around := _around(plots[areas > 0], whole)) is None:
        return Described(means, pixels, pixels)
    grid = around

    def read(tile: Tile) -> tuple[Tile, np.ndarray, Pixels | None]:
        present = index.query(shapely.box(*grid.subgrid(tile.core).bounds))
        return tile, present, read_part(grid.subgrid(tile.context)) if len(present) else None

    tiling = encoder.tiling(grid)
    with ahead(read, tiling) as windows:
        for tile, present, window in track(windows, len(tiling), feedback, "Reading the plots", (0, 0.9)):
            if window is None or not window[1][tile.core_in_context].any():
                continue
            maps = encoder((recolour(window[0]), window[1]))
            sums, weights = _pool(coverage(plots[present], grid.subgrid(tile.core)), maps, window[1], tile)
            if not means.shape[1]:
                means = np.zeros((len(plots), sums.shape[1]), np.float16)
            # A running mean, which 16 bits can hold for a million plots, as they could not a sum.
            before, pixels[present] = pixels[present], pixels[present] + weights
            means[present] = (means[present] * before[:, None] + sums) / np.maximum(pixels[present], 1e-9)[:, None]
    return Described(means, areas * encoder.resolution**2 / 1e4, pixels / np.maximum(areas, 1e-9))


def _around(plots: np.ndarray, grid: Grid) -> Grid | None:
    if not len(plots):
        return None
    margin = grid.transform.a * np.array([-1, -1, 1, 1])
    return grid.overlap(tuple(shapely.total_bounds(plots) + margin), grid.crs)


def _pool(
    shares: sparse.csr_array, maps: list[np.ndarray], valid: np.ndarray, tile: Tile
) -> tuple[np.ndarray, np.ndarray]:
    """Sums of features, and of valid pixels. `shares` is (plot, pixel of the tile's core)."""
    top, left = (span.start for span in tile.core_in_context)
    rows, columns = np.divmod(shares.indices, tile.core.width)
    rows, columns = rows + top, columns + left
    weights, by_stride, sums = shares.data * valid[rows, columns], dict[int, sparse.csr_array](), []
    for features in maps:
        height, width, depth = features.shape
        if (stride := valid.shape[0] // height) not in by_stride:
            cells = rows // stride * width + columns // stride
            matrix = sparse.csr_array((weights, cells, shares.indptr), (shares.shape[0], height * width), copy=True)
            matrix.sum_duplicates()
            by_stride[stride] = matrix
        sums.append(by_stride[stride] @ features.reshape(-1, depth))
    return np.hstack(sums), matrix.sum(axis=1)
