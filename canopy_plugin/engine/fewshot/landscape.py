"""All the plots of an image, as the methods see them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .encoders import dense_estimates
from .headfile import FewShotModel
from .heads import CHUNK, Head, Regressor, unit
from .mdr import Graph
from .targets import Target

COMPONENTS = 12
SAMPLE = 1500
POSITION_WEIGHT, ESTIMATE_WEIGHT, LOOKS_WEIGHT = 6, 0.3, 0.15


@dataclass(frozen=True)
class Signals:
    """What is known of some plots before any label. Those that the model lacks are None."""

    descriptors: np.ndarray
    dense: np.ndarray | None  # the dense model's estimate of the target
    regressed: np.ndarray | None
    plain: np.ndarray | None  # the regressor's embedding
    ordered: np.ndarray | None  # GOL's
    robust: np.ndarray | None  # RIME's
    estimates: np.ndarray  # of every target that the model knows, as standard scores
    components: np.ndarray  # the main ways in which this image's plots differ, as standard scores

    @property
    def embedding(self) -> np.ndarray:
        return next(found for found in (self.ordered, self.plain, self.robust) if found is not None)


@dataclass(frozen=True)
class Support:
    """Values are densities for a target that scales with area."""

    signals: Signals
    values: np.ndarray


class Landscape:
    def __init__(self, descriptors: np.ndarray, model: FewShotModel, target: Target) -> None:
        self.model, self.target = model, target
        self.sample = np.sort(np.random.default_rng(0).choice(len(descriptors), min(len(descriptors), SAMPLE), False))
        self._graphs: dict[int, Graph] = {}
        # Scales come from a sample of the plots, so that support is measured on the same ones.
        sampled = descriptors[self.sample].astype(np.float32)
        self._descriptor_scale = _Standard(sampled)
        axes = np.linalg.svd(self._descriptor_scale(sampled), full_matrices=False)[2]
        self._axes = axes[:COMPONENTS].T
        self._component_scale = _Standard(self._descriptor_scale(sampled) @ self._axes)
        self._estimate_scale = _Standard(self._estimates(sampled)[0])
        self.plots = self.signals(descriptors)

    def __len__(self) -> int:
        return len(self.plots.descriptors)

    def head(self, kind: str) -> Head | None:
        return self.model.heads.get(self.target.name, {}).get(kind)

    def signals(self, descriptors: np.ndarray) -> Signals:
        estimates, dense, regressed, plain = self._estimates(descriptors)
        # A variable that the model never learned is ordered by everything that it did.
        own = self.model.heads.get(self.target.name)
        ordered, robust = (
            [
                heads[kind].outputs(descriptors)
                for heads in ([own] if own else self.model.heads.values())
                if kind in heads
            ]
            for kind in ("gol", "rime")
        )
        chunks = np.split(descriptors, range(CHUNK, len(descriptors), CHUNK))
        components = np.vstack([self._descriptor_scale(chunk) @ self._axes for chunk in chunks])
        return Signals(
            descriptors,
            dense,
            regressed,
            plain,
            unit(np.hstack([unit(outputs) for outputs in ordered])) if ordered else None,
            np.hstack(robust) if robust else None,
            self._estimate_scale(estimates),
            self._component_scale(components),
        )

    def prior(self, signals: Signals) -> np.ndarray | None:
        """The best estimate with no support at all."""
        # Tops on a predicted surface follow the count, but are too few or too many to be one.
        usable = [signals.regressed] if self.target.name == "count" else [signals.regressed, signals.dense]
        known = [each for each in usable if each is not None]
        return np.mean(known, axis=0) if known else None

    def graph(self, neighbours: int) -> Graph:
        if neighbours not in self._graphs:
            self._graphs = {neighbours: Graph(self.plots.embedding, neighbours)}
        return self._graphs[neighbours]

    def position(self, signals: Signals, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Where plots stand in the landscape: mainly the share of it that has a lower estimate, then their looks."""
        share = np.interp(self._order(signals)[rows], *self._quantiles)
        return np.column_stack(
            [
                POSITION_WEIGHT * share,
                signals.estimates[rows] * ESTIMATE_WEIGHT,
                signals.components[rows, :4] * LOOKS_WEIGHT,
            ]
        )

    @cached_property
    def sample_positions(self) -> np.ndarray:
        return self.position(self.plots, self.sample)

    @cached_property
    def _quantiles(self) -> tuple[np.ndarray, np.ndarray]:
        values = np.sort(self._order(self.plots)[self.sample])
        ranks = (values.searchsorted(values) + values.searchsorted(values, "right") + 1) / 2  # ties share theirs
        return values, ranks / len(values)

    def _order(self, signals: Signals) -> np.ndarray:
        prior = self.prior(signals)
        return prior if prior is not None else np.hstack([signals.estimates, signals.components[:, :1]]).mean(axis=1)

    def _estimates(
        self, descriptors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray | None, np.ndarray | None]:
        dense = dense_estimates(descriptors) if self.model.info.encoder in ("fast", "own") else {}
        regressed, plain = {}, {}
        for name, heads in self.model.heads.items():
            if isinstance(head := heads.get("regression"), Regressor):
                outputs = head.outputs(descriptors)
                regressed[name], plain[name] = Target.named(name).clip(head.values(outputs)), unit(outputs)
        name, columns = self.target.name, [*dense.values(), *regressed.values()]
        embedding = plain.get(name, unit(np.hstack(list(plain.values()))) if plain else None)
        table = np.column_stack(columns) if columns else np.empty((len(descriptors), 0), np.float32)
        return table, dense.get(name), regressed.get(name), embedding


class _Standard:
    def __init__(self, table: np.ndarray) -> None:
        self._mean, spread = table.mean(axis=0), table.std(axis=0)
        self._spread = spread + 0.01 * abs(self._mean) + 1e-3  # so that what is constant stays near 0

    def __call__(self, table: np.ndarray) -> np.ndarray:
        return (table - self._mean) / self._spread
