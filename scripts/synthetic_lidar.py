"""A LiDAR survey of the generated neighbourhood."""

from pathlib import Path

import laspy
import numpy as np
import pyproj

from .synthetic import CRS, NORTH, PIXEL, WEST, Neighbourhood

GROUND, VEGETATION, BUILDING = 2, 5, 6
Fields = dict[str, np.ndarray]
PULSES_PER_M2 = 6


def elevation(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The ground: a slope with low hills on it."""
    return 180 + 0.06 * (x - WEST) + 2 * np.sin((NORTH - y) / 25)


def survey(town: Neighbourhood) -> Fields:
    """Classified points, by LAS field name. Some pulses that hit a crown go on to the ground."""
    random = np.random.default_rng(0)
    count = int(town.canopy.size * PIXEL**2 * PULSES_PER_M2)
    columns, rows = random.uniform(0.01, len(town.canopy) - 0.01, (2, count))
    canopy, house = (plane[rows.astype(int), columns.astype(int)] for plane in (town.canopy, town.houses))
    tree = canopy > house
    pierced = tree & (house == 0) & (random.random(count) < 0.5)
    height = np.where(tree, canopy - random.exponential(0.4, count), house)

    def twice(first: np.ndarray, second: np.ndarray | float) -> np.ndarray:
        return np.concatenate([first, np.broadcast_to(second, count)[pierced]])

    x, y = town.transform @ (twice(columns, columns), twice(rows, rows))
    return {
        "x": x,
        "y": y,
        "z": elevation(x, y) + twice(height, 0) + random.normal(0, 0.02, len(x)),
        "classification": twice(np.select([tree, house > 0], [VEGETATION, BUILDING], GROUND), GROUND),
        "return_number": twice(np.ones(count, int), 2),
        "number_of_returns": twice(1 + pierced, 2),
    }


def write_cloud(path: Path, fields: Fields, crs: str | None = CRS, point_format: int = 6) -> Path:
    header = laspy.LasHeader(point_format=point_format)
    header.system_identifier = "Synthetic, by Canopy"
    step = 1e-8 if crs and pyproj.CRS(crs).is_geographic else 0.001
    header.scales, header.offsets = [step, step, 0.001], [np.floor(fields[axis].min()) for axis in "xyz"]
    if crs:
        header.add_crs(pyproj.CRS(crs))
    cloud = laspy.LasData(header)
    for name, values in fields.items():
        setattr(cloud, name, values)
    cloud.write(path)
    return path
