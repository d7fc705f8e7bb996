"""A small CycleGAN (Zhu et al. 2017): the paper's baseline, which the plugin does not offer."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from canopy_plugin.engine.training.augment import CropSampler
from canopy_plugin.engine.training.patches import Patch

STEPS, BATCH, CROP, WIDTH, BLOCKS = 1500, 2, 48, 16, 3
LEARNING_RATE, CYCLE_WEIGHT, IDENTITY_WEIGHT = 2e-4, 10, 5


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        wide = 4 * WIDTH
        self.down = nn.Sequential(_layer(3, WIDTH), _layer(WIDTH, 2 * WIDTH, 2), _layer(2 * WIDTH, wide, 2))
        self.blocks = nn.ModuleList(nn.Sequential(_layer(wide, wide), _layer(wide, wide)[:2]) for _ in range(BLOCKS))
        self.up = nn.Sequential(
            nn.Upsample(scale_factor=2), _layer(wide, 2 * WIDTH), nn.Upsample(scale_factor=2), _layer(2 * WIDTH, WIDTH)
        )
        self.head = nn.Conv2d(WIDTH, 3, 3, padding=1)

    def forward(self, image: Tensor) -> Tensor:
        features = self.down(image)
        for block in self.blocks:
            features = features + block(features)
        # It learns a change to the image: on this budget it could not learn to redraw one.
        return image + self.head(self.up(features))

    @torch.no_grad()
    def translate(self, rgb: np.ndarray) -> np.ndarray:
        rows, columns = rgb.shape[:2]
        padded = np.pad(rgb, [(0, -rows % 4), (0, -columns % 4), (0, 0)], "symmetric")
        output = self(_scaled(padded[None]))[0, :, :rows, :columns]
        return ((output + 1) * 127.5).round().clamp(0, 255).byte().permute(1, 2, 0).numpy()


def train_translator(target: Sequence[Patch], source: Sequence[Patch]) -> Generator:
    """The generator from the target's look to the source's. It sees no labels."""
    torch.manual_seed(0)
    generators, critics = nn.ModuleList([Generator(), Generator()]), nn.ModuleList([_critic(), _critic()])
    optimisers = [
        torch.optim.Adam(part.parameters(), LEARNING_RATE, (0.5, 0.999), fused=True) for part in (generators, critics)
    ]
    samplers = [CropSampler(patches, CROP, 0, augmented=False) for patches in (target, source)]
    for step in range(STEPS):
        real = [_scaled(sampler.batch(BATCH)[0]) for sampler in samplers]
        fake = [generators[1](real[1]), generators[0](real[0])]  # by the domain that each imitates
        fooling = sum(
            (critics[domain](fake[domain]) - 1).square().mean()
            + CYCLE_WEIGHT * functional.l1_loss(generators[domain](fake[domain]), real[1 - domain])
            + IDENTITY_WEIGHT * functional.l1_loss(generators[1 - domain](real[domain]), real[domain])
            for domain in (0, 1)
        )
        _descend(optimisers[0], fooling, step)
        judging = sum(
            ((critic(true) - 1).square().mean() + critic(false.detach()).square().mean()) / 2
            for critic, true, false in zip(critics, real, fake, strict=True)
        )
        _descend(optimisers[1], judging, step)
    return generators[0]  # type: ignore[return-value]


def _descend(optimiser: torch.optim.Optimizer, loss: Tensor, step: int) -> None:
    optimiser.param_groups[0]["lr"] = LEARNING_RATE * min(1, 2 * (1 - step / STEPS))
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()


def _critic() -> nn.Module:
    first = nn.Conv2d(3, 2 * WIDTH, 4, 2, 1), nn.LeakyReLU(0.2)
    return nn.Sequential(*first, _layer(2 * WIDTH, 4 * WIDTH, 2), nn.Conv2d(4 * WIDTH, 1, 4, padding=1))


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride, 1), nn.InstanceNorm2d(outputs), nn.LeakyReLU(0.2))


def _scaled(rgb: np.ndarray) -> Tensor:
    return torch.tensor(rgb).permute(0, 3, 1, 2).contiguous() / 127.5 - 1
