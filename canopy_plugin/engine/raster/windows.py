"""The one windowing routine: tiles fixed to the ground, and work on them that overlaps."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import rasterio
from rasterio.windows import Window

from .grid import Grid

A = TypeVar("A")
B = TypeVar("B")

BLOCK_CACHE_BYTES = 192 * 2**20


@dataclass(frozen=True)
class Tile:
    """`core` is the part of the grid to produce; `context` adds the surroundings needed for that."""

    core: Window
    context: Window

    @property
    def core_in_context(self) -> tuple[slice, slice]:
        top, left = self.core.row_off - self.context.row_off, self.core.col_off - self.context.col_off
        return slice(top, top + self.core.height), slice(left, left + self.core.width)


class Tiling:
    """Covers a grid once, row by row, with tiles that lie at multiples of `size` on the ground.

    Contexts reach at least `halo` further, off the grid too, and end at multiples of `stride` on
    the ground. A strided network therefore meets each pixel in the same phase in any tiling.
    `from_corner` counts from the grid's own first pixel, as the blocks of a file do.
    """

    def __init__(self, grid: Grid, size: int, halo: int = 0, stride: int = 1, from_corner: bool = False) -> None:
        size += -size % stride
        column, row = (0, 0) if from_corner else grid.ground_offset
        self._columns = _spans(column, grid.width, size, halo, stride)
        self._rows = _spans(row, grid.height, size, halo, stride)

    def __len__(self) -> int:
        return len(self._rows) * len(self._columns)

    def __getitem__(self, index: int) -> Tile:
        row, column = divmod(index, len(self._columns))
        spans = zip(self._columns[column], self._rows[row], strict=True)
        return Tile(*(Window(x.start, y.start, len(x), len(y)) for x, y in spans))

    def __iter__(self) -> Iterator[Tile]:
        return map(self.__getitem__, range(len(self)))


def _spans(offset: int, length: int, size: int, halo: int, stride: int) -> list[tuple[range, range]]:
    spans = []
    for edge in range(-(offset % size), length, size):
        start, stop = max(edge, 0), min(edge + size, length)
        before, after = start - halo, stop + halo
        context = range(before - (before + offset) % stride, after + -(after + offset) % stride)
        spans.append((range(start, stop), context))
    return spans


def overlap(window: Window, other: Window) -> tuple[Window, tuple[slice, slice]]:
    """What two windows share, and where that lies in the first."""
    inside = window.intersection(other)
    return inside, Tile(inside, window).core_in_context


def streaming(threads: str = "ALL_CPUS") -> rasterio.Env:
    """Left alone, GDAL keeps blocks until they fill 5% of memory, and compresses on one core."""
    return rasterio.Env(GDAL_CACHEMAX=BLOCK_CACHE_BYTES, GDAL_NUM_THREADS=threads)


@contextmanager
def ahead(function: Callable[[A], B], items: Iterable[A], workers: int = 1) -> Iterator[Iterator[B]]:
    """`map` in background threads, in order, a bounded number of items ahead of its consumer.

    No thread outlives the block, so the files they use can be closed after it.
    """
    pool = ThreadPoolExecutor(workers)

    def results() -> Iterator[B]:
        pending: deque[Future[B]] = deque()
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        yield results()
    finally:
        pool.shutdown(cancel_futures=True)
