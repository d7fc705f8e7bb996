"""Typed jobs, with their defaults and validation.

QGIS's process imports this module, so it uses the standard library alone.
"""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from .errors import InputError, OutputError

Results = dict[str, Any]

MIN_HEIGHT = 2.0
DEVICES = ("auto", "cpu", "cuda")
PRECISIONS = ("auto", "full", "half")
BUNDLED_MODELS = ("fast",)
STARTING_POINTS = (*BUNDLED_MODELS, "imagenet", "scratch")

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
}


@dataclass(frozen=True)
class Raster:
    """Anything GDAL opens. `crs` (WKT or an authority code) wins over the file's own."""

    path: str
    crs: str | None = None
    name: str | None = None

    @property
    def label(self) -> str:
        return self.name or Path(self.path.partition("?")[0]).name  # an address may end in a key

    def __str__(self) -> str:
        return f"“{self.label}”"


@dataclass(frozen=True)
class Area:
    """A rectangle, in the imagery's CRS unless it names another."""

    west: float
    south: float
    east: float
    north: float
    crs: str | None = None

    def __post_init__(self) -> None:
        if not (0 < self.east - self.west < math.inf and 0 < self.north - self.south < math.inf):
            raise InputError("The area is empty. Give a rectangle with some width and height.")


@dataclass(frozen=True)
class Job:
    """Work for the engine. `runner` names the engine module whose `run` does it."""

    runner: ClassVar[str]

    def __post_init__(self) -> None:
        for name, (low, high) in LIMITS.items():
            value = getattr(self, name, None)
            if value is not None and not low <= value <= high:
                raise InputError(f"{name.upper()} is {value}, but must be from {low} to {high}.")


@dataclass(frozen=True)
class PredictJob(Job):
    """Map canopy cover and height from an aerial photo."""

    runner = "predict"

    image: Raster
    cover: str | None = None
    height: str | None = None
    probability: str | None = None
    model: str = "fast"
    model_file: str | None = None
    area: Area | None = None
    bands: tuple[int, ...] = ()
    threshold: float | None = None
    device: str = "auto"
    precision: str = "auto"
    window_size: int = 1024

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_choice("MODEL", self.model, BUNDLED_MODELS)
        _check_choice("DEVICE", self.device, DEVICES)
        _check_choice("PRECISION", self.precision, PRECISIONS)
        _check_bands(self.bands)
        if not self.outputs:
            raise InputError("No output was asked for. Choose COVER, HEIGHT or PROBABILITY.")
        for path in self.outputs.values():
            _check_suffix(path, ".tif", ".tiff")
        check_distinct(self.outputs.values(), [self.image.path, self.model_file])

    @property
    def outputs(self) -> dict[str, str]:
        paths = {"cover": self.cover, "height": self.height, "probability": self.probability}
        return {name: path for name, path in paths.items() if path}


@dataclass(frozen=True)
class TrainJob(Job):
    """Train a model on images and the canopy rasters that overlap them."""

    runner = "training.train"

    images: tuple[Raster, ...]
    labels: tuple[Raster, ...]
    output: str
    report: str | None = None
    model: str = "fast"
    model_file: str | None = None
    bands: tuple[int, ...] = ()
    resolution: float | None = None
    min_height: float = MIN_HEIGHT
    epochs: int = 30
    steps_per_epoch: int = 50
    batch_size: int = 14
    patience: int = 8
    learning_rate: float | None = None
    height_weight: float = 0.04
    validation_share: float = 0.2
    seed: int = 0
    device: str = "auto"
    credits: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_choice("MODEL", self.model, STARTING_POINTS)
        _check_choice("DEVICE", self.device, DEVICES)
        _check_bands(self.bands)
        if not self.images or not self.labels:
            raise InputError("Training needs at least one image and one canopy raster.")
        _check_suffix(self.output, ".safetensors")
        inputs = [raster.path for raster in (*self.images, *self.labels)]
        check_distinct([self.output, self.report], [*inputs, self.model_file])


@dataclass(frozen=True)
class EvaluateJob(Job):
    """Score a canopy raster against a reference."""

    runner = "assessment.evaluate"

    predicted: Raster
    labels: Raster
    report: str | None = None
    min_height: float = MIN_HEIGHT

    def __post_init__(self) -> None:
        super().__post_init__()
        check_distinct([self.report], [self.predicted.path, self.labels.path])


JOBS: dict[str, type[Job]] = {"predict": PredictJob, "train": TrainJob, "evaluate": EvaluateJob}


def check_distinct(outputs: Iterable[str | None], inputs: Iterable[str | None]) -> None:
    """Refuse an output that would overwrite an input or another output."""

    def identity(path: str) -> str:
        return os.path.normcase(os.path.realpath(path))

    taken = {identity(path): "an input" for path in inputs if path}
    for path in filter(None, outputs):
        if clash := taken.get(identity(path)):
            raise OutputError(f"The output {path} is also {clash}. Choose another file name.")
        taken[identity(path)] = "another output"


def _check_choice(name: str, value: str, choices: tuple[str, ...]) -> None:
    if value not in choices:
        raise InputError(f"{name} is “{value}”, but must be one of: {', '.join(choices)}.")


def _check_bands(bands: tuple[int, ...]) -> None:
    if bands and (len(set(bands)) != 3 or len(bands) != 3):
        raise InputError("BANDS must name three different bands: red, green and blue, in that order.")


def _check_suffix(path: str, *suffixes: str) -> None:
    if Path(path).suffix.lower() not in suffixes:
        raise OutputError(f"The output {path} has the wrong file type. End its name in {suffixes[0]}.")
