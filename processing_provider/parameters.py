"""Parameter definitions whose defaults and limits come from the jobs."""

from collections.abc import Sequence

from qgis.core import (
    Qgis,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterNumber,
)

from ..canopy_plugin.engine.jobs import DEVICES, LIMITS, Job
from .base import tr


def number(job: type[Job], name: str, label: str) -> QgsProcessingParameterNumber:
    default, (low, high) = getattr(job, name.lower()), LIMITS[name.lower()]
    kinds = Qgis.ProcessingNumberParameterType
    kind = kinds.Integer if isinstance(default, int) else kinds.Double
    return QgsProcessingParameterNumber(name, label, kind, default, default is None, low, high)


def choice(job: type[Job], name: str, label: str, options: Sequence[str]) -> QgsProcessingParameterEnum:
    default = getattr(job, name.lower())
    return QgsProcessingParameterEnum(name, label, list(options), defaultValue=default, usesStaticStrings=True)


def device(job: type[Job]) -> QgsProcessingParameterEnum:
    return choice(job, "DEVICE", tr("Device"), DEVICES)


def model_filter() -> str:
    return tr("Canopy models (*.safetensors)")


def model_file(label: str) -> QgsProcessingParameterFile:
    return QgsProcessingParameterFile("MODEL_FILE", label, optional=True, fileFilter=model_filter())


def report() -> QgsProcessingParameterFileDestination:
    return QgsProcessingParameterFileDestination("REPORT", tr("Report"), tr("HTML files (*.html)"), optional=True)
