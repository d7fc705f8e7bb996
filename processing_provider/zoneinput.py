"""The ZONES of an assessment, and the field that names them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsProcessingFeatureSource,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
)
from qgis.PyQt.QtCore import QMetaType

from ..canopy_plugin.engine.jobs import Polygons
from . import vectors
from .base import CanopyAlgorithm, tr
from .values import Values


def add_zones(algorithm: CanopyAlgorithm, optional: bool = False) -> None:
    polygons = [Qgis.ProcessingSourceType.VectorPolygon]
    algorithm.add(
        QgsProcessingParameterFeatureSource("ZONES", tr("Zones"), polygons, optional=optional),
        tr("Wards, parcels or any other polygons. They may overlap."),
    )
    algorithm.add(
        QgsProcessingParameterField("NAME_FIELD", tr("Names for the report"), None, "ZONES", optional=True),
        tr("Empty takes a text field with “name” in its name, or else the first text field."),
    )


def export_zones(
    source: QgsProcessingFeatureSource, values: Values, folder: Path
) -> tuple[dict[str, Any], list[QgsFeature]]:
    """The job's settings, and the features in the engine's order."""
    texts = [field.name() for field in source.fields() if field.type() == QMetaType.Type.QString]
    guess = min(texts, key=lambda name: "name" not in name.lower(), default="")
    field, features = (
        values.read("String", "NAME_FIELD") or guess,
        sorted(vectors.features_of(source), key=vectors.file_id),
    )
    return {
        "zones": vectors.export(Polygons, source, features, folder, values.context, field),
        "name_field": field or None,
    }, features
