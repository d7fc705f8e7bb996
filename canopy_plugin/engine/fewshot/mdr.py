"""Manifold diffusion for regression: support spreads along a sparse graph of nearest neighbours."""

import math

import numpy as np
from scipy import sparse
from scipy.spatial import KDTree

ALPHA, GAMMA = 0.99, 3
MAX_NODES = 20_000
TOLERANCE = 1e-9
FAINTEST = 1e-7  # a score below this is lost in the solver's tolerance


class Graph:
    """Over unit embeddings. Of more than MAX_NODES plots, a sample are nodes, and each plot takes its nearest."""

    def __init__(self, embeddings: np.ndarray, neighbours: int) -> None:
        many = len(embeddings) > MAX_NODES
        rows = np.random.default_rng(0).choice(len(embeddings), MAX_NODES, False) if many else slice(None)
        self.nodes, self._neighbours = embeddings[rows].astype(np.float64), neighbours
        # The index splits along its axes, so it is far faster along those in which the plots differ most.
        self._axes = np.linalg.eigh(self.nodes.T @ self.nodes)[1]
        self._index = KDTree(self.nodes @ self._axes, leafsize=32, balanced_tree=False)
        self.node_of = self._nearest(embeddings, 1)[:, 0] if many else np.arange(len(embeddings))
        self._system = sparse.eye_array(len(self.nodes), format="csr") - ALPHA * self._normalised_affinities()
        self._solved: dict[bytes, np.ndarray] = {}

    def sources(self, embeddings: np.ndarray) -> sparse.csr_array:
        """(support, node): the node itself for support that is one, or else its neighbours by affinity."""
        nearest = self._nearest(embeddings, self._neighbours)
        weights = self._affinities(embeddings, nearest) + 1e-12
        is_node = np.linalg.norm(self.nodes[nearest[:, 0]] - embeddings, axis=1) < 1e-5
        weights[is_node, 1:] = 0
        return _matrix(weights / weights.sum(axis=1, keepdims=True), nearest, len(self.nodes))

    def diffuse(self, embeddings: np.ndarray) -> np.ndarray:
        """Scores (node, support). Each support plot is solved once, so a new pick costs one column."""
        keys = [row.round(5).tobytes() for row in embeddings]
        if new := [number for number, key in enumerate(keys) if key not in self._solved]:
            columns = _solve(self._system, self.sources(embeddings[new]).T.toarray(order="C"))
            self._solved |= {
                keys[number]: column for number, column in zip(new, columns.T.astype(np.float32), strict=True)
            }
        self._solved = {key: self._solved[key] for key in keys}
        return np.stack([self._solved[key] for key in keys], axis=1)

    def _normalised_affinities(self) -> sparse.csr_array:
        count = len(self.nodes)
        nearest = self._nearest(self.nodes, self._neighbours + 1)
        others = nearest != np.arange(count)[:, None]
        others[others.all(axis=1), -1] = False  # among identical plots, a node may not find itself
        affinities = _matrix(self._affinities(self.nodes, nearest) * others, nearest, count)
        affinities = affinities + affinities.T
        scale = sparse.diags_array(np.maximum(affinities.sum(axis=1), 1e-12) ** -0.5)
        return sparse.csr_array(scale @ affinities @ scale)

    def _nearest(self, embeddings: np.ndarray, count: int) -> np.ndarray:
        return self._index.query(embeddings @ self._axes, range(1, min(count, len(self.nodes)) + 1), workers=-1)[1]

    def _affinities(self, embeddings: np.ndarray, nearest: np.ndarray) -> np.ndarray:
        return np.einsum("pd,pkd->pk", embeddings, self.nodes[nearest]).clip(0) ** GAMMA


def _matrix(weights: np.ndarray, columns: np.ndarray, width: int) -> sparse.csr_array:
    starts = np.arange(len(weights) + 1) * weights.shape[1]
    return sparse.csr_array((weights.ravel(), columns.ravel(), starts), (len(weights), width))


def _solve(system: sparse.csr_array, sources: np.ndarray) -> np.ndarray:
    """Conjugate gradients, for all columns at once: scipy's takes one at a time, at several times the cost."""
    solution, residual, direction = np.zeros_like(sources), sources.copy(), sources.copy()
    squares = np.einsum("ns,ns->s", residual, residual)
    while math.sqrt(squares.max()) > TOLERANCE:
        pushed = system @ direction
        step = squares / np.maximum(np.einsum("ns,ns->s", direction, pushed), 1e-300)
        solution += step * direction
        residual -= step * pushed
        squares, before = np.einsum("ns,ns->s", residual, residual), squares
        direction *= squares / np.maximum(before, 1e-300)
        direction += residual
    return solution
