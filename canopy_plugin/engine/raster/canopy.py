"""Canopy rasters: height in metres under trees, 0 elsewhere, nodata where unknown."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window, intersect

from ..errors import InputError
from ..feedback import Feedback
from ..jobs import MIN_HEIGHT, Raster
from ..units import LOWEST, TALLEST, implied_vertical_unit
from .grid import Grid
from .output import CHANGE, PROBABILITY
from .resample import Pixels, resample
from .source import Source
from .windows import overlap

UNIT_NAMES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet", "us survey foot", "us-ft", "ftus"), 0.3048),
    "cm": 0.01,
}
MAX_CLASSES = 12


class Canopy(NamedTuple):
    """`cover` is the share of each pixel under canopy, `height` that canopy's. NaN is unknown."""

    cover: np.ndarray
    height: np.ndarray


class CanopyRaster(Source):
    """A canopy raster, or a 0/1 cover raster, which has no heights."""

    def __init__(self, raster: Raster, min_height: float = MIN_HEIGHT) -> None:
        super().__init__(raster)
        self.min_height = min_height
        self.metres_per_unit, self.taken_as_heights = self.declared_unit or 1.0, bool(self.declared_unit)

    @property
    def declared_unit(self) -> float | None:
        return UNIT_NAMES.get((self.dataset.units[0] or "").lower())

    def read_heights(self, target: Grid) -> np.ndarray:
        """The canopy raster itself on any grid: a pixel is canopy if half of it is."""
        if self.has_heights and (heights := self._in_place(target)) is not None:
            return heights
        cover, height = self.read(target)
        return np.where(cover >= 0.5, height, cover * 0)

    def read_own(self, window: Window) -> np.ndarray:
        """The canopy raster on its own pixels. A cover raster gives 1 for canopy."""
        (stored,), known = self._read_bands((1,), window)
        height = self._metres(stored)
        known &= (height >= LOWEST) & (height <= TALLEST)
        found = np.where(height >= self.min_height, height, 0) if self.has_heights else (stored == 1).astype(np.float32)
        found[~known] = np.nan
        return found

    def read_cover(self, target: Grid) -> np.ndarray:
        """The share of each pixel under canopy, on any grid."""
        heights = self._in_place(target)
        return self.read(target).cover if heights is None else np.sign(heights)

    def check_open_ground(self) -> None:
        """Shares of canopy mean nothing if all open ground is marked as unknown."""
        if self.dataset.nodata == 0 and not (
            self.has_heights and np.any(self._metres(self._sample((1,))) < MIN_HEIGHT)
        ):
            raise InputError(
                f"{self.raster} declares 0 as nodata, so open ground cannot be told from unknown ground. "
                "Save a copy with another nodata value, such as -9999, using Translate."
            )

    def warn_if_maybe_feet(self, feedback: Feedback) -> list[str]:
        """Gives the warning too, if there is one, for a report."""
        if self.declared_unit or implied_vertical_unit(self.grid.crs) == 1 or not self.has_heights:
            return []
        feedback.warn(
            warning := f"{self.raster} has a CRS in feet, but its heights are read as metres. "
            "If they are feet, convert them with Make training labels."
        )
        return [warning]

    def require_heights(self) -> None:
        if not self.has_heights:
            raise InputError(f"{self.raster} holds only 0 and 1. Use a raster of heights.")

    def read(self, target: Grid) -> Canopy:
        if (heights := self._in_place(target)) is not None:
            return Canopy(np.sign(heights), np.where((heights > 0) & self.has_heights, heights, np.nan))
        (cover, volume), known = resample(self._read_window, 2, self.grid, target)
        height = np.full_like(cover, np.nan)
        np.divide(volume, cover, out=height, where=(cover > 0) & self.has_heights)
        return Canopy(np.where(known, cover.clip(0, 1), np.nan), height)

    @cached_property
    def has_heights(self) -> bool:
        stored = self._sample((1,))
        heights = self._metres(stored)
        if heights.size and np.mean(heights > TALLEST) > 0.5:
            raise InputError(
                f"{self.raster} is mostly above {TALLEST}, so it does not hold tree heights in metres. "
                "Use height above the ground (not elevation), or a raster of 0 and 1, and declare its nodata."
            )
        plausible = stored[(heights >= LOWEST) & (heights <= TALLEST)]
        if plausible.size and (plausible == 1).all():
            return False
        if not self.taken_as_heights and (
            kind := _other_than_heights(plausible if self.dataset.scales[0] == 1 else heights)
        ):
            raise InputError(
                f"{self.raster} seems to hold {kind}, not heights. Make it 1 for canopy and 0 for the rest, with the "
                "Raster Calculator. If it does hold heights, pass it through Make training labels."
            )
        return True

    def _in_place(self, target: Grid) -> np.ndarray | None:
        """As `read_own`, if the grid has the raster's own pixels. That is several times faster than resampling."""
        window = self.grid.window_of(target)
        if window is None or not intersect(window, self.grid.window):
            return None
        inside, place = overlap(window, self.grid.window)
        heights = np.full((target.height, target.width), np.nan, np.float32)
        heights[place] = self.read_own(inside)
        return heights

    def _read_window(self, window: Window) -> Pixels:
        found = self.read_own(window)
        return np.stack([found > 0, np.fmax(found, 0)]), found >= 0

    def _metres(self, stored: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (stored.astype(np.float32) * self.dataset.scales[0] + self.dataset.offsets[0]) * self.metres_per_unit

    def _check_bands(self) -> None:
        way_out = "Use a canopy height raster, or a cover raster of 0 and 1."
        if self.dataset.count != 1:
            raise InputError(f"{self.raster} has {self.dataset.count} bands, not one. {way_out}")
        if self.dataset.descriptions[0] == PROBABILITY.description:
            raise InputError(f"{self.raster} holds probabilities. {way_out}")
        if self.dataset.descriptions[0] == CHANGE.description:
            raise InputError(f"{self.raster} holds classes of change. {way_out}")


def _other_than_heights(values: np.ndarray) -> str | None:
    """From values that are not 0."""
    if not values.size:
        return None
    if values.min() > 0 and 0.98 < values.max() <= 1:
        return "shares from 0 to 1"
    if (values == 100).all():
        return "cover as 0 and 100"
    coded = values.dtype.kind in "iu" and {1, 2} <= set(codes := np.unique(values)) and len(codes) <= MAX_CLASSES
    return "the numbers of classes" if coded else None
