"""What every algorithm shares: read parameters into a job, run it in the engine, return a dictionary."""

from __future__ import annotations

from typing import Any, ClassVar

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterDefinition,
)
from qgis.PyQt.QtCore import QCoreApplication
from qgis.PyQt.QtGui import QIcon

from ..canopy_plugin.bridge.pool import engines
from ..canopy_plugin.engine.errors import CanopyError, NoEngineError
from ..canopy_plugin.engine.feedback import Feedback
from ..canopy_plugin.engine.jobs import Job, Results
from .resources import ICON
from .settings import notices
from .values import Values

Parameters = dict[str, Any]


def tr(text: str) -> str:
    return str(QCoreApplication.translate("Canopy", text))


class CanopyAlgorithm(QgsProcessingAlgorithm):
    """A subclass is named as its algorithm, and its outputs as the job's results in upper case."""

    group_id: ClassVar[str]

    def execute(self, values: Values, feedback: QgsProcessingFeedback) -> Results:
        """Build a job and pass it to `run_job`. Called on the task's thread."""
        raise NotImplementedError

    def run_job(self, job: Job, feedback: QgsProcessingFeedback) -> Results:
        return engines.run(job, Relay(feedback))

    def add(self, parameter: QgsProcessingParameterDefinition, help: str = "", advanced: bool = False) -> None:
        parameter.setHelp(help or parameter.help())
        if advanced:
            parameter.setFlags(parameter.flags() | Qgis.ProcessingParameterFlag.Advanced)
        self.addParameter(parameter)

    def name(self) -> str:
        return type(self).__name__.lower()

    def groupId(self) -> str:
        return self.group_id

    def group(self) -> str:
        names = {
            "predict": tr("Predict"),
            "match": tr("Match"),
            "train": tr("Train"),
            "lidar": tr("LiDAR"),
            "fewshot": tr("Few-shot"),
            "assess": tr("Assess"),
            "setup": tr("Set-up"),
        }
        return names[self.group_id]

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def svgIconPath(self) -> str:
        return str(ICON)

    def createInstance(self) -> QgsProcessingAlgorithm:
        return type(self)()

    def processAlgorithm(
        self, parameters: Parameters, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> Parameters:
        try:
            results = self.execute(Values(self, parameters, context), feedback)
        except CanopyError as error:
            message = str(error)
            if isinstance(error, NoEngineError):
                notices.engine_wanted.emit(message)
        else:
            feedback.setProgress(100)
            names = (output.name() for output in self.outputDefinitions())
            return {name: results[name.lower()] for name in names if name.lower() in results}
        # PyQGIS never frees this exception, so it must not be chained to frames that hold layers open.
        raise QgsProcessingException(message)


class Relay(Feedback):
    def __init__(self, feedback: QgsProcessingFeedback) -> None:
        self._feedback = feedback

    def progress(self, fraction: float) -> None:
        self._feedback.setProgress(100 * fraction)

    def status(self, text: str) -> None:
        self._feedback.setProgressText(text)

    def info(self, text: str) -> None:
        self._feedback.pushInfo(text)

    def warn(self, text: str) -> None:
        self._feedback.pushWarning(text)

    def debug(self, text: str) -> None:
        self._feedback.pushDebugInfo(text)

    def is_cancelled(self) -> bool:
        return bool(self._feedback.isCanceled())
