"""Which plots to label."""

import numpy as np
import torch
from scipy.spatial.distance import cdist

from .gol import RANKS, equal_groups
from .landscape import Landscape, Signals


def representative(land: Landscape, number: int, labelled: Signals | None, eligible: np.ndarray) -> list[int]:
    """Most useful first: each is the one that brings the landscape's plots nearest, on average, to a labelled plot."""
    options = np.flatnonzero(eligible)
    options = np.random.default_rng(0).permutation(options)[: max(len(land.sample) // 2, 2 * number)]
    distances = cdist(land.position(land.plots, options), land.sample_positions).astype(np.float32)
    nearest = np.full(len(land.sample), np.inf, np.float32)
    if labelled:
        nearest = cdist(land.position(labelled), land.sample_positions).min(axis=0).astype(np.float32)
    chosen: list[int] = []
    for _ in range(min(number, len(options))):
        remaining = np.minimum(distances, nearest).sum(axis=1)
        remaining[chosen] = np.inf
        chosen.append(int(remaining.argmin()))
        nearest = np.minimum(nearest, distances[chosen[-1]])
    return options[chosen].tolist()


def balanced(labels: np.ndarray, number: int, seed: int) -> list[int]:
    """The paper's k-way N-shot draw: as many from each of five equal ranges of the labels, where it has them."""
    random, known = np.random.default_rng(seed), np.flatnonzero(~np.isnan(labels))
    groups = equal_groups(torch.from_numpy(labels[known])).numpy()
    shots = [len(part) for part in np.array_split(np.arange(number), RANKS)]
    return [int(row) for group, count in enumerate(shots) for row in random.permutation(known[groups == group])[:count]]
