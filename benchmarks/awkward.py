"""Large imagery stored in the ways that slow readers down. Each is made once, from the mosaic of real chips."""

import subprocess
from collections.abc import Callable
from pathlib import Path

import numpy as np
import rasterio
from rasterio.windows import Window

from .mosaic import FOLDER, mosaic

TILED = ("-co", "TILED=YES", "-co", "NUM_THREADS=ALL_CPUS")
DEFLATED = ("-co", "COMPRESS=DEFLATE", "-co", "ZLEVEL=1")
CORRIDOR_WIDTH, PIECE = 200, 100  # metres


def _gdal(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def _jpeg(path: Path) -> None:
    options = "-co", "COMPRESS=JPEG", "-co", "PHOTOMETRIC=YCBCR", *TILED
    _gdal("gdal_translate", "-tr", 0.1, 0.1, "-r", "cubic", *options, mosaic(2000), path)


def _striped(path: Path) -> None:
    _gdal("gdal_translate", "-srcwin", 0, 0, 10_000, 2500, "-co", "COMPRESS=LZW", mosaic(10_000), path)


def _geographic(path: Path) -> None:
    _gdal("gdalwarp", "-t_srs", "EPSG:4326", "-r", "bilinear", "-dstnodata", 0, *TILED, *DEFLATED, mosaic(5000), path)


def _many_files(path: Path) -> None:
    (folder := FOLDER / "pieces").mkdir(exist_ok=True)
    with rasterio.open(mosaic(5000)) as source:
        for row, column in np.ndindex(40, 50):
            window = Window(column * PIECE, row * PIECE, PIECE, PIECE)
            place = source.crs, source.window_transform(window)
            with rasterio.open(folder / f"{row}_{column}.tif", "w", "GTiff", PIECE, PIECE, 3, *place, "uint8") as file:
                file.write(source.read(window=window))
    _gdal("gdalbuildvrt", path, *sorted(folder.iterdir()))


def _corridor(path: Path) -> None:
    """A winding road, with about 1% of its 20 km square imaged."""
    side, step = 20_000, 100
    with rasterio.open(mosaic(2000)) as source:
        profile = source.profile | {"width": side, "height": side, "nodata": 0, "sparse_ok": True, "zlevel": 1}
        with rasterio.open(path, "w", **profile) as file:
            for top in range(0, side, step):
                left = round(0.7 * top + 2500 + 900 * np.sin(top / 1500))
                pixels = source.read(window=Window(top // 1900 * 150, top % 1900, CORRIDOR_WIDTH, step))
                file.write(pixels, window=Window(left, top, CORRIDOR_WIDTH, step))


MAKERS: dict[str, Callable[[Path], None]] = {
    "jpeg.tif": _jpeg,
    "striped.tif": _striped,
    "files.vrt": _many_files,
    "corridor.tif": _corridor,
    "geographic.tif": _geographic,
}


def awkward(name: str) -> Path:
    if not (path := FOLDER / name).exists():
        MAKERS[name](partial := path.with_stem("partial"))
        partial.replace(path)
    return path
