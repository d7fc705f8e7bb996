"""Polygons and points in, and GeoPackages out."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyogrio.errors
import pyogrio.raw
import shapely
from pyogrio.util import vsi_path
from pyproj import CRS

from .errors import InputError, OutputError
from .feedback import Feedback
from .files import staged, writing
from .jobs import Dataset, Points, Polygons
from .raster.grid import earthly_crs, transformer

NAMED = 8  # features in one message
FEATURES_AT_ONCE = 100_000
GDAL_ERRORS = (pyogrio.errors.DataSourceError, pyogrio.errors.DataLayerError)


@dataclass(frozen=True)
class Features:
    """Geometries are valid, and empty where a feature has none."""

    ids: np.ndarray
    geometries: np.ndarray
    values: np.ndarray | None


def read_polygons(source: Polygons, crs: CRS, field: str | None = None) -> Features:
    features = _read(source, crs, field, 2, "is not a polygon layer. Use polygons; points and lines can be buffered.")
    geometries = features.geometries
    geometries[shapely.is_missing(geometries)] = shapely.Polygon()
    broken = ~shapely.is_valid(geometries)
    geometries[broken] = shapely.make_valid(geometries[broken], method="structure", keep_collapsed=False)
    return features


def read_points(source: Points, crs: CRS, field: str) -> Features:
    """Geometries are single points, or None."""
    features = _read(source, crs, field, 0, "is not a point layer. Use the points that Draw sample points made.")
    if (several := shapely.get_num_geometries(features.geometries) > 1).any():
        raise InputError(
            f"Feature {listed(features.ids[several])} of {source} is several points. Split it into single parts."
        )
    points = shapely.get_geometry(features.geometries, 0)
    points[shapely.is_empty(points)] = None
    return replace(features, geometries=points)


def has_values(path: str, field: str) -> bool:
    """Whether there is a layer at the path, with anything typed in a field."""
    if not Path(path).is_file():
        return False
    _check_path(path)
    try:
        columns = pyogrio.raw.read(path, 0, columns=[field], read_geometry=False)[3]
    except GDAL_ERRORS as error:
        raise OutputError(f"Cannot see what {path} holds: {error} Delete it, or choose another name.") from error
    return any(value not in (None, "") and value == value for column in columns for value in column)


def _check_path(path: str | Path) -> None:
    if "!" in str(path) and "!" not in vsi_path(path) and Path(path).exists():
        raise InputError(f"The “!” in {path} would be taken to mark an archive. Rename that file or folder.")


def listed(ids: np.ndarray) -> str:
    return ", ".join(map(str, ids[:NAMED])) + (", …" if len(ids) > NAMED else "")


def _read(source: Dataset, crs: CRS, field: str | None, dimensions: int, otherwise: str) -> Features:
    _check_path(source.path)
    try:
        names = pyogrio.read_info(source.path, 0)["fields"] if field else []
        # As in QGIS, another letter case will do.
        wanted = [field] if field in names else [name for name in names if name.lower() == str(field).lower()][:1]
        meta, ids, wkb, columns = pyogrio.raw.read(source.path, 0, columns=wanted, force_2d=True, return_fids=True)
    except GDAL_ERRORS as error:
        raise InputError(f"Cannot read {source}: {error} Check that it is a vector layer.") from error
    except UnicodeDecodeError as error:
        raise InputError(
            f"{source} has text that is not {error.encoding}. Save it as UTF-8, or as a GeoPackage."
        ) from error
    if field and not len(columns):
        raise InputError(f"{source} has no field “{field}”. Choose one of its fields.")
    geometries = shapely.from_wkb(wkb, on_invalid="fix")
    if wkb is None or not np.isin(shapely.get_dimensions(geometries), (-1, dimensions)).all():
        raise InputError(f"{source} {otherwise}")
    if (own := earthly_crs(source.crs or meta["crs"], source)) != crs:
        geometries = reproject(geometries, own, crs)
        if not np.isfinite(shapely.get_coordinates(geometries)).all():
            raise InputError(f"{source} has features far outside the raster's CRS. Check its own CRS.")
    return Features(ids, geometries, columns[0] if field else None)


def reproject(geometries: np.ndarray, source: CRS, target: CRS) -> np.ndarray:
    return shapely.transform(geometries, transformer(source, target).transform, interleaved=False)


class VectorWriter:
    """Gathers features, since every write opens the file again, and the first indexes fastest."""

    def __init__(self, path: Path, destination: str, geometry_type: str, crs: CRS, tags: Mapping[str, str]) -> None:
        self._path, self._destination, self._started = path, destination, False
        self._layer = {"layer": Path(destination).stem, "geometry_type": geometry_type, "crs": crs.to_wkt()}
        self._tags, self._waiting = dict(tags), list[tuple[np.ndarray, Mapping[str, np.ndarray]]]()

    def append(self, geometries: np.ndarray, fields: Mapping[str, np.ndarray]) -> None:
        """NaN becomes null. Even a layer with no features needs one call, for its fields."""
        self._waiting.append((shapely.to_wkb(geometries), fields))
        if sum(len(wkb) for wkb, _ in self._waiting) >= FEATURES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        if not self._waiting:
            return
        (geometries, tables), self._waiting = zip(*self._waiting, strict=True), []
        with writing(self._destination):
            try:
                pyogrio.raw.write(
                    self._path,
                    np.concatenate(geometries),
                    [np.concatenate([table[name] for table in tables]) for name in tables[0]],
                    list(tables[0]),
                    promote_to_multi=self._layer["geometry_type"].startswith("Multi"),
                    driver="GPKG",
                    append=self._started,
                    layer_metadata=None if self._started else self._tags,
                    **self._layer,
                )
            except GDAL_ERRORS as error:
                raise OSError(str(error)) from error
        self._started = True


@contextmanager
def create_layer(
    destination: str, geometry_type: str, crs: CRS, provenance: Mapping[str, str], feedback: Feedback
) -> Iterator[VectorWriter]:
    with staged(destination, feedback, suffix=".gpkg") as partial:
        _check_path(partial.parent)
        partial.unlink()
        yield (writer := VectorWriter(partial, destination, geometry_type, crs, provenance))
        writer.flush()
