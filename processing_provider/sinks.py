"""Delivering features that the engine made to wherever the user wants them."""

from __future__ import annotations

import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsFeatureSink,
    QgsFeatureSource,
    QgsField,
    QgsFields,
    QgsMapLayer,
    QgsProcessingFeedback,
    QgsProcessingOutputLayerDefinition,
    QgsProperty,
    QgsProviderRegistry,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QMetaType

from ..canopy_plugin.engine.errors import CancelledError, OutputError
from ..canopy_plugin.engine.files import writing
from ..canopy_plugin.engine.jobs import check_distinct
from .values import Values
from .vectors import Joinable, scratch_folder

STALE_SIDECARS = ("{name}-wal", "{name}-shm", "{stem}.qix")  # these would be applied to the new file
SHAPEFILE_LETTERS = 10  # of a field's name; an underscore after them would be cut off


class Sinks(ExitStack):
    """An algorithm's vector outputs. Files are written aside, and take their places only on `commit`."""

    def __init__(
        self, values: Values, names: list[str], inputs: list[QgsMapLayer | None], feedback: QgsProcessingFeedback
    ) -> None:
        super().__init__()
        self._values, self._feedback = values, feedback
        self.files = {name: path for name in names if (path := _file_of(values, name))}
        self._folders: dict[Path, Path] = {}
        check_distinct(self.files.values(), [_path_of(layer) for layer in inputs if layer is not None])
        self.scratch = self.enter_context(scratch_folder(values))

    def for_engine(self, name: str) -> str:
        """Where the engine is to write. It names the layer after the file."""
        return str(self.scratch / name / Path(self.files.get(name, name)).with_suffix(".gpkg").name)

    def deliver(self, name: str, path: str, joined: Joinable | None = None) -> str:
        if joined:
            return self._join(name, path, joined)
        if not (file := self.files.get(name, "")).lower().endswith(".gpkg"):
            return self._copy(name, path)
        with writing(file):  # as it is, with its provenance
            shutil.move(path, self._aside(Path(file)))
        return file

    def table(self, name: str, rows: list[dict[str, Any]]) -> str:
        """Rows of text and numbers, with no geometry."""
        fields, kinds = QgsFields(), {str: QMetaType.Type.QString, int: QMetaType.Type.LongLong}
        for column, value in rows[0].items():
            fields.append(QgsField(column, kinds.get(type(value), QMetaType.Type.Double)))
        features = [QgsFeature(fields) for _ in rows]
        for feature, row in zip(features, rows):
            feature.setAttributes(list(row.values()))
        return self._fill(name, QgsVectorLayer("None", "", "memory"), fields, features)

    def commit(self) -> None:
        self._stop_if_cancelled()
        for destination, folder in self._folders.items():
            with writing(destination):
                for sidecar in STALE_SIDECARS:
                    stale = sidecar.format(name=destination.name, stem=destination.stem)
                    destination.with_name(stale).unlink(missing_ok=True)
                for part in folder.iterdir():  # a shapefile is several
                    part.replace(destination.with_name(part.name))

    def _copy(self, name: str, path: str) -> str:
        layer, fields = _engine_layer(path)

        def features() -> Iterator[QgsFeature]:
            for feature in layer.getFeatures():
                feature.deleteAttribute(0)
                yield feature

        return self._fill(name, layer, fields, features())

    def _join(self, name: str, path: str, joined: Joinable) -> str:
        """The user's own features with the engine's fields added. Theirs of the same name get an underscore."""
        _, source, features = joined
        layer, added = _engine_layer(path)
        fields, taken = QgsFields(), {field.name().lower() for field in (*source.fields(), *added)}
        for field in source.fields():
            if added.lookupField(field.name()) >= 0:
                while field.name().lower() in taken:
                    field.setName(f"{field.name()}_" if len(field.name()) < SHAPEFILE_LETTERS else f"_{field.name()}")
                taken.add(field.name().lower())
            fields.append(field)
        fields.extend(added)

        def extended() -> Iterator[QgsFeature]:
            request = QgsFeatureRequest().setFlags(Qgis.FeatureRequestFlag.NoGeometry)
            for feature, labels in zip(features, layer.getFeatures(request)):
                feature.setAttributes(feature.attributes() + labels.attributes()[1:])
                yield feature

        return self._fill(name, source, fields, extended())

    def _fill(self, name: str, like: QgsFeatureSource, fields: QgsFields, features: Iterable[QgsFeature]) -> str:
        values, file = self._values, self.files.get(name)
        parameters = {name: str(self._aside(Path(file)))} if file else values.parameters
        own_keys = QgsFeatureSink.SinkFlag.RegeneratePrimaryKey
        sink, destination = values.algorithm.parameterAsSink(
            parameters, name, values.context, fields, like.wkbType(), like.sourceCrs(), own_keys
        )
        try:
            for feature in features:
                self._stop_if_cancelled()
                if not sink.addFeature(feature, QgsFeatureSink.Flag.FastInsert):
                    raise OutputError(f"Cannot write to {file or destination}: {sink.lastError()}")
            sink.flushBuffer()
        finally:
            del sink  # closes the file
        return file or destination

    def _stop_if_cancelled(self) -> None:
        if self._feedback.isCanceled():
            raise CancelledError("Cancelled.")

    def _aside(self, destination: Path) -> Path:
        with writing(destination):
            destination.parent.mkdir(parents=True, exist_ok=True)
            folder = Path(self.enter_context(TemporaryDirectory(prefix=".canopy-", dir=destination.parent)))
        self._folders[destination] = folder
        return folder / destination.name


def _file_of(values: Values, name: str) -> str | None:
    """The file that a sink would replace whole; None for memory, a database table, or appending."""
    given = values.parameters.get(name) or "TEMPORARY_OUTPUT"
    definition = QgsProcessingOutputLayerDefinition(given)
    path = definition.sink.valueAsString(values.context.expressionContext())[0]
    if definition.useRemapping() or path == "TEMPORARY_OUTPUT" or re.match(r"\w{2,}:", path):
        return None
    if not Path(path).suffix:
        path += f".{values.algorithm.parameterDefinition(name).defaultFileExtension()}"
    definition.sink = QgsProperty.fromValue(path)
    return values.algorithm.parameterAsOutputLayer({name: definition}, name, values.context)  # and marks it to load


def _path_of(layer: QgsMapLayer) -> str | None:
    return QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source()).get("path")


def _engine_layer(path: str) -> tuple[QgsVectorLayer, QgsFields]:
    """A layer that the engine wrote, and its fields after the GeoPackage's own first one."""
    layer = QgsVectorLayer(path, "", "ogr")
    fields = QgsFields(layer.fields())
    fields.remove(0)
    return layer, fields
