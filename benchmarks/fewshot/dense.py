"""MDR with dense matrices, straight from the paper's equations: the reference for speed and for correctness."""

import numpy as np

ALPHA, GAMMA = 0.99, 3


def dense_mdr(
    embeddings: np.ndarray, support: np.ndarray, values: np.ndarray, neighbours: int, voters: int
) -> np.ndarray:
    """`support` holds the rows that are labelled."""
    similarity = embeddings @ embeddings.T
    np.fill_diagonal(similarity, -np.inf)
    weakest = np.partition(similarity, -neighbours, axis=0)[-neighbours]
    affinity = np.where(similarity >= weakest, similarity.clip(0), 0) ** GAMMA
    affinity = affinity + affinity.T
    scale = affinity.sum(axis=1) ** -0.5
    scores = np.linalg.inv(np.eye(len(embeddings)) - ALPHA * scale[:, None] * affinity * scale)[:, support]
    strongest = np.argsort(scores, axis=1)[:, -voters:]
    weights = np.take_along_axis(scores, strongest, axis=1)
    return np.sum(weights * values[strongest], axis=1) / weights.sum(axis=1)
