"""A UNet like the paper's: trained from scratch, with instance normalisation and a decoder for each task."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from canopy_plugin.engine.models.base import HEIGHT_UNIT, Network

WIDTHS = (16, 32, 64, 128, 256)  # a quarter of the textbook's, for the sake of a CPU
COVER_WEIGHT, HEIGHT_WEIGHT = 0.5, 0.6


class PaperUNet(Network):
    stride = 32
    halo = 0  # a blank margin would enter its normalisation

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(_block(*widths) for widths in pairwise((3, *WIDTHS)))
        self.decoders = nn.ModuleList(_Decoder() for _ in ("cover", "height"))

    def forward(self, image: Tensor) -> Tensor:
        skips = [self.down[0](image)]
        for block in self.down[1:]:
            skips.append(block(functional.max_pool2d(skips[-1], 2)))
        logit, height = (decoder(skips).float() for decoder in self.decoders)
        return torch.cat([logit, height * HEIGHT_UNIT], dim=1)

    def freeze(self, std: Tensor, dtype: torch.dtype) -> None:
        self.get_parameter("down.0.0.weight").data /= std[:, None, None]
        self.to(dtype)


class _Decoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        steps = list(pairwise(reversed(WIDTHS)))
        self.up = nn.ModuleList(nn.ConvTranspose2d(wide, narrow, 2, 2) for wide, narrow in steps)
        self.blocks = nn.ModuleList(_block(wide, narrow) for wide, narrow in steps)
        self.head = nn.Conv2d(WIDTHS[0], 1, 1)

    def forward(self, skips: list[Tensor]) -> Tensor:
        features = skips[-1]
        for up, block, skip in zip(self.up, self.blocks, reversed(skips[:-1]), strict=True):
            features = block(torch.cat([up(features), skip], dim=1))
        return self.head(features)


class _InstanceNorm(nn.BatchNorm2d):
    """Batches of one, since torch's own instance norm is several times slower on a CPU."""

    def __init__(self, channels: int) -> None:
        super().__init__(channels, track_running_stats=False)

    def forward(self, features: Tensor) -> Tensor:
        return torch.cat([super(_InstanceNorm, self).forward(one) for one in features.split(1)])


def _block(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in (inputs, outputs):
        layers += nn.Conv2d(width, outputs, 3, padding=1, bias=False), _InstanceNorm(outputs), nn.ReLU(True)
    return nn.Sequential(*layers)


def paper_loss(output: Tensor, cover: Tensor, height: Tensor, _: float) -> Tensor:
    """Cross-entropy plus squared height error, in which open ground counts as height 0."""
    known = ~cover.isnan()
    entropy = functional.binary_cross_entropy_with_logits(output[:, 0][known], cover[known], reduction="sum")
    error = (output[:, 1] - (height * cover).nan_to_num())[known] / HEIGHT_UNIT
    return (COVER_WEIGHT * entropy + HEIGHT_WEIGHT * error.square().sum()) / known.sum().clamp(min=1)
