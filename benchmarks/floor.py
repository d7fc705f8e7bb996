"""The time that a job's files take to read and write, with no work between."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio
from rasterio.windows import Window, subdivide

from canopy_plugin.engine.raster.windows import bounded_cache

from .lidar import decode
from .measure import seconds
from .mosaic import FOLDER

SIDE = 1024


def floor(inputs: Iterable[Path], outputs: Iterable[Path]) -> float:
    """Rasters are written as Canopy's are, compressed and with overviews."""
    readers = {".tif": _read_raster, ".vrt": _read_raster, ".gpkg": pyogrio.raw.read, ".laz": decode}
    writers = {".tif": _raster_writing, ".gpkg": _vector_writing}
    with bounded_cache():
        reading = sum(seconds(readers[path.suffix], path) for path in inputs)
        return reading + sum(writers[path.suffix](path) for path in outputs if path.suffix in writers)


def _windows(file: rasterio.DatasetReader) -> list[Window]:
    return subdivide(Window(0, 0, file.width, file.height), SIDE, SIDE)


def _read_raster(path: Path) -> None:
    with rasterio.open(path) as file:
        for window in _windows(file):
            file.read(window=window)


def _raster_writing(path: Path) -> float:
    with rasterio.open(path) as file:
        copy, elapsed = rasterio.open(FOLDER / "floor.tif", "w", **file.profile, zlevel=1), 0.0
        for window in _windows(file):
            if np.any(file.read_masks(1, window=window)):
                elapsed += seconds(copy.write, file.read(window=window), window=window)
        with rasterio.Env(ZLEVEL_OVERVIEW=1):
            return elapsed + seconds(copy.build_overviews, file.overviews(1)) + seconds(copy.close)


def _vector_writing(path: Path) -> float:
    meta, _, geometries, columns = pyogrio.raw.read(path, 0)
    (copy := FOLDER / "floor.gpkg").unlink(missing_ok=True)
    kind = {"geometry_type": meta["geometry_type"], "crs": meta["crs"]}
    return seconds(pyogrio.raw.write, copy, geometries, columns, meta["fields"], **kind)
