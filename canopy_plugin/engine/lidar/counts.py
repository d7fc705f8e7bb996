"""Correcting detected tree counts with a line fitted to plots whose trees were counted."""

import re
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..jobs import Polygons
from ..vector import Features

MIN_COUNTED_PLOTS = 3
FOLDS = 3


class Correction(NamedTuple):
    """count = slope × detected + per_hectare × area, which on equal plots is a plain line."""

    slope: float
    per_hectare: float

    @classmethod
    def fit(cls, detected: np.ndarray, hectares: np.ndarray, counted: np.ndarray) -> "Correction":
        return cls(*map(float, np.linalg.lstsq(np.column_stack([detected, hectares]), counted)[0]))

    def __call__(self, detected: np.ndarray, hectares: np.ndarray) -> np.ndarray:
        return np.maximum(self.slope * detected + self.per_hectare * hectares, 0)


def fit_correction(detected: np.ndarray, hectares: np.ndarray, counted: np.ndarray) -> tuple[Correction, float, float]:
    """The correction, and the mean absolute error before it and after it, cross-validated."""
    if len(counted) < MIN_COUNTED_PLOTS or np.linalg.matrix_rank(np.column_stack([detected, hectares]), rtol=1e-3) < 2:
        raise InputError(
            f"The correction needs {MIN_COUNTED_PLOTS} or more counted plots that lie wholly on the raster and differ "
            f"in tree density; there are {len(counted)} on it. Count more plots, or leave COUNT_FIELD empty."
        )
    held_out = np.empty(len(counted))
    for fold in range(FOLDS):
        test = np.arange(len(counted)) % FOLDS == fold
        held_out[test] = Correction.fit(detected[~test], hectares[~test], counted[~test])(
            detected[test], hectares[test]
        )
    before, after = (float(np.mean(abs(estimate - counted))) for estimate in (detected, held_out))
    return Correction.fit(detected, hectares, counted), before, after


def known_counts(features: Features, source: Polygons, field: str) -> np.ndarray:
    """The field's numbers, with NaN for plots that were not counted."""
    assert features.values is not None
    counts = np.full(len(features.ids), np.nan)
    for index, value in enumerate(features.values):
        text = "" if value is None or value != value else str(value).strip()
        # 1,200 and 1.200 are refused when typed: each could be a thousand times the other reading.
        ambiguous = isinstance(value, str) and re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text)
        if re.fullmatch(r"\d+([.,]\d*)?", text) and not ambiguous:
            counts[index] = float(text.replace(",", "."))
        elif text:
            raise InputError(
                f"Feature {features.ids[index]} of {source} has “{text}” in {field}, which is not plainly a count. "
                "Type a number without separators, or leave it empty."
            )
    return counts
