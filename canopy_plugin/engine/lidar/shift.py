"""How far a height raster lies from its image, found by matching tall things to green things."""

from typing import NamedTuple

import cv2
import numpy as np

from ..feedback import Feedback, stop_if_cancelled
from ..raster.canopy import CanopyRaster
from ..raster.grid import Grid
from ..raster.imagery import Imagery
from ..raster.windows import Tiling

WINDOW_SIDE, WINDOWS, MAX_TRIES = 256, 24, 500
DETAIL = 6  # metres; broader patterns, such as lawns and whole woods, say nothing about a shift
MAX_HEIGHT = 25  # metres; or one tower would decide
MIN_CORRELATION = 0.13
MIN_GAIN = 1.02  # over leaving it where it is


class Shift(NamedTuple):
    """Metres to move the heights by."""

    east: float
    north: float


def estimate_shift(
    heights: CanopyRaster, imagery: Imagery, infrared: int | None, grid: Grid, reach: int, feedback: Feedback
) -> Shift | None:
    """On a grid of 1 m. None if the match is too weak to trust, or best at the edge of the search."""
    tiles = list(Tiling(grid, WINDOW_SIDE, reach + 1))
    products, energies, used = np.zeros((2 * reach + 3,) * 2), np.zeros(2), 0
    for index in np.random.default_rng(0).permutation(len(tiles))[:MAX_TRIES]:
        stop_if_cancelled(feedback)
        tall = np.minimum(heights.read_heights(grid.subgrid(tiles[index].context)), MAX_HEIGHT)
        if not np.any(tall > 0):
            continue
        tall, green = _detail(tall), _detail(_greenness(imagery, infrared, grid.subgrid(tiles[index].core)))
        products += cv2.matchTemplate(tall, green, cv2.TM_CCORR)
        energies += np.sum(tall[tiles[index].core_in_context] ** 2), np.sum(green**2)
        if (used := used + bool(green.any())) == WINDOWS:
            break

    row, column = map(int, np.unravel_index(products.argmax(), products.shape))
    best, centre = products[row, column], reach + 1
    if best <= MIN_CORRELATION * np.sqrt(energies.prod()) or max(abs(row - centre), abs(column - centre)) > reach:
        return None
    if best < MIN_GAIN * products[centre, centre]:
        return Shift(0, 0)
    across = column + _vertex(products[row, column - 1 : column + 2])
    down = row + _vertex(products[row - 1 : row + 2, column])
    return Shift(centre - across, down - centre)


def _greenness(imagery: Imagery, infrared: int | None, grid: Grid) -> np.ndarray:
    if infrared:
        (red, near), valid = imagery.read_red_and_infrared(infrared, grid)
        index = (near - red) / (near + red + 1)
    else:
        rgb, valid = imagery.read(grid)
        red, green, blue = rgb.astype(np.float32).transpose(2, 0, 1)
        index = (2 * green - red - blue) / (red + green + blue + 1)
    return np.where(valid, index, np.nan)


def _detail(values: np.ndarray) -> np.ndarray:
    """Departures from the local mean, and 0 where unknown."""
    known = ~np.isnan(values)
    total, weight = (
        cv2.GaussianBlur(part.astype(np.float32), (0, 0), DETAIL) for part in (np.nan_to_num(values), known)
    )
    return np.where(known, values - total / np.maximum(weight, 1e-6), 0).astype(np.float32)


def _vertex(three: np.ndarray) -> float:
    """Where the parabola through three values peaks, from the middle one."""
    before, middle, after = three
    return float((before - after) / (2 * (before - 2 * middle + after) - 1e-12))
