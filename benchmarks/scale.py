"""Every algorithm through every interface, beside its peer and its floor. Exits with an error on a miss."""

import argparse
import os
import sys
import tempfile
from dataclasses import asdict
from fnmatch import fnmatch
from importlib import import_module
from typing import Any

from pydantic import TypeAdapter
from qgis.core import QgsApplication, QgsProcessingAlgRunnerTask, QgsProcessingContext, QgsProcessingFeedback
from qgis.PyQt.QtCore import QEventLoop

from canopy_plugin import engine
from canopy_plugin.engine import jobs
from canopy_plugin.engine.fewshot import site

from .cases import Case, cases
from .floor import floor
from .measure import machine, peak_gigabytes, qgis_process, seconds, timed
from .mosaic import FOLDER

MIN_SPEED_UP, MAX_OVER_FLOOR = 2, 2


class Desktop:
    """The plugin in a QGIS of this process."""

    def __init__(self) -> None:
        self._application = QgsApplication([], False)
        self._application.initQgis()
        sys.path.append(os.environ["MYPYPATH"])  # the plugins folder
        self._plugin = import_module("canopy").classFactory(None)
        self._plugin.initProcessing()
        self.pool: Any = import_module("canopy.canopy_plugin.bridge.pool").engines

    def run(self, name: str, parameters: dict[str, object]) -> None:
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"canopy:{name}")
        context, feedback, loop = QgsProcessingContext(), QgsProcessingFeedback(), QEventLoop()
        task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, feedback)
        task.executed.connect(lambda succeeded, results: loop.exit(not succeeded))
        QgsApplication.taskManager().addTask(task)
        if loop.exec():
            sys.exit(feedback.textLog())

    def through_the_api(self, name: str, parameters: dict[str, object]) -> float:
        """The seconds of the algorithm's own job, done by `run` in this process."""
        elapsed = []

        def in_this_process(job: Any, feedback: object) -> jobs.Results:
            own = TypeAdapter(getattr(jobs, type(job).__name__)).validate_python(asdict(job))
            site._last.clear()
            taken, results = timed(engine.run, own)
            elapsed.append(taken)
            return results

        self.pool.run = in_this_process
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"canopy:{name}")
        algorithm.run(parameters, QgsProcessingContext(), QgsProcessingFeedback())  # pyproj crashes on Qt's threads
        del self.pool.run
        return elapsed[0]


def measure(case: Case, desktop: Desktop, warm_up: Case) -> bool:
    """No run finds anything that an earlier one has cached."""

    def parameters(case: Case) -> dict[str, object]:
        return {name: str(path) for name, path in (case.inputs | case.outputs).items()} | case.settings

    def forget() -> None:
        for path in case.inputs.values():
            if path.is_relative_to(FOLDER):  # the data folder is only read
                path.touch()

    if case is warm_up:
        desktop.through_the_api(case.algorithm, parameters(case))
    desktop.pool.shut_down()
    desktop.run(warm_up.algorithm, parameters(warm_up))
    forget()
    task, memory = seconds(desktop.run, case.algorithm, parameters(case)), peak_gigabytes(desktop.pool.pids[0])
    forget()
    api = desktop.through_the_api(case.algorithm, parameters(case))
    forget()
    cold = seconds(qgis_process, case.algorithm, **parameters(case))
    least = floor(case.inputs.values(), [path for path in case.outputs.values() if case.algorithm != "comparematching"])
    theirs = seconds(case.peer) if case.peer else None
    cells = [f"{each:.2f}" if each else "" for each in (api, task, cold, theirs, least, memory)]
    print(f"| `{case.algorithm}` | {case.label} |", " | ".join(cells), "|", flush=True)
    return case is warm_up or task <= max((theirs or 0) / MIN_SPEED_UP, least * MAX_OVER_FLOOR)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=["*"], help="such as 'predict *' or '* corridor'")
    patterns, desktop, missed = parser.parse_args().patterns, Desktop(), []
    print(f"{machine()}\n| Algorithm | Input | Python | Desktop | qgis_process | Peer | Floor | GB |")
    with tempfile.TemporaryDirectory() as os.environ["CANOPY_CACHE"]:
        smallest: dict[str, Case] = {}
        for case in cases():
            name, warm_up = f"{case.algorithm} {case.label}", smallest.setdefault(case.algorithm, case)
            if any(fnmatch(name, pattern) for pattern in patterns) and not measure(case, desktop, warm_up):
                missed.append(name)
    desktop.pool.shut_down()
    if missed:
        sys.exit(f"Neither {MIN_SPEED_UP}× a peer nor within {MAX_OVER_FLOOR}× of the floor: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
