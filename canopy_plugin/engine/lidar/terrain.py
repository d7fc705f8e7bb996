"""The ground surface, from classified ground points or from the lowest points."""

from collections.abc import Iterable

import cv2
import numpy as np

from .cells import Cells, Plane, Samples, squares
from .filters import box_sum, dilate, erode

LEVELS = 6
STRIDE = 2**LEVELS  # windows must be multiples of this on the ground, for their pyramids to agree
RELAXATIONS = 12
# The ground filter: sizes of the objects it removes, and the slope and step that it accepts as ground.
OBJECT_RADII = (1, 2, 3, 4, 6, 8, 11, 15, 20, 26, 33, 40)
MAX_SLOPE, MAX_STEP = 0.12, 0.25
SMOOTH_RADIUS, MAX_CLIMB = 2, 1.0
LOW_NOISE_DEPTH = 3


def terrain(ground: Samples) -> np.ndarray:
    """Elevation at cell centres; NaN far from any ground."""
    rough = interpolate(ground.z)
    down, across = np.gradient(cv2.blur(rough, (3, 3)))
    return interpolate(ground.z - np.nan_to_num(across * ground.across + down * ground.down))


def filter_ground(lowest: Samples, cell_metres: float) -> Samples:
    """The lowest points that are ground, by progressive opening (after Pingel et al. 2013)."""
    z = lowest.z.copy()
    z[z < _floor_around(z) - LOW_NOISE_DEPTH] = np.nan
    surface, objects, empty = z, np.zeros(z.shape, bool), np.isnan(z)
    for radius in OBJECT_RADII:
        opened = dilate(np.where(empty, np.nan, erode(surface, radius)), radius)
        objects |= surface - opened > MAX_STEP + MAX_SLOPE * radius * cell_metres
        surface = np.where(empty, np.nan, opened)

    # Opening also shaves steep hills. Unlike roofs and crowns, those can be walked up, a gentle step at a time.
    smooth = z - dilate(erode(z, SMOOTH_RADIUS), SMOOTH_RADIUS) < MAX_STEP
    for _ in range(OBJECT_RADII[-1]):
        walked = objects & smooth & (z < dilate(np.where(objects, np.nan, z), 1) + MAX_CLIMB * cell_metres)
        if not walked.any():
            break
        objects &= ~walked
    for _ in range(3):
        estimate = interpolate(np.where(objects, np.nan, z))
        slope = np.hypot(*np.gradient(estimate, cell_metres))
        objects = ~(z - estimate < MAX_STEP + np.minimum(slope, 0.5) / 2)
    return lowest._replace(z=np.where(objects, np.nan, z))


def is_normalised(blocks: Iterable[Cells]) -> bool:
    """Whether the land lies at zero nearly everywhere, so that elevations are already heights."""
    at_zero = occupied = 0
    for cells in blocks:
        land = np.where(cells.has(Plane.OPEN), np.nan, cells.elevation(Plane.LOWEST))  # the sea is at zero too
        floor = np.fmin.reduce(squares(land, 16), axis=(1, 3))
        at_zero, occupied = at_zero + int(np.sum(abs(floor) < 0.15)), occupied + int(np.isfinite(floor).sum())
        if np.any(abs(cells.elevation(Plane.GROUND)) > 0.5) or (occupied > 1000 and not at_zero):
            return False
    return at_zero > 0.98 * occupied


def interpolate(values: np.ndarray) -> np.ndarray:
    """Stretch a smooth membrane over the NaNs, from coarse to fine. Known cells keep their values."""
    known = ~np.isnan(values)
    pyramid: list[tuple[np.ndarray, np.ndarray]] = [(np.where(known, values, np.float32(0)), known.astype(np.float32))]
    for _ in range(LEVELS):
        total, weight = (cv2.resize(part, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for part in pyramid[-1])
        pyramid.append((total, weight))
    total, weight = (box_sum(part, 1) for part in pyramid.pop())
    surface = np.divide(total, weight, out=np.full_like(total, np.nan), where=weight > 0)
    reach = cv2.resize((weight > 0).view(np.uint8), values.shape[::-1], interpolation=cv2.INTER_NEAREST) > 0
    surface = np.where(weight > 0, surface, dilate(surface, 1))
    surface = np.nan_to_num(surface, nan=float(np.nanmean(surface)) if reach.any() else 0)
    for total, weight in reversed(pyramid):
        surface = cv2.resize(surface, total.shape[::-1], interpolation=cv2.INTER_LINEAR)
        mean, fixed = total / np.maximum(weight, 1e-9), (weight > 0).view(np.uint8)
        for _ in range(RELAXATIONS):
            cv2.copyTo(mean, fixed, surface)
            surface = cv2.blur(surface, (3, 3), borderType=cv2.BORDER_REPLICATE)
        cv2.copyTo(mean, fixed, surface)
    return np.where(reach, surface, np.nan)


def _floor_around(z: np.ndarray) -> np.ndarray:
    """The lowest elevation near each cell, leaving out the cell and those that touch it."""
    ring = np.ones((15, 15), np.uint8)
    ring[6:9, 6:9] = 0
    floor = cv2.erode(np.nan_to_num(z, nan=np.inf), ring)
    return np.where(floor < 1e30, floor, np.nan)
