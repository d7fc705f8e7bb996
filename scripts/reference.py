"""Write docs/reference.md from the provider's own definitions."""

import re
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import groupby
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsApplication, QgsProcessingAlgorithm, QgsProcessingParameterDefinition

PAGE = Path(__file__).parents[1] / "docs" / "reference.md"


def reference(algorithms: Iterable[QgsProcessingAlgorithm]) -> str:
    lines = ["# Algorithm reference", "", "Made by `make docs` from the dialogs. † marks an advanced parameter."]
    for group, members in groupby(algorithms, lambda algorithm: algorithm.group()):
        lines += ["", f"## {group}"]
        for algorithm in members:
            lines += _algorithm(algorithm)
    return "\n".join(lines) + "\n"


def _algorithm(algorithm: QgsProcessingAlgorithm) -> Iterator[str]:
    help = re.sub("</?i>", "*", re.sub("</?b>", "**", algorithm.shortHelpString())).replace("\n", "\n\n")
    yield from ("", f"### {algorithm.displayName()}: `canopy:{algorithm.name()}`", "", help, "")
    yield from ("| Parameter | Meaning | Takes | Default |", "|---|---|---|---|")
    yield from map(_parameter, algorithm.parameterDefinitions())
    outputs = (output for output in algorithm.outputDefinitions() if not algorithm.parameterDefinition(output.name()))
    if named := "; ".join(f"`{output.name()}`: {output.description()}" for output in outputs):
        yield from ("", f"Also returns {named}.")


def _parameter(parameter: QgsProcessingParameterDefinition) -> str:
    flags, kind, default = Qgis.ProcessingParameterFlag, parameter.type(), parameter.defaultValue()
    if kind == "enum":
        takes = ", ".join(f"`{option}`" for option in parameter.options())
    elif kind == "number":
        takes = f"{parameter.minimum():,.10g} to {parameter.maximum():,.10g}"
    else:
        takes = (
            "output" if parameter.isDestination() else {"source": "features", "multilayer": "layers"}.get(kind, kind)
        )
    if default in (None, ""):
        default = "" if parameter.flags() & flags.Optional else "required"
    name = f"`{parameter.name()}`" + " †" * bool(parameter.flags() & flags.Advanced)
    meaning = ". ".join(filter(None, (parameter.description(), parameter.help())))
    return f"| {name} | {meaning} | {takes} | {f'{default:g}' if isinstance(default, float) else default} |"


def current(provider: Any) -> str:
    """`provider` is the plugin's module of that name."""
    return reference(kind().create() for kind in provider.ALGORITHMS)


if __name__ == "__main__":
    application = QgsApplication([], False)
    PAGE.write_text(current(import_module("canopy.processing_provider.provider")), encoding="utf-8")
