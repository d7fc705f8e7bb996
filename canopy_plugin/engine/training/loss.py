"""The training objective."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

Loss = Callable[[Tensor, Tensor, Tensor, float], Tensor]


def canopy_loss(output: Tensor, cover: Tensor, height: Tensor, height_weight: float) -> Tensor:
    """Binary cross-entropy of cover plus weighted height error, per known pixel. NaN labels are ignored.

    Height counts only under canopy, so the network learns how tall a tree is, not a blend of that and 0.
    """
    known = ~cover.isnan()
    cover = cover.nan_to_num()
    entropy = functional.binary_cross_entropy_with_logits(output[:, 0], cover, reduction="none")
    error = functional.smooth_l1_loss(output[:, 1], height.nan_to_num(), reduction="none")
    per_pixel = entropy + height_weight * error * cover * ~height.isnan()
    return torch.sum(per_pixel * known) / known.sum().clamp(min=1)
