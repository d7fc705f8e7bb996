"""Sums of rasters over polygons, exact in partial pixels."""

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from exactextract import exact_extract
from exactextract.feature import Feature, FeatureSource
from exactextract.raster import NumPyRasterSource
from scipy import sparse

from ..raster.grid import Grid


def zonal_sums(zones: np.ndarray, planes: Sequence[np.ndarray], grid: Grid) -> np.ndarray:
    """An array (plane, zone), in pixels. Zones may overlap, and reach beyond the north-up grid."""
    rasters = [
        NumPyRasterSource(np.ascontiguousarray(plane, np.float64), *grid.bounds, name=f"plane{number:03}")
        for number, plane in enumerate(planes)
    ]
    rows = exact_extract(rasters, _Zones(zones), ["sum"])
    return np.array([[value for _, value in sorted(row["properties"].items())] for row in rows]).T


def coverage(zones: np.ndarray, grid: Grid) -> sparse.csr_array:
    """The share (zone, pixel) of each pixel that lies in each zone. Pixels are numbered row by row."""
    blank = NumPyRasterSource(np.zeros((grid.height, grid.width), np.int8), *grid.bounds)
    rows = [row["properties"] for row in exact_extract(blank, _Zones(zones), ["cell_id", "coverage"])]
    pixels, shares = (np.concatenate([row[name] for row in rows]) for name in ("cell_id", "coverage"))
    starts = np.cumsum([0, *(len(row["cell_id"]) for row in rows)])
    return sparse.csr_array(
        (shares.astype(np.float32), pixels.astype(np.int32), starts), (len(zones), grid.height * grid.width)
    )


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
