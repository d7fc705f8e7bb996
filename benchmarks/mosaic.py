"""Large rasters made of real 1 m chips."""

from pathlib import Path

import numpy as np
import rasterio
from affine import Affine
from rasterio.windows import Window

from scripts import data

FOLDER = Path(__file__).parents[1] / "build" / "bench"
CHIP = 240


def mosaic(side: int) -> Path:
    """A tiled, deflated GeoTIFF of Chicago chips in a seeded order, made once."""
    path = FOLDER / f"mosaic_{side}.tif"
    if path.exists():
        return path
    chips = []
    for image in data.images("chicago/train") + data.images("chicago/val"):
        with rasterio.open(image) as file:
            chips.append(file.read((1, 2, 3)))
    random, partial = np.random.default_rng(0), path.with_suffix(".partial")
    FOLDER.mkdir(parents=True, exist_ok=True)
    place = Affine(1, 0, 430_000, 0, -1, 4_650_000)
    options = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer"}
    with rasterio.open(partial, "w", "GTiff", side, side, 3, "EPSG:26916", place, "uint8", **options) as file:
        for top in range(0, side, CHIP):
            row = np.concatenate([chips[i] for i in random.integers(len(chips), size=side // CHIP + 1)], axis=2)
            row = row[:, : side - top, :side]
            file.write(row, window=Window(0, top, side, row.shape[1]))
    return partial.replace(path)
