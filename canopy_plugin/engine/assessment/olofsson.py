"""Stratified estimates of area and accuracy, after Olofsson et al. (2014). The strata are the map's classes."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

Z = 1.96


class Figure(NamedTuple):
    """An estimate, and half the width of its 95% interval."""

    value: np.ndarray
    margin: np.ndarray


@dataclass(frozen=True)
class Assessment:
    """Shares of the whole area, and accuracies from 0 to 1, by class. NaN is undefined."""

    shares: Figure
    users: Figure
    producers: Figure
    overall: Figure


def assess(mapped: np.ndarray, counts: np.ndarray) -> Assessment:
    """From each class's mapped area, and the points (mapped class, true class). Every mapped class needs two."""
    weights, points = (mapped / mapped.sum())[:, None], counts.sum(axis=1, keepdims=True)
    within = counts / points.clip(1)
    noise = within * (1 - within) / (points - 1).clip(1)  # the variance of each of those
    cells, variances = weights * within, weights**2 * noise
    shares, right, own = cells.sum(axis=0), cells.diagonal(), variances.diagonal()
    found = np.where(shares > 0, shares, np.nan)
    producers = right / found
    producers_variance = ((1 - producers) ** 2 * own + producers**2 * (variances.sum(axis=0) - own)) / found**2
    users = np.where(mapped > 0, within.diagonal(), np.nan)
    return Assessment(
        _figure(shares, variances.sum(axis=0)),
        _figure(users, noise.diagonal() + 0 * users),
        _figure(producers, producers_variance),
        _figure(right.sum(), own.sum()),
    )


def sample_sizes(mapped: np.ndarray, margin: float, accuracy: float, least: int) -> np.ndarray:
    """Points for each class: in proportion to its area, enough for a margin if the map has the expected accuracy."""
    total = accuracy * (1 - accuracy) * (Z / margin) ** 2
    return np.where(mapped > 0, np.maximum(np.ceil(total * mapped / mapped.sum()), least), 0).astype(int)


def _figure(value: np.ndarray, variance: np.ndarray) -> Figure:
    return Figure(value, Z * np.sqrt(variance.clip(0)))
