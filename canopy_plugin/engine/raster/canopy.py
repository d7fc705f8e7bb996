"""Canopy rasters: height in metres under trees, 0 elsewhere, nodata where unknown."""

from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np
from rasterio.windows import Window, intersect

from ..errors import InputError
from ..feedback import Feedback
from ..jobs import MIN_HEIGHT, Raster
from ..units import LOWEST, TALLEST, implied_vertical_unit
from .grid import Grid
from .output import CHANGE, PROBABILITY, SURFACE, TERRAIN
from .resample import Pixels, resample
from .source import Source
from .windows import overlap

UNIT_NAMES = {
    **dict.fromkeys(("m", "metre", "metres", "meter", "meters"), 1.0),
    **dict.fromkeys(("ft", "foot", "feet", "us survey foot", "us-ft", "ftus"), 0.3048),
    "cm": 0.01,
}
MAX_CLASSES = 12
NOT_CANOPY = {  # Canopy's other rasters, by their band's description
    PROBABILITY.description: "probabilities",
    CHANGE.description: "classes of change",
    TERRAIN.description: "the ground's elevation",
    SURFACE.description: "the elevation of everything, roofs and ground too",
}


class Canopy(NamedTuple):
    """`cover` is the share of each pixel under canopy, `height` that canopy's. NaN is unknown."""

    cover: np.ndarray
    height: np.ndarray


class CanopyRaster(Source):
    """A canopy raster, or a 0/1 cover raster, which has no heights. `any_heights` admits those that look odd."""

    def __init__(self, raster: Raster, min_height: float = MIN_HEIGHT, any_heights: bool = False) -> None:
        self.min_height, self._any_heights = min_height, any_heights
        super().__init__(raster)
        self.metres_per_unit = self.declared_unit or 1.0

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
        if self.has_heights:
            found = cv2.threshold(height, float(np.nextafter(np.float32(self.min_height), 0)), 0, cv2.THRESH_TOZERO)[1]
        else:
            found = (stored == 1).astype(np.float32)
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
            return Canopy(np.sign(heights), _positive(heights) if self.has_heights else np.full_like(heights, np.nan))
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
        if not (self._any_heights or self.declared_unit) and (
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
        if inside == window:
            return self.read_own(window)
        heights = np.full((target.height, target.width), np.nan, np.float32)
        heights[place] = self.read_own(inside)
        return heights

    def _read_window(self, window: Window) -> Pixels:
        found = self.read_own(window)
        return np.stack([found > 0, np.fmax(found, 0)]), found >= 0

    def _metres(self, stored: np.ndarray) -> np.ndarray:
        scale, offset, unit = self.dataset.scales[0], self.dataset.offsets[0], self.metres_per_unit
        with np.errstate(over="ignore"):
            values = stored.astype(np.float32, copy=False)
            return values if (scale, offset, unit) == (1, 0, 1) else (values * scale + offset) * unit

    def _check_bands(self) -> None:
        way_out = "Use a canopy height raster, or a cover raster of 0 and 1."
        if self.dataset.count != 1:
            raise InputError(f"{self.raster} has {self.dataset.count} bands, not one. {way_out}")
        description = self.dataset.descriptions[0]
        # The surface of a cloud that was already height above ground does for making labels.
        if description in NOT_CANOPY and not (self._any_heights and description == SURFACE.description):
            raise InputError(f"{self.raster} holds {NOT_CANOPY[description]}. {way_out}")


def _positive(values: np.ndarray) -> np.ndarray:
    """With NaN for 0. Dividing is several times faster than choosing."""
    with np.errstate(invalid="ignore"):
        return values / np.sign(values)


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
