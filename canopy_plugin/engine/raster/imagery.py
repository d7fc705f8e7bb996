"""Aerial photos, read as 8-bit RGB whatever way they are stored."""

from functools import cached_property, partial

import cv2
import numpy as np
from rasterio.enums import ColorInterp
from rasterio.windows import Window, intersect

from ..errors import InputError
from ..feedback import Feedback
from ..jobs import Raster
from .grid import Grid
from .resample import Pixels, Reader, resample
from .source import Source
from .windows import overlap

RGB = (ColorInterp.red, ColorInterp.green, ColorInterp.blue)
# Pixel sizes, as multiples of the model's.
COARSE, TOO_COARSE = 1.5, 5
FINEST_METRES = 0.002
# The values that mean white in float and in 8- to 16-bit imagery.
FULL_SCALES = (1, 255, 1023, 4095, 16383, 65535)
# Pure black this many pixels across is a collar or a gap in a mosaic, declared or not.
BLANK_SIDE = 15


class Imagery(Source):
    def __init__(self, raster: Raster, bands: tuple[int, ...] = ()) -> None:
        self.bands = bands
        super().__init__(raster)
        tags = self.dataset.colorinterp
        if not bands:
            self.bands = tuple(tags.index(c) + 1 for c in RGB) if set(RGB) <= set(tags) else (1, 2, 3)

    def read(self, target: Grid) -> Pixels:
        """RGB (row, column, band) and validity on any grid."""
        read = partial(self._read_window, self.bands)
        if self.dataset.dtypes[self.bands[0] - 1] == "uint8" and (window := self.grid.window_of(target)):
            rgb, valid = _unresampled(read, window, self.grid)
        else:
            values, valid = resample(read, 3, self.grid, target)
            values *= 255 / self.white
            rgb = cv2.convertScaleAbs(cv2.merge(list(np.maximum(values, 0, out=values))))
        if valid.any() and cv2.countNonZero(black := cv2.inRange(rgb, np.zeros(3), np.zeros(3))) >= BLANK_SIDE:
            valid &= cv2.morphologyEx(black, cv2.MORPH_OPEN, np.ones((BLANK_SIDE, BLANK_SIDE))) == 0
        return rgb, valid

    def read_red_and_infrared(self, infrared_band: int, target: Grid) -> Pixels:
        """Both on the scale of `read`, but not rounded."""
        values, valid = resample(partial(self._read_window, (self.bands[0], infrared_band)), 2, self.grid, target)
        return values * (255 / self.white), valid

    @property
    def infrared_band(self) -> int | None:
        """The fourth band, unless it is transparency, a colour, or blank."""
        spare = self.dataset.count >= 4 and 4 not in (*self.bands, self.alpha_band)
        return 4 if spare and self._sample((4,)).size else None

    def check_resolution(self, resolution: float, feedback: Feedback) -> None:
        pixel = max(self.grid.pixel_metres())
        has = f"{self.raster} has a resolution of {pixel:.3g} m"
        if pixel > TOO_COARSE * resolution:
            raise InputError(
                f"{has}, too coarse to show trees to a {resolution:g} m model. Use imagery with pixels of "
                f"{resolution:g} m or finer ({TOO_COARSE * resolution:g} m at most), or check its CRS."
            )
        if pixel < FINEST_METRES:
            raise InputError(f"{has}, below the limit of {FINEST_METRES} m. Check its CRS, or resample it.")
        if self.is_coarse(resolution):
            feedback.warn(f"{has}, coarser than the model's {resolution:g} m. Small trees will be missed.")

    def is_coarse(self, resolution: float) -> bool:
        return max(self.grid.pixel_metres()) > COARSE * resolution

    @cached_property
    def white(self) -> float:
        """The stored value that becomes 255: the full scale that the data fills, or else a stretch."""
        if self.dataset.dtypes[self.bands[0] - 1] == "uint8":
            return 255
        pixels = self._sample((*self.bands, self.alpha_band) if self.alpha_band else self.bands)
        if self.alpha_band:
            pixels = pixels[:3, pixels[3] > 0]
        if pixels.dtype.kind in "iu":  # an undeclared white collar says nothing about the scale
            pixels = pixels[:, (pixels != np.iinfo(pixels.dtype).max).any(axis=0)]
        bright = float(np.percentile(pixels, 99.9)) if pixels.size else 0
        if bright <= 0:
            return 255
        return next((full for full in FULL_SCALES if 0.3 * full <= bright <= 1.05 * full), bright / 0.9)

    @cached_property
    def alpha_band(self) -> int | None:
        """The band that is truly transparency. Near infrared is often tagged so, but is never flat."""
        tags = self.dataset.colorinterp
        tagged = ColorInterp.alpha in tags
        band = tags.index(ColorInterp.alpha) + 1 if tagged else 4
        if band in self.bands or not (tagged or self.dataset.count == 4):
            return None
        pixels = self._sample((band, *self.bands))
        # Grey is left out: a white collar is flat in infrared too.
        coloured = (pixels[1:] != pixels[1]).any(axis=0)
        values, counts = np.unique(pixels[0, (pixels[0] != 0) & (coloured | ~coloured.any())], return_counts=True)
        if not values.size:
            return band if tagged else None
        flat = counts.max() > counts.sum() / 2
        return band if flat and (tagged or values.size == 1) else None

    def _read_window(self, bands: tuple[int, ...], window: Window) -> Pixels:
        values, valid = self._read_bands(bands, window)
        if self.alpha_band:
            valid &= self._read_bands((self.alpha_band,), window)[0][0] > 0
        return values, valid

    def _check_bands(self) -> None:
        count, tags = self.dataset.count, self.dataset.colorinterp
        if ColorInterp.palette in tags:
            raise InputError(
                f"{self.raster} is a palette raster, not a colour photo. Use the original RGB imagery, "
                "or convert it with Raster ▸ Conversion ▸ PCT to RGB."
            )
        if count < 3:
            has = "one band" if count == 1 else f"{count} bands"
            raise InputError(f"{self.raster} has {has}. Use a colour photo with red, green and blue bands.")
        if not all(1 <= band <= count for band in self.bands):
            raise InputError(f"{self.raster} has {count} bands. Choose BANDS from 1 to {count}.")


def _unresampled(read: Reader, window: Window, grid: Grid) -> Pixels:
    """What resampling would give for 8-bit pixels that are already in place, several times faster."""
    shape = window.height, window.width
    rgb, valid = np.zeros((*shape, 3), np.uint8), np.zeros(shape, bool)
    if intersect(window, grid.window):
        inside, place = overlap(window, grid.window)
        values, valid[place] = read(inside)
        if valid.any():
            rgb[place] = cv2.merge(list(values if valid[place].all() else values * valid[place]))
    return rgb, valid
