"""METHOD auto: a blend of estimates, each weighted by how well it predicts support that it did not see."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import softmax

from .estimators import Estimate, Terms, corrected, diffused, nearest
from .landscape import Landscape, Signals, Support
from .methods import SHIFT_PENALTY, SLOPE_PENALTY, line_terms

# How many plots' worth of trust the unadapted estimate gets, against a correction of each kind.
ESTIMATE_PENALTY, COMPONENT_PENALTY = 10.0, 25.0
EVEN_SHARE = 0.3  # of the support's weight is spread evenly, so that no one plot decides
DECISIVENESS = 0.3
NEIGHBOUR_ODDS = 0.2  # before any evidence, against a calibrated estimate


@dataclass(frozen=True)
class Candidate:
    name: str
    estimate: Estimate
    odds: float = 1.0


def representation(land: Landscape, support: Support) -> np.ndarray:
    """A weight for each support plot, averaging 1: how much of the landscape is most like it.

    People pick extremes, and real landscapes are skewed, so unweighted errors would favour the wrong method.
    """
    squares = cdist(land.sample_positions, land.position(support.signals), "sqeuclidean")
    shares = softmax(-squares / 2, axis=1).mean(axis=0)
    return EVEN_SHARE + (1 - EVEN_SHARE) * shares * len(shares)


def effective_size(weights: np.ndarray) -> float:
    """How many equally weighted plots would say as much."""
    return float(weights.sum() ** 2 / np.sum(weights**2))


def candidates(land: Landscape, support: Support, weights: np.ndarray, neighbours: int, voters: int) -> list[Candidate]:
    plots, known, values, found = land.plots, support.signals, support.values, []
    priors = land.prior(plots), land.prior(known)
    if priors[0] is not None and priors[1] is not None:
        found.append(Candidate("unadapted", Estimate(priors[0], priors[1])))
    for name, own, theirs in (
        ("dense model", plots.dense, known.dense),
        ("regressor", plots.regressed, known.regressed),
    ):
        if own is not None and theirs is not None:
            penalties = np.array([SHIFT_PENALTY, SLOPE_PENALTY])
            if name == "dense model" and land.target.name == "count":
                penalties /= 10  # see Landscape.prior
            estimate = corrected(line_terms(own, own), line_terms(theirs, own), values, penalties, weights)
            found.append(Candidate(f"{name}, calibrated", estimate))

    def terms(signals: Signals, prior: np.ndarray | None) -> Terms:
        features = np.hstack([signals.estimates, signals.components])
        return Terms(np.zeros(len(features)) if prior is None else prior, features)

    counts = 1, plots.estimates.shape[1], plots.components.shape[1]
    penalties = np.repeat([SHIFT_PENALTY, ESTIMATE_PENALTY, COMPONENT_PENALTY], counts)
    if priors[0] is None:  # with nothing to trust, the support must say more
        penalties = np.r_[1e-9, penalties[1:] / 4]
    found.append(
        Candidate(
            "all features", corrected(terms(plots, priors[0]), terms(known, priors[1]), values, penalties, weights)
        )
    )
    kind = "" if plots.ordered is None else "gol+"
    found.append(Candidate(f"{kind}knn", nearest(plots.embedding, known.embedding, values, neighbours), NEIGHBOUR_ODDS))
    found.append(
        Candidate(f"{kind}mdr", diffused(land.graph(neighbours), known.embedding, values, voters), NEIGHBOUR_ODDS)
    )
    return found


def blend(
    land: Landscape, support: Support, weights: np.ndarray, options: list[Candidate]
) -> tuple[Estimate, np.ndarray]:
    """The blend, and each candidate's share in it."""
    left_out = land.target.clip(np.column_stack([option.estimate.left_out for option in options]))
    squares = weights[:, None] * (left_out - support.values[:, None]) ** 2
    effective = effective_size(weights)
    log_odds = np.log([option.odds for option in options])

    def shares_given(errors: np.ndarray) -> np.ndarray:
        if len(weights) < 3 or np.isnan(errors).any():  # too few to judge by
            return np.broadcast_to(softmax(log_odds), errors.shape)
        floor = 1e-6 * errors.max() + 1e-12
        return softmax(log_odds - DECISIVENESS * effective * np.log(errors + floor), axis=-1)

    shares = shares_given(squares.sum(axis=0))
    # A plot's own error must not choose the blend that is tested on it.
    honest = np.sum(shares_given((squares.sum(axis=0) - squares).clip(0)) * left_out, axis=1)
    values = sum(
        share * land.target.clip(option.estimate.values) for share, option in zip(shares, options, strict=True)
    )

    def influence(row: int) -> np.ndarray:
        parts = ((share, option.estimate.influence) for share, option in zip(shares, options, strict=True))
        return np.sum([share * part(row) for share, part in parts if part], axis=0)

    return Estimate(np.asarray(values), honest, influence), shares
