"""Ways to carry the support's values to every plot."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from .mdr import FAINTEST, Graph

CHUNK_CELLS = 4_000_000


@dataclass(frozen=True)
class Estimate:
    """Each support plot's `left_out` value is made without it; NaN if it cannot be.

    `influence` gives how much a plot's value rises for each unit that each support plot's does.
    """

    values: np.ndarray
    left_out: np.ndarray
    influence: Callable[[int], np.ndarray] | None = None


@dataclass(frozen=True)
class Terms:
    """A starting estimate for some plots, and the features (plot, feature) that may correct it."""

    base: np.ndarray
    features: np.ndarray


def corrected(plots: Terms, support: Terms, values: np.ndarray, penalties: np.ndarray, weights: np.ndarray) -> Estimate:
    """Ridge regression of the base's errors. The first penalty is that of a constant; a high one trusts the base."""
    design = np.column_stack([np.ones(len(values)), support.features])
    solver = np.linalg.solve(design.T * weights @ design + np.diag(penalties), design.T * weights)
    coefficients = solver @ (errors := values - support.base)
    free = 1 - np.einsum("sf,fs->s", design, solver)
    left_out = values - (errors - design @ coefficients) / np.where(free > 1e-6, free, np.nan)
    estimates = plots.base + coefficients[0] + plots.features @ coefficients[1:].astype(plots.features.dtype)
    return Estimate(estimates, left_out, lambda row: np.r_[1, plots.features[row]] @ solver)


def nearest(plots: np.ndarray, support: np.ndarray, values: np.ndarray, voters: int) -> Estimate:
    """Weighted k nearest neighbours among the support, in an embedding."""

    def weights(embeddings: np.ndarray) -> np.ndarray:
        return _strongest(_closeness(embeddings, support), voters)

    chunks = np.array_split(plots, 1 + len(plots) * len(support) // CHUNK_CELLS)
    left_out = _strongest(_without_self(_closeness(support, support)), voters) @ values
    estimates = np.concatenate([weights(chunk) @ values for chunk in chunks])
    return Estimate(estimates, left_out, lambda row: weights(plots[[row]])[0])


def diffused(graph: Graph, support: np.ndarray, values: np.ndarray, voters: int) -> Estimate:
    """MDR: the mean of the support plots that reach a plot most strongly, weighted by that strength."""

    def weights(scores: np.ndarray, closeness: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        # Where the graph leads to no support, diffusion says nothing, which is not the same as 0.
        unreached = scores.max(axis=1) < FAINTEST
        scores = scores.clip(0)
        scores[unreached] = closeness(unreached)
        return _strongest(scores, voters)

    scores = graph.diffuse(support)
    by_node = weights(scores, lambda rows: _closeness(graph.nodes[rows], support))
    mutual = _without_self(graph.sources(support) @ scores)
    left_out = weights(mutual, lambda rows: _without_self(_closeness(support, support))[rows]) @ values
    return Estimate((by_node @ values)[graph.node_of], left_out, lambda row: by_node[graph.node_of[row]])


def _closeness(embeddings: np.ndarray, support: np.ndarray) -> np.ndarray:
    return 1 / (cdist(embeddings, support) + 1e-6)


def _without_self(scores: np.ndarray) -> np.ndarray:
    return scores * (1 - np.eye(len(scores)))


def _strongest(scores: np.ndarray, count: int) -> np.ndarray:
    """The highest of each row, scaled to add up to 1, and 0 for the rest. A row of nothing gives NaN."""
    if count < scores.shape[1]:
        scores = scores * (scores >= np.partition(scores, -count, axis=1)[:, -count, None])
    totals = scores.sum(axis=1, keepdims=True)
    return scores / np.where(totals > 0, totals, np.nan)
