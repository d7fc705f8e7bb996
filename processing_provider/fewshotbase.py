"""What the algorithms that work on an image's plots share."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsMapLayer,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterRasterLayer,
)

from ..canopy_plugin.engine.jobs import TARGETS, PlotsJob
from . import parameters, vectors
from .base import CanopyAlgorithm, tr
from .values import Values

POLYGONS = Qgis.ProcessingSourceType.VectorPolygon


class PlotsAlgorithm(CanopyAlgorithm):
    group_id = "fewshot"

    def add_plots(self, support_label: str) -> None:
        self.add(QgsProcessingParameterRasterLayer("INPUT", tr("Aerial image")))
        self.add(
            parameters.choice(PlotsJob, "TARGET", tr("What to estimate"), TARGETS),
            tr("Mean canopy height in metres, canopy cover in percent, number of trees, or a variable of your own."),
        )
        self.add(QgsProcessingParameterFeatureSource("SUPPORT", support_label, [POLYGONS], optional=True))
        self.add(QgsProcessingParameterField("FIELD", tr("Field with their values"), None, "SUPPORT", optional=True))
        self.add(
            QgsProcessingParameterFeatureSource("PLOTS", tr("Plots"), [POLYGONS], optional=True),
            tr("Stands, parcels or any other polygons. Empty takes a grid."),
        )
        self.add(parameters.number(PlotsJob, "PLOT_SIZE", tr("Grid cell size, if there are no plots (m)")))
        for parameter in (
            parameters.per_area(PlotsJob),
            parameters.model_file(tr("Your own few-shot model")),
            parameters.bands("INPUT"),
            parameters.device(PlotsJob),
            parameters.encoder_folder(),
        ):
            self.add(parameter, advanced=True)

    def input_layers(self, values: Values) -> list[QgsMapLayer | None]:
        return [values.layer("INPUT"), values.vector_layer("PLOTS"), values.vector_layer("SUPPORT")]

    def plot_settings(
        self, values: Values, folder: Path, label_field: str | None = None
    ) -> tuple[dict[str, Any], vectors.Joinable | None]:
        """The fields of a PlotsJob, and the user's plots if there are any."""
        settings = values.settings(
            "TARGET", "FIELD", "PLOT_SIZE", "PER_AREA", "MODEL_FILE", "BANDS", "DEVICE", "ENCODER_FOLDER"
        )
        support = vectors.export_polygons(values, "SUPPORT", folder, settings.get("field"))
        plots = vectors.export_to_join(values, "PLOTS", folder, label_field)
        return settings | {"image": values.raster("INPUT"), "support": support, "plots": plots and plots.file}, plots
