"""Geometric order learning (Lee et al.): an embedding in which direction and distance follow the label."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

RANKS = 5
MARGIN = 0.25
ORDER_SHARPNESS = 20


class Losses(NamedTuple):
    order: Tensor
    metric: Tensor
    centre: Tensor


WEIGHTS = (1.0, 66.0, 33.0)


def losses(embeddings: Tensor, ranks: Tensor, references: Tensor) -> Losses:
    """Means over all ordered pairs (a, b) of a batch. Embeddings and reference points have unit length."""
    distances = (embeddings[:, None] - references).norm(dim=2)  # (plot, reference)
    centre = 2 * distances.gather(1, ranks[:, None]).mean()
    return Losses(_order(embeddings, ranks, references), _metric(distances, ranks), centre)


def _order(embeddings: Tensor, ranks: Tensor, references: Tensor) -> Tensor:
    """The way from a to b should be that towards b's reference point, not that to the one behind a's."""
    a, b = (ranks[:, None] != ranks).nonzero(as_tuple=True)
    if not len(a):
        return embeddings.new_zeros(())
    own, other = torch.meshgrid(*[torch.arange(len(references))] * 2, indexing="ij")
    directions = functional.normalize(references - references[:, None], dim=2)  # (from, to)
    step = (other - own).sign()
    # The first and last ranks have no point behind them, so their backward way is the reverse of a step forward.
    at_end = (own - step < 0) | (own - step >= len(references))
    backward = directions[own, torch.where(at_end, own + step, own - step)] * torch.where(at_end, -1, 1)[..., None]
    ways = functional.normalize(embeddings[b] - embeddings[a], dim=1)
    advantage = torch.sum(ways * (directions - backward)[ranks[a], ranks[b]], dim=1)
    return functional.softplus(-ORDER_SHARPNESS * advantage).mean()


def _metric(distances: Tensor, ranks: Tensor) -> Tensor:
    """Points at or below the lower rank should be nearer to its plot, those at or above the higher to the other."""
    a, b, point = ranks[:, None, None], ranks[None, :, None], torch.arange(distances.shape[1])
    gaps = distances[:, None] - distances  # (a, b, reference)
    # The paper prints absolute values here, which would reward the wrong order as much as the right one.
    signed = gaps * (b - a).sign() * ((point <= torch.minimum(a, b)).float() - (point >= torch.maximum(a, b)).float())
    outside = (point <= torch.minimum(a, b)) | (point >= torch.maximum(a, b))
    terms = torch.where(a == b, (gaps.abs() - MARGIN).relu(), (signed + MARGIN).relu() * outside)
    return terms.sum() / max(len(ranks) * (len(ranks) - 1), 1)


def equal_groups(values: Tensor) -> Tensor:
    """Each value's group, of equally wide ones between the 1st and 99th percentiles."""
    low, high = values.quantile(values.new_tensor([0.01, 0.99])).tolist()
    return torch.bucketize(values, torch.linspace(low, high, RANKS + 1, dtype=values.dtype)[1:-1], right=True)
