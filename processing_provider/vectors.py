"""Features on their way between QGIS, which has them in any provider, and the engine, which takes files."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from qgis.core import (
    Qgis,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSink,
    QgsFeatureSource,
    QgsField,
    QgsFields,
    QgsProcessingFeatureSource,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsRasterLayer,
    QgsVectorFileWriter,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ..canopy_plugin.engine.errors import InputError, OutputError
from ..canopy_plugin.engine.jobs import Polygons
from .values import Values, wkt_of

ID_FIELD = "canopy_feature_id"
UNSAVED_BASE = 10**12  # features not yet saved have negative ids, which a GeoPackage cannot


@contextmanager
def scratch_folder(values: Values) -> Iterator[Path]:
    with TemporaryDirectory(dir=QgsProcessingUtils.tempFolder(values.context)) as folder:
        yield Path(folder)


def source_of(values: Values, name: str) -> QgsProcessingFeatureSource | None:
    source = values.read("Source", name)
    if source is None and values.is_given(name):
        raise InputError(values.algorithm.invalidSourceError(values.parameters, name))
    return source


def features_of(source: QgsProcessingFeatureSource, request: QgsFeatureRequest | None = None) -> Iterator[QgsFeature]:
    """Invalid geometries included: the engine repairs them."""
    flags = Qgis.ProcessingFeatureSourceFlag.SkipGeometryValidityChecks
    return source.getFeatures(request or QgsFeatureRequest(), flags)


def export_polygons(
    source: QgsProcessingFeatureSource, features: Iterable[QgsFeature], folder: Path, values: Values, field: str = ""
) -> Polygons:
    """The geometries, with their feature ids and at most one field, as a file."""
    polygons = Polygons(str(folder / "polygons.gpkg"), wkt_of(source.sourceCrs()), source.sourceName())
    if not polygons.crs:
        raise InputError(f"{polygons} has no coordinate reference system (CRS). Set it in Layer Properties ▸ Source.")
    fields, index = QgsFields(), source.fields().lookupField(field) if field else -1
    if field and index < 0:
        raise InputError(f"{polygons} has no field “{field}”. Choose one of its fields.")
    fields.append(QgsField(ID_FIELD, QMetaType.Type.LongLong))  # QGIS misplaces values unless this is first
    if field:
        fields.append(QgsField(field, source.fields().at(index).type()))
    options = QgsVectorFileWriter.SaveVectorOptions()
    options.driverName, options.layerOptions = "GPKG", ["SPATIAL_INDEX=NO", f"FID={ID_FIELD}"]
    writer = QgsVectorFileWriter.create(
        polygons.path, fields, Qgis.WkbType.Unknown, source.sourceCrs(), values.context.transformContext(), options
    )
    for feature in features:
        copy = QgsFeature(fields)
        copy.setGeometry(feature.geometry())
        copy.setAttributes([file_id(feature), feature[index]] if field else [file_id(feature)])
        if not writer.addFeature(copy):
            raise OutputError(f"Cannot copy {polygons} to the temporary folder: {writer.errorMessage()}")
    del writer  # closes the file
    return polygons


def file_id(feature: QgsFeature) -> int:
    """The engine reads features in the order of this."""
    return UNSAVED_BASE - feature.id() if feature.id() < 0 else feature.id()


def around(layer: QgsRasterLayer, source: QgsProcessingFeatureSource, values: Values) -> QgsFeatureRequest:
    """A request for the features near a raster, since a footprint layer may cover a whole country."""
    extent = layer.extent()
    extent.scale(1.5)
    request = QgsFeatureRequest().setNoAttributes()
    with suppress(QgsCsException):
        to_source = QgsCoordinateTransform(layer.crs(), source.sourceCrs(), values.context.transformContext())
        request.setFilterRect(to_source.transformBoundingBox(extent))
    return request


def source_file(values: Values, name: str) -> str | None:
    layer = values.read("VectorLayer", name)
    return layer.source().partition("|")[0] if layer is not None else None


def file_of(values: Values, name: str) -> str | None:
    """The file that a sink would replace whole, if any."""
    sink = values.parameters.get(name)
    if isinstance(sink, QgsProcessingOutputLayerDefinition):
        sink = sink.sink.staticValue()
    return sink if isinstance(sink, str) and Path(sink).suffix and not sink.startswith(("memory:", "ogr:")) else None


def _fill_sink(
    values: Values, name: str, like: QgsFeatureSource, fields: QgsFields, features: Iterable[QgsFeature]
) -> str:
    """`like` is the layer or source whose geometry type and CRS the features have."""
    sink, destination = values.algorithm.parameterAsSink(
        values.parameters, name, values.context, fields, like.wkbType(), like.sourceCrs()
    )
    for feature in features:
        if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
            raise OutputError(f"Cannot write to {destination}: {sink.lastError()}")
    sink.flushBuffer()
    return destination


def _engine_layer(path: str) -> tuple[QgsVectorLayer, QgsFields]:
    """A layer that the engine wrote, and its fields after the GeoPackage's own first one."""
    layer = QgsVectorLayer(path, "", "ogr")
    fields = QgsFields(layer.fields())
    fields.remove(0)
    return layer, fields


def deliver(values: Values, name: str, path: str) -> str:
    """Copy a layer that the engine wrote to wherever the user wants it."""
    layer, fields = _engine_layer(path)

    def features() -> Iterator[QgsFeature]:
        for feature in layer.getFeatures():
            feature.deleteAttribute(0)
            yield feature

    return _fill_sink(values, name, layer, fields, features())


def deliver_joined(
    values: Values, name: str, path: str, source: QgsProcessingFeatureSource, features: Iterable[QgsFeature]
) -> str:
    """The user's own features with the engine's fields added. Theirs of the same name get an underscore."""
    layer, added = _engine_layer(path)
    fields, taken = QgsFields(), {field.name().lower() for field in (*source.fields(), *added)}
    for field in source.fields():
        if added.lookupField(field.name()) >= 0:
            while field.name().lower() in taken:
                field.setName(f"{field.name()}_")
            taken.add(field.name().lower())
        fields.append(field)
    fields.extend(added)

    def joined() -> Iterator[QgsFeature]:
        for feature, labels in zip(features, layer.getFeatures()):
            feature.setAttributes(feature.attributes() + labels.attributes()[1:])
            yield feature

    return _fill_sink(values, name, source, fields, joined())
