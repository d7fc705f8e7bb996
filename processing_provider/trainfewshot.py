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
                tr("An ordered embedding (GOL), a regressor, or both. rime learns to ignore a nuisance."),
            ),
            (
                QgsProcessingParameterField("NUISANCE_FIELD", tr("Nuisance, for rime"), None, "PLOTS", optional=True),
                tr("What must not sway the estimates, such as the flight strip. Empty takes each plot's brightness."),
            ),
            (
                QgsProcessingParameterField("PLACE_FIELD", tr("Place, for rime"), None, "PLOTS", optional=True),
                tr("Each plot's forest or town. Empty groups the plots by where they lie."),
            ),
            (
                parameters.choice(job, "ENCODER", tr("Encoder"), ENCODERS),
                tr("All but fast are downloads, and far slower."),
            ),
            (
                parameters.model_file(tr("Your own model as the encoder")),
                tr("Made by Train model. Used in place of Encoder."),
            ),
            (parameters.number(job, "STEPS", tr("Training steps")), tr("Empty suits them to the plots.")),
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
        settings |= values.settings("BANDS", "DEVICE", "ENCODER_FOLDER", "CREDITS", "NUISANCE_FIELD", "PLACE_FIELD")
        source = vectors.source_of(values, "PLOTS")
        with vectors.scratch_folder(values) as folder:
            fields = map(settings.get, ("field", "nuisance_field", "place_field"))
            plots = vectors.export(Polygons, source, vectors.features_of(source), folder, values.context, *fields)
            job = TrainFewShotJob(
                values.rasters("IMAGES"), plots, output=values.output_file("OUTPUT") or "", **settings
            )
            return self.run_job(job, feedback)
