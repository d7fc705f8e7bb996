"""The defaults, limits and checks that jobs share."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from ..errors import InputError, OutputError

Results = dict[str, Any]

MIN_HEIGHT = 2.0
GEOTIFF = (".tif", ".tiff")
DEVICES = ("auto", "cpu", "cuda")
PRECISIONS = ("auto", "full", "half")
BUNDLED_MODELS = ("fast", "accurate")
STARTING_POINTS = (*BUNDLED_MODELS, "imagenet", "scratch")
UNITS = ("auto", "metres", "feet")
OUTPUT_FIELDS = (
    *("output", "cover", "height", "probability", "uncertainty", "dtm", "dsm"),
    *("tops", "crowns", "by_zone", "report"),
)

LIMITS: dict[str, tuple[float, float]] = {
    "window_size": (64, 2048),
    "threshold": (0.01, 0.99),
    "min_height": (0.1, 50),
    "resolution": (0.1, 5),
    "epochs": (1, 10_000),
    "steps_per_epoch": (1, 100_000),
    "batch_size": (2, 256),
    "patience": (1, 10_000),
    "learning_rate": (1e-6, 0.1),
    "height_weight": (0, 10),
    "validation_share": (0.05, 0.5),
    "seed": (0, 2**31 - 1),
    "ndvi_threshold": (-1, 1),
    "nir_band": (0, 1000),
    "max_shift": (0, 20),
    "building_buffer": (0, 10),
    "window_base": (1, 20),
    "window_slope": (0, 0.5),
    "smoothing": (0, 3),
    "plot_size": (5, 10_000),
    "neighbours": (1, 100),
    "voters": (1, 1000),
    "knowledge": (-1e12, 1e12),
    "number": (1, 1000),
    "steps": (1, 100_000),
    "target_pct": (0, 100),
    "tolerance": (0, 20),
    "min_patch": (0, 5000),
    "margin": (0.1, 20),
    "accuracy": (50, 99),
    "min_per_class": (2, 10_000),
    "strength": (0, 1),
    "max_entropy_loss": (0, 8),
    "max_draws": (1, 200),
    "tile_size": (32, 1_000_000),
    "wavelength": (4, 10_000_000),
}


@dataclass(frozen=True)
class Job:
    """Work for the engine. `runner` names the engine module whose `run` does it."""

    runner: ClassVar[str]

    @property
    def outputs(self) -> dict[str, str]:
        """The files that are asked for, by field."""
        return {name: path for name in OUTPUT_FIELDS if (path := getattr(self, name, None))}

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name, None)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name.upper()} is {value}, but must be from {low} to {high}.")
        if report := getattr(self, "report", None):
            check_suffix(report, ".html", ".htm")  # which no input has, so none is overwritten


def check_distinct(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse an output that would overwrite an input or another output."""

    def identity(path: str) -> str:
        return os.path.normcase(os.path.realpath(path))

    taken = {identity(path): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        if clash := taken.get(identity(path)):
            raise OutputError(f"The output {path} is also {clash}. Choose another file name.")
        taken[identity(path)] = "another output"


def check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is “{value}”, but must be one of: {', '.join(choices)}.")


def check_bands(bands: tuple[int, ...]) -> None:
    if bands and (len(set(bands)) != 3 or len(bands) != 3):
        raise InputError("BANDS must name three different bands: red, green and blue, in that order.")


def check_suffix(path: str, *suffixes: str) -> None:
    if not path:
        raise OutputError(f"No output was given. Choose a file whose name ends in {suffixes[0]}.")
    if Path(path).suffix.lower() not in suffixes:
        raise OutputError(f"The output {path} has the wrong file type. End its name in {suffixes[0]}.")
