"""The plugin in a QGIS of this process."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from importlib import import_module
from multiprocessing import get_context
from typing import Any
from unittest.mock import patch

from pydantic import TypeAdapter
from qgis.analysis import QgsNativeAlgorithms
from qgis.core import QgsApplication, QgsProcessingAlgRunnerTask, QgsProcessingContext, QgsProcessingFeedback
from qgis.PyQt.QtCore import QEventLoop

from canopy_plugin import engine
from canopy_plugin.engine import jobs

from .cases import Case
from .measure import peak_gigabytes, seconds, timed
from .mosaic import FOLDER


def forget(case: Case) -> None:
    """So that no run finds anything that an earlier one has cached."""
    for path in case.inputs.values():
        if path.is_relative_to(FOLDER):  # the data folder is only read
            path.touch()


class Desktop:
    def __init__(self) -> None:
        self._application = QgsApplication([], False)
        self._application.initQgis()
        QgsApplication.processingRegistry().addProvider(QgsNativeAlgorithms())
        sys.path.append(os.environ["MYPYPATH"])  # the plugins folder
        self._plugin = import_module("canopy").classFactory(None)
        self._plugin.initProcessing()
        self.pool: Any = import_module("canopy.canopy_plugin.bridge.pool").engines

    def as_task(self, case: Case, warm_up: Case) -> tuple[float, float]:
        """Seconds and peak gigabytes, on a new engine that has done one small job."""
        self.pool.shut_down()
        self._run(warm_up.algorithm, warm_up.parameters)
        forget(case)
        return seconds(self._run, case.algorithm, case.parameters), peak_gigabytes(self.pool.pids[0])

    def _run(self, name: str, parameters: dict[str, object]) -> None:
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"canopy:{name}")
        context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
        # As a dialog does. It opens the layers on this thread, and QGIS can lose a CRS that a passing thread made.
        algorithm.checkParameterValues(parameters, context)
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        task.executed.connect(lambda succeeded, results: loop.exit(not succeeded))
        QgsApplication.taskManager().addTask(task)
        if loop.exec():
            sys.exit(feedback.textLog())

    def through_the_api(self, case: Case, warm_up: Case) -> float:
        """The seconds of the algorithm's own job, done by `run` in a plain Python that has done one small job."""
        elapsed: list[float] = []

        def in_python(job: Any, feedback: object) -> jobs.Results:
            taken, results = python.submit(_timed_job, type(job).__name__, asdict(job)).result()
            elapsed.append(taken)
            return results

        with ProcessPoolExecutor(1, get_context("spawn")) as python, patch.object(self.pool, "run", in_python):
            for each in (warm_up, case):
                forget(each)
                self._run(each.algorithm, each.parameters)
        return elapsed[-1]

    def close(self) -> None:
        self.pool.shut_down()
        self._application.exitQgis()


def _timed_job(kind: str, fields: dict[str, Any]) -> tuple[float, jobs.Results]:
    return timed(engine.run, TypeAdapter(getattr(jobs, kind)).validate_python(fields))
