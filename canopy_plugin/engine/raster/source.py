"""What imagery and canopy rasters share: opening, georeference and reading onto any grid."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

import numpy as np
import rasterio
from rasterio.enums import MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from ..errors import InputError
from ..jobs import Raster
from .grid import MAX_SIDE, Grid, check_on_earth, earthly_crs
from .resample import Pixels

S = TypeVar("S", bound="Source")

SAMPLE_SIDE = 256
SAMPLE_WINDOWS = 48
MAX_SAMPLE_TRIES = 20_000
# Whole countries have more pixels, but coarser ones. At 2 cm, this is 40 km².
TINY_METRES, MAX_TINY_PIXELS = 0.02, 10**11


class Source(ABC):
    """An open raster with a known place on Earth. Use it in a `with` block, from one thread at a time."""

    def __init__(self, raster: Raster) -> None:
        self.raster = raster
        with self._reading(), warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            self.dataset = rasterio.open(raster.path)
        try:
            self._check_bands()
            self.grid = self._locate()
        except InputError:
            self.dataset.close()
            raise

    def __enter__(self: S) -> S:
        return self

    def __exit__(self, *exception: object) -> None:
        self.dataset.close()

    def metric_grid(self, resolution: float) -> Grid:
        grid = self.grid.metric(resolution)
        if not grid.width or not grid.height:
            raise InputError(f"{self.raster} covers less than one {resolution:g} m pixel. Check its CRS.")
        return self.checked_size(grid)

    def checked_size(self, grid: Grid) -> Grid:
        if max(grid.width, grid.height) > MAX_SIDE:
            kilometres = MAX_SIDE * grid.nominal_pixel() / 1000
            raise InputError(f"{self.raster} is over {kilometres:g} km across. Check its CRS, or split it.")
        return grid

    @abstractmethod
    def _check_bands(self) -> None:
        """Refuse a raster of the wrong kind."""

    def _read_bands(self, bands: tuple[int, ...], window: Window) -> Pixels:
        """Stored values, valid unless masked, not finite, or nodata in every band."""
        if len({self.dataset.dtypes[band - 1] for band in bands}) > 1:
            raise InputError(f"The bands of {self.raster} differ in data type. Convert them to one with Translate.")
        flags = self.dataset.mask_flag_enums[bands[0] - 1]
        with self._reading():
            values = self.dataset.read(bands, window=window)
            # GDAL's masks from nodata and alpha are skipped: they are per band, and may be infrared.
            if not flags or (MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags):
                valid = self.dataset.read_masks(bands[0], window=window) > 0
            else:
                valid = np.ones(values.shape[1:], bool)
        if (nodata := self.dataset.nodatavals[bands[0] - 1]) is not None and not math.isnan(nodata):
            # Compared as floats, whole numbers would take ten times as long.
            valid &= (values != (int(nodata) if nodata.is_integer() and abs(nodata) < 2**31 else nodata)).any(axis=0)
        if values.dtype.kind == "f":
            valid &= np.isfinite(values).all(axis=0)
        return values, valid

    def _sample(self, bands: tuple[int, ...]) -> np.ndarray:
        """Valid non-zero pixels (band, pixel) from scattered windows: always the same for one raster."""
        columns, rows = (math.ceil(side / SAMPLE_SIDE) for side in (self.grid.width, self.grid.height))
        cells = np.random.default_rng(0).choice(columns * rows, min(columns * rows, MAX_SAMPLE_TRIES), False)
        found: list[np.ndarray] = []
        for row, column in zip(*divmod(cells, columns), strict=True):
            window = Window(column * SAMPLE_SIDE, row * SAMPLE_SIDE, SAMPLE_SIDE, SAMPLE_SIDE)
            values, valid = self._read_bands(bands, window.intersection(self.grid.window))
            if (valid := valid & values.any(axis=0)).any():
                found.append(values[:, valid])
            if len(found) == SAMPLE_WINDOWS:
                break
        return np.concatenate(found, axis=1) if found else np.empty((len(bands), 0))

    def _locate(self) -> Grid:
        dataset, raster = self.dataset, self.raster
        if dataset.transform.is_identity or dataset.transform.is_degenerate:
            raise InputError(
                f"{raster} is not georeferenced: it has no pixel size or position in a CRS. "
                "Use an orthophoto, or place it with the Georeferencer or Warp."
            )
        crs = earthly_crs(raster.crs or (dataset.crs.to_wkt(version="WKT2_2019") if dataset.crs else None), raster)
        grid = check_on_earth(Grid(crs, dataset.transform, dataset.width, dataset.height), raster)
        if grid.width * grid.height > MAX_TINY_PIXELS and (pixel := max(grid.pixel_metres())) < TINY_METRES:
            raise InputError(
                f"{raster} has {grid.width:,} × {grid.height:,} pixels of {pixel:.2g} m, which is too many. "
                "Check its CRS, or resample it to coarser pixels."
            )
        return grid

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except RasterioError as error:
            raise InputError(
                f"Cannot read {self.raster}: {str(error.__cause__ or error).rstrip('.')}. "
                "Check that it is a raster, and that no part of it is missing or damaged."
            ) from error
