"""From one window of cells to canopy, terrain and surface."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from ..jobs import LidarChmJob
from ..raster.canopy import TALLEST
from .cells import Cells, Plane, Samples
from .filters import box_sum, dilate, erode
from .roofs import find_structures, thin
from .terrain import filter_ground, terrain

OVERHANG = 2.0  # metres by which a crown must clear a roof in its cell; less is a misclassified wall
SPIKE = 30.0  # metres above everything nearby: a bird or a cloud
PIT = 2.0  # metres below nearly all neighbours: a pulse that slipped into the crown
GAP_RADIUS = 1.5  # metres; wider gaps stay unknown
SURFACE_PLANES = (Plane.GROUND, Plane.VEGETATION, Plane.UNCLASSIFIED, Plane.OVERLAP, Plane.BUILT, Plane.OPEN)


class Surfaces(NamedTuple):
    output: np.ndarray
    dtm: np.ndarray
    dsm: np.ndarray


@dataclass(frozen=True)
class Survey:
    """What holds for the whole cloud. Terrain and roofs are judged on groups of `group` × `group` cells."""

    cell_metres: float
    group: int
    normalised: bool
    has_echoes: bool


def surfaces(cells: Cells, groundless: np.ndarray, survey: Survey, job: LidarChmJob) -> Surfaces:
    """`groundless` marks the groups that lie in files with no ground class."""
    groups = cells.coarsened(survey.group)
    ground = _ground(groups, groundless, survey)
    dtm = cv2.resize(ground, None, fx=survey.group, fy=survey.group) if survey.group > 1 else ground
    dsm = cells.elevation(*SURFACE_PLANES)
    spikes = _spikes(dsm, survey.group) | (dsm - dtm > TALLEST)
    dsm[spikes] = np.nan

    vegetation = _heights(cells.samples(Plane.VEGETATION), dtm)
    # Overlap points are never classified, so they only stand in where no other point fell.
    only_overlap = ~cells.planes[[plane for plane in SURFACE_PLANES if plane != Plane.OVERLAP]].any(axis=0)
    unclassified = _heights(cells.samples(Plane.UNCLASSIFIED), dtm)
    if only_overlap.any() and cells.planes[Plane.OVERLAP].any():
        unclassified = np.where(only_overlap, _heights(cells.samples(Plane.OVERLAP), dtm), unclassified)

    built = cells.elevation(Plane.BUILT) - dtm
    blocked = np.isfinite(built) & ~(vegetation > built + OVERHANG)
    if (buildings := np.isfinite(built)).any():
        unclassified[dilate(buildings, survey.group)] = np.nan
        standing = (vegetation >= job.min_height) & ~blocked
        # Façades and aerials are often classed as vegetation.
        blocked |= thin(standing, ~np.isnan(dsm)) & dilate(buildings, 2 * survey.group) & ~buildings
    if job.find_roofs and np.any((unclassified >= job.min_height) & ~(vegetation >= job.min_height)):
        top = groups.samples(*SURFACE_PLANES)
        structures = find_structures(groups, top, top.z - ground >= job.min_height, survey.has_echoes)
        structures = structures.repeat(survey.group, 0).repeat(survey.group, 1)
        unclassified[structures] = np.nan
        blocked |= structures & ~(vegetation >= job.min_height)

    canopy = np.fmax(vegetation, unclassified)
    canopy = np.where((canopy >= job.min_height) & ~blocked, canopy, 0)
    canopy[np.isnan(dsm) | np.isnan(dtm) & ~blocked] = np.nan
    radius = max(1, int(GAP_RADIUS / survey.cell_metres))
    covered = erode(dilate(~np.isnan(dsm), radius), radius)
    if job.fill_gaps:
        canopy, dsm = _fill_gaps(canopy, covered, radius), _fill_gaps(dsm, covered, radius, canopy=False)
    if job.fill_pits:
        canopy = _fill_pits(canopy, blocked)
    return Surfaces(canopy, np.where(covered, dtm, np.nan), dsm)


def _ground(groups: Cells, groundless: np.ndarray, survey: Survey) -> np.ndarray:
    if survey.normalised:
        return np.zeros(groundless.shape, np.float32)
    ground = groups.samples(Plane.GROUND)
    if groundless.any():
        filtered = filter_ground(groups.samples(Plane.LOWEST), survey.cell_metres * survey.group)
        wanted = groundless & np.isnan(ground.z) & (groups.planes[Plane.BUILT] == 0)
        ground = Samples(*(np.where(wanted, *parts) for parts in zip(filtered, ground, strict=True)))
    return terrain(ground)


def _heights(points: Samples, dtm: np.ndarray) -> np.ndarray:
    """Above the ground right under each point, which on a slope is not that at the cell's centre."""
    down, across = (cv2.Sobel(dtm, -1, *order, scale=1 / 8) for order in ((0, 1), (1, 0)))
    return points.z - dtm - across * points.across - down * points.down


def _spikes(dsm: np.ndarray, group: int) -> np.ndarray:
    ring = np.ones((4 * group + 1,) * 2, np.uint8)
    ring[2 * group, 2 * group] = 0
    around = cv2.dilate(np.fmax(dsm, -1e30), ring)
    return (dsm > around + SPIKE) & (around > -1e30)


def _fill_gaps(values: np.ndarray, covered: np.ndarray, radius: int, canopy: bool = True) -> np.ndarray:
    """From the nearest ring of known cells. Canopy goes by majority, so that no half-height fringe is made."""
    filled, known = values.copy(), ~np.isnan(values)
    counted = values > 0 if canopy else known
    for reach in range(1, radius + 1):
        neighbours, voters = box_sum(known, reach), box_sum(counted, reach)
        gaps = covered & np.isnan(filled) & (neighbours > 0)
        mean = box_sum(np.where(counted, values, 0), reach)[gaps] / np.maximum(voters[gaps], 1)
        filled[gaps] = np.where(2 * voters[gaps] > neighbours[gaps], mean, 0)
    return filled


def _fill_pits(canopy: np.ndarray, blocked: np.ndarray) -> np.ndarray:
    heights = np.nan_to_num(canopy)
    median = cv2.medianBlur(heights, 3)
    rows, columns = np.nonzero((median > canopy + PIT) & ~blocked)
    padded, floor = np.pad(heights, 1), heights[rows, columns] + PIT
    higher = sum(padded[rows + dy, columns + dx] > floor for dy, dx in np.ndindex(3, 3))
    pits = rows[higher >= 7], columns[higher >= 7]
    canopy[pits] = median[pits]
    return canopy
