"""What the four matching algorithms share."""

from __future__ import annotations

from qgis.core import (
    Qgis,
    QgsProcessingFeedback,
    QgsProcessingOutputNumber,
    QgsProcessingOutputString,
    QgsProcessingParameterCrs,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
)

from ..canopy_plugin.engine.jobs import BUNDLED_MODELS, SELECTIONS, Matching, MatchJob, Results
from . import parameters
from .base import CanopyAlgorithm, Parameters, tr
from .values import Values, raster_of


class MatchAlgorithm(CanopyAlgorithm):
    """A subclass is named for its method."""

    group_id = "match"

    def about(self) -> str:
        raise NotImplementedError

    def numbers(self) -> dict[str, tuple[str, str]]:
        return {
            "TILE_SIZE": (tr("Tile size (m)"), tr("For the scope tile.")),
            "MAX_ENTROPY_LOSS": (
                tr("Acceptable loss of entropy (bits)"),
                tr("A reference that loses more is redrawn."),
            ),
            "MAX_DRAWS": (tr("Draws at most"), tr("After these, the reference that lost least is used.")),
            "SEED": (tr("Random seed"), ""),
        }

    def tags(self) -> list[str]:
        return tr("colour,color,balance,radiometric,domain adaptation").split(",")

    def shortHelpString(self) -> str:
        return f"{self.about()}\n" + tr(
            "With no reference, it is matched to the imagery that the model learned from. The result is 8-bit RGB "
            "on the same grid, with the same gaps.\n"
            "Scope <b>image</b> changes the whole mosaic alike. <b>tile</b> matches each tile on its own and blends "
            "them, which evens out flight strips but also real differences in land cover.\n"
            "Matching helps a model on some imagery and harms it on other: try <i>Compare matching methods</i> "
            "first. <i>Predict canopy</i> can match by itself, with no copy of the image."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        rasters = Qgis.ProcessingSourceType.Raster
        self.add(QgsProcessingParameterRasterLayer("INPUT", tr("Image to recolour")))
        self.add(
            QgsProcessingParameterMultipleLayers("REFERENCE", tr("Reference images"), rasters, optional=True),
            tr("They need not overlap the image. Empty takes the model's training imagery."),
        )
        self.add(parameters.scope(Matching))
        self.add(parameters.strength(Matching))
        self.add(parameters.choice(MatchJob, "MODEL", tr("Model to match to"), BUNDLED_MODELS), advanced=True)
        self.add(parameters.model_file(tr("Your own model to match to")), advanced=True)
        self.add(
            parameters.choice(Matching, "SELECTION", tr("Draw references"), SELECTIONS),
            tr("similar prefers references whose content resembles the image's."),
            advanced=True,
        )
        for name, (label, help) in self.numbers().items():
            self.add(parameters.number(Matching, name, label), help, advanced=True)
        self.add(parameters.bands("INPUT"), advanced=True)
        self.add(QgsProcessingParameterCrs("CRS", tr("CRS of the image"), optional=True), advanced=True)
        self.add(parameters.scheduler(), advanced=True)
        self.add(QgsProcessingParameterRasterDestination("OUTPUT", tr("Matched image")))
        self.addOutput(QgsProcessingOutputString("MATCHED_TO", tr("The reference chosen")))
        self.addOutput(QgsProcessingOutputNumber("ENTROPY_LOSS", tr("Entropy lost (bits)")))

    def execute(self, values: Values, feedback: QgsProcessingFeedback) -> Results:
        settings = values.settings("SCOPE", "STRENGTH", "SELECTION", *self.numbers())
        job = MatchJob(
            raster_of(values.layer("INPUT"), values.crs("CRS")),
            values.output_layer("OUTPUT") or "",
            Matching(self.name().removeprefix("match"), **settings),
            values.rasters("REFERENCE"),
            **values.settings("MODEL", "MODEL_FILE", "BANDS", "SCHEDULER"),
        )
        return self.run_job(job, feedback)
