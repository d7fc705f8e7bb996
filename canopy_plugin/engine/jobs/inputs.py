"""What jobs read."""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

from ..errors import InputError


@dataclass(frozen=True)
class Dataset:
    """An input file. `crs` (WKT or an authority code) wins over the file's own."""

    path: str
    crs: str | None = None
    name: str | None = None

    @property
    def label(self) -> str:
        return self.name or Path(self.path.partition("?")[0]).name  # an address may end in a key

    def __str__(self) -> str:
        return f"“{self.label}”"


@dataclass(frozen=True)
class Raster(Dataset):
    """Any raster that GDAL opens."""


@dataclass(frozen=True)
class Polygons(Dataset):
    """The first layer of any vector file that GDAL opens."""


@dataclass(frozen=True)
class Points(Dataset):
    """The first layer of any vector file that GDAL opens."""


@dataclass(frozen=True)
class Cloud(Dataset):
    """A LAS, LAZ or COPC file, or a virtual point cloud (.vpc) that lists some."""


@dataclass(frozen=True)
class Area:
    """A rectangle, in the imagery's CRS unless it names another."""

    west: float
    south: float
    east: float
    north: float
    crs: str | None = None

    def __post_init__(self) -> None:
        if not (0 < self.east - self.west < math.inf and 0 < self.north - self.south < math.inf):
            raise InputError("The area is empty. Give a rectangle with some width and height.")
