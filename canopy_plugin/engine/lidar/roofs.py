"""Telling unclassified roofs from crowns, on cells of about a metre.

A roof is made of planes and stops the pulse; a crown is rough and lets it through.
"""

import cv2
import numpy as np

from .cells import Cells, Plane, Samples
from .filters import box_sum, dilate, erode

# Roughness is in metres, and "pierced" is the share of returns whose pulse went on.
FLAT_ROUGHNESS, FLAT_PIERCED = 0.06, 0.15
OPAQUE_ROUGHNESS, OPAQUE_PIERCED = 0.7, 0.03
MIN_SEEDS = 5  # within 5 × 5 cells
SOLID_DEPTH, SOLID_STEPS = 1.5, 8
ECHO_REACH = 24
EAVE_CELLS, EAVE_RISE = 2, 0.4


def find_structures(cells: Cells, top: Samples, tall: np.ndarray) -> np.ndarray:
    """The tall cells that are roofs, their edges, or too thin to be trees."""
    returns, pierced = (cells.planes[plane] * tall for plane in (Plane.RETURNS, Plane.PIERCED))

    def pierced_share(radius: int) -> np.ndarray:
        return box_sum(pierced, radius) / np.maximum(box_sum(returns, radius), 1)

    # The less gets through, the rougher a roof may be. In a survey of single returns that says nothing.
    echoes = dilate(cells.planes[Plane.PIERCED] > 0, ECHO_REACH)
    tolerance = np.where(pierced_share(1) < FLAT_PIERCED, FLAT_ROUGHNESS, 0)
    tolerance[echoes & (pierced_share(2) < OPAQUE_PIERCED)] = OPAQUE_ROUGHNESS
    seeds = plane_residual(top, tall, tolerance > 0) < tolerance
    roof = seeds & tall & (box_sum(seeds, 2) >= MIN_SEEDS)

    # Cluttered roofs have few planes, but join those through cells that hide all below.
    solid = echoes & tall & (pierced == 0) & (top.z - cells.elevation(Plane.LOWEST) < SOLID_DEPTH)
    solid &= 2 * box_sum(solid, 1) > box_sum(tall, 1)
    for _ in range(SOLID_STEPS):
        roof |= solid & dilate(roof, 2)

    # Eaves, ridges and walls are rough and split pulses, but lie beside a plane and not far above it.
    for _ in range(EAVE_CELLS):
        roof |= tall & (top.z < dilate(np.where(roof, top.z, np.nan), 1) + EAVE_RISE)
    for _ in range(2):  # what roofs nearly surround is roof too
        roof |= tall & (box_sum(roof, 3) > 0.6 * box_sum(tall, 3))

    return roof | thin(tall & ~roof, ~np.isnan(top.z))


def thin(standing: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Walls, poles and wires: what holds no 2 × 2 square, where there are points enough to tell."""
    solid = (standing | ~known & erode(dilate(known, 1), 1)).view(np.uint8)
    square = np.ones((2, 2), np.uint8)
    thick = cv2.dilate(cv2.erode(solid, square, anchor=(0, 0)), square, anchor=(1, 1)).view(bool)
    return standing & ~dilate(thick & standing, 1) & (box_sum(known, 2) > 8)


def plane_residual(top: Samples, included: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """RMS distance in z of each 3 × 3 group of points from its best plane; infinite with fewer than six."""
    rows, columns = np.nonzero(wanted & included & (box_sum(included, 1) >= 6))
    z, across, down = (np.pad(np.where(included, part, np.nan), 1, constant_values=np.nan).ravel() for part in top)
    width = included.shape[1] + 2
    centre = (rows + 1) * width + columns + 1
    sums = np.zeros((10, len(centre)), np.float32)
    for dy, dx in np.ndindex(3, 3):
        at = centre + (dy - 1) * width + dx - 1
        h = z[at] - z[centre]
        n = ~np.isnan(h)
        x, y, h = (np.where(n, part, 0) for part in (across[at] + (dx - 1), down[at] + (dy - 1), h))
        for total, term in zip(sums, (n, x, y, h, x * x, x * y, y * y, x * h, y * h, h * h), strict=True):
            total += term
    n, x, y, h = sums[:4]
    xx, xy, yy, xh, yh, hh = sums[4:] - np.array([x * x, x * y, y * y, x * h, y * h, h * h]) / n
    explained = (yy * xh**2 - 2 * xy * xh * yh + xx * yh**2) / (xx * yy - xy**2)
    residual = np.full(included.shape, np.inf, np.float32)
    residual[rows, columns] = np.sqrt(np.maximum(hh - explained, 0) / (n - 3))
    return residual
