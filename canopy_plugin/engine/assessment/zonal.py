"""Sums of rasters over polygons, exact in partial pixels."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import Feature, FeatureSource
from exactextract.raster import NumPyRasterSource

from ..raster.grid import Grid


def zonal_sums(zones: np.ndarray, planes: Sequence[np.ndarray], grid: Grid) -> np.ndarray:
    """An array (plane, zone), in pixels. Zones may overlap, and reach beyond the north-up grid."""
    rasters = [
        NumPyRasterSource(np.ascontiguousarray(plane, np.float64), *grid.bounds, name=f"plane{number:03}")
        for number, plane in enumerate(planes)
    ]
    rows = exact_extract(rasters, _Zones(zones), ["sum"])
    return np.array([[value for _, value in sorted(row["properties"].items())] for row in rows]).T


class _Zones(FeatureSource):
    """Hands geometries over as WKB, which is much faster than GeoJSON."""

    def __init__(self, zones: np.ndarray) -> None:
        super().__init__()
        self._wkb = shapely.to_wkb(zones)

    def count(self) -> int:
        return len(self._wkb)

    def __iter__(self) -> Iterator[Feature]:
        return map(_Zone, self._wkb)

    def srs_wkt(self) -> None:
        return None


class _Zone(Feature):
    def __init__(self, wkb: bytes) -> None:
        super().__init__()
        self._wkb = wkb

    def geometry(self) -> bytes:
        return self._wkb

    def fields(self) -> list[str]:
        return []
