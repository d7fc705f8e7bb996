"""The ZONES of an assessment, and the field that names them."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
)
from qgis.PyQt.QtCore import QMetaType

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


def export_zones(values: Values, folder: Path) -> tuple[dict[str, Any], vectors.Joinable | None]:
    """The job's settings, and the zones if there are any."""
    source = vectors.source_of(values, "ZONES")
    texts = [
        field.name() for field in (() if source is None else source.fields()) if field.type() == QMetaType.Type.QString
    ]
    field = values.read("String", "NAME_FIELD") or min(texts, key=lambda name: "name" not in name.lower(), default=None)
    zones = vectors.export_to_join(values, "ZONES", folder, field)
    return {"zones": zones.file, "name_field": field} if zones else {}, zones
