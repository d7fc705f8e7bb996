"""canopy:setupengine"""

from __future__ import annotations

from qgis.core import (
    QgsProcessingFeedback,
    QgsProcessingOutputBoolean,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterEnum,
)
from qgis.PyQt.QtCore import QLockFile

from ..canopy_plugin.bridge.install import install, self_test
from ..canopy_plugin.bridge.installed import Installed
from ..canopy_plugin.bridge.interpreter import Interpreter, Settings
from ..canopy_plugin.bridge.pool import engines
from ..canopy_plugin.engine.errors import CancelledError, CanopyError, NoEngineError
from ..canopy_plugin.engine.feedback import Feedback
from ..canopy_plugin.engine.files import write_whole, writing
from ..canopy_plugin.engine.jobs import Results
from . import parameters
from .base import CanopyAlgorithm, Parameters, Relay, tr
from .diagnostics import diagnostics
from .settings import engine_settings
from .values import Values

ACTIONS = ("install", "reinstall", "check")


class SetupEngine(CanopyAlgorithm):
    group_id = "setup"

    def displayName(self) -> str:
        return tr("Set up engine")

    def tags(self) -> list[str]:
        return tr("install,repair,diagnostics,torch,dependencies").split(",")

    def shortHelpString(self) -> str:
        return tr(
            "Installs the libraries that Canopy computes with, in a folder of their own. Press Run: it is needed "
            "once, and changes nothing in QGIS. An engine that works is left alone, and a broken one is replaced.\n"
            "The download is some hundreds of megabytes, or about 3 GB with support for an NVIDIA graphics card. "
            "It goes through QGIS's proxy, and you can cancel it.\n"
            "The report lists versions, the device, and anything that is wrong. For a computer with no internet, "
            "name a Python under Settings ▸ Options ▸ Canopy."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add(
            QgsProcessingParameterEnum("ACTION", tr("Action"), list(ACTIONS), False, ACTIONS[0], False, True),
            tr("install does so only if needed. check only writes the report."),
        )
        self.add(QgsProcessingParameterBoolean("GPU", tr("Use an NVIDIA graphics card, if there is one"), True))
        self.add(QgsProcessingParameterBoolean("CLUSTER", tr("Add Dask, to work on a cluster"), False), advanced=True)
        self.add(parameters.report())
        self.addOutput(QgsProcessingOutputBoolean("READY", tr("The engine works")))

    def execute(self, values: Values, feedback: QgsProcessingFeedback) -> Results:
        settings, report, action = engine_settings(), values.output_file("REPORT"), values.read("EnumString", "ACTION")
        found, verdict = {}, tr("The engine works.")
        try:
            found = _ready(settings, action, values, Relay(feedback))
        except CancelledError:
            raise
        except CanopyError as error:
            verdict = str(error)
        if report:
            write_whole(report, diagnostics(verdict, found, settings), Feedback())
        if not found and action != "check":
            raise CanopyError(verdict)
        feedback.pushInfo(verdict) if found else feedback.pushWarning(verdict)
        return {"report": report, "ready": bool(found)}


def _ready(settings: Settings, action: str, values: Values, feedback: Feedback) -> Results:
    """The self-test's results, after any installing that is called for."""
    interpreter, cluster = None, values.read("Boolean", "CLUSTER")
    try:
        interpreter = Interpreter.find(settings)
        if action != "reinstall" or interpreter.named_by:
            feedback.status(tr("Testing the engine"))
            found = self_test(interpreter, feedback)
            if interpreter.named_by:
                feedback.info(tr("Nothing is installed, as a Python is named in {}.").format(interpreter.named_by))
            if action == "check" or interpreter.named_by or not cluster or found["distributed"][0].isdigit():
                return found
    except CanopyError as error:
        ours = isinstance(error, NoEngineError) or (interpreter is not None and not interpreter.named_by)
        if action == "check" or isinstance(error, CancelledError) or not ours:
            raise
        feedback.debug(str(error))
    return _install(settings, values.read("Boolean", "GPU"), cluster, feedback)


def _install(settings: Settings, gpu: bool, cluster: bool, feedback: Feedback) -> Results:
    assert settings.folder  # nosec B101
    engines.retire_idle()  # they hold the files that are to be replaced
    if engines.pids:
        raise CanopyError(tr("The engine is at work. Wait for that to end, and run this again."))
    with writing(settings.folder):
        settings.folder.mkdir(parents=True, exist_ok=True)
    lock = QLockFile(str(settings.folder / "setup.lock"))
    lock.setStaleLockTime(0)  # stale only once its process has ended, however long it takes
    if not lock.tryLock(0):
        raise CanopyError(tr("Another QGIS is setting up {}, or it is read-only.").format(settings.folder))
    try:
        earlier = Installed.read(settings.folder)
        return install(settings.folder, settings.proxy, gpu, cluster or bool(earlier and earlier.cluster), feedback)
    finally:
        lock.unlock()
