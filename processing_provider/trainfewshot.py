"""canopy:trainfewshot"""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
)

from ..canopy_plugin.engine.jobs import ENCODERS, HEADS, TARGETS, Polygons, Results, TrainFewShotJob
from . import parameters, vectors
from .base import CanopyAlgorithm, Parameters, tr
from .fewshotbase import POLYGONS
from .values import Values


class TrainFewShot(CanopyAlgorithm):
    group_id = "fewshot"

    def displayName(self) -> str:
        return tr("Train few-shot model")

    def shortHelpString(self) -> str:
        return tr(
            "Learns a variable from many labelled plots in one place, so that a few will do in the next. Height, "
            "cover and count are bundled already, so this is mainly for a variable of your own, such as biomass.\n"
            "It needs 30 plots or more, and does well with hundreds. Use the result as <i>Your own few-shot "
            "model</i> in <i>Estimate from a few plots</i>."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        job = TrainFewShotJob
        self.add(QgsProcessingParameterMultipleLayers("IMAGES", tr("Aerial images"), Qgis.ProcessingSourceType.Raster))
        self.add(QgsProcessingParameterFeatureSource("PLOTS", tr("Labelled plots"), [POLYGONS]))
        self.add(QgsProcessingParameterField("FIELD", tr("Field with their values"), None, "PLOTS"))
        self.add(parameters.choice(job, "TARGET", tr("What the values are"), TARGETS))
        self.add(parameters.per_area(job))
        for parameter, help in (
            (
                parameters.choice(job, "METHOD", tr("What to learn"), HEADS),
                tr("An ordered embedding (GOL), a regressor, or both."),
            ),
            (
                parameters.choice(job, "ENCODER", tr("Encoder"), ENCODERS),
                tr("All but fast are downloads, and far slower."),
            ),
            (
                parameters.model_file(tr("Your own model as the encoder")),
                tr("Made by Train model. Used in place of Encoder."),
            ),
            (parameters.number(job, "STEPS", tr("Training steps")), ""),
            (parameters.number(job, "SEED", tr("Random seed")), ""),
            (parameters.typed_bands(), ""),
            (parameters.device(job), ""),
            (parameters.encoder_folder(), ""),
            (parameters.data_credits(), ""),
        ):
            self.add(parameter, help, advanced=True)
        self.add(QgsProcessingParameterFileDestination("OUTPUT", tr("Few-shot model"), parameters.model_filter()))
        self.addOutput(QgsProcessingOutputNumber("R2", tr("R² on held-out plots")))

    def execute(self, values: Values, feedback: QgsProcessingFeedback) -> Results:
        settings = values.settings("FIELD", "TARGET", "PER_AREA", "METHOD", "ENCODER", "MODEL_FILE", "STEPS", "SEED")
        settings |= values.settings("BANDS", "DEVICE", "ENCODER_FOLDER", "CREDITS")
        source = vectors.source_of(values, "PLOTS")
        with vectors.scratch_folder(values) as folder:
            plots = vectors.export(
                Polygons, source, vectors.features_of(source), folder, values.context, settings["field"]
            )
            job = TrainFewShotJob(
                values.rasters("IMAGES"), plots, output=values.output_file("OUTPUT") or "", **settings
            )
            return self.run_job(job, feedback)
