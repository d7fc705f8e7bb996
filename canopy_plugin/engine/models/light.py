"""The network of `fast`: ResNet-18 to stride 16, and a thin additive decoder."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .base import ConvNorm, Network, Residual, in_metres


class LightUNet(Network):
    """Nothing in it depends on statistics of the window, so windows join without seams."""

    stride = 16
    halo = 64  # pixels further away than this have next to no influence

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.stem = ConvNorm(3, width, 7, 2)
        self.stage4 = nn.Sequential(Residual(width, width), Residual(width, width))
        self.stage8 = nn.Sequential(Residual(width, 2 * width, 2), Residual(2 * width, 2 * width))
        self.stage16 = nn.Sequential(Residual(2 * width, 4 * width, 2), Residual(4 * width, 4 * width))
        self.up16 = ConvNorm(4 * width, 2 * width, 1)
        self.up8 = ConvNorm(2 * width, width)
        self.up4 = ConvNorm(width, width // 2)
        self.detail = ConvNorm(width, width // 2, 1)
        self.up2 = ConvNorm(width // 2, width // 4)
        # Predicts the four pixels of each 2 × 2 cell, so no layer runs at full resolution.
        self.head = nn.Conv2d(width // 4, 2 * 4, 3, padding=1)
        for parameter in self.head.parameters():
            # The four start alike, or their differences show as a chequerboard.
            parameter.data = parameter.data[::4].repeat_interleave(4, dim=0)

    def forward(self, image: Tensor) -> Tensor:
        at2 = self.stem(image).relu_()
        at4 = self.stage4(functional.max_pool2d(at2, 3, 2, 1))
        at2 = self.detail(at2)
        at8 = self.stage8(at4)
        features = self.up16(self.stage16(at8)).relu_()
        for skip, layer in ((at8, self.up8), (at4, self.up4), (at2, self.up2)):
            features = layer(functional.interpolate(features, scale_factor=2).add_(skip)).relu_()
        # The head stays in full precision: rounding its output would move pixels across the threshold.
        with torch.autocast(image.device.type, enabled=False):
            return in_metres(functional.pixel_shuffle(self.head(features.float()), 2))

    def freeze(self, std: Tensor, dtype: torch.dtype) -> None:
        self.fold()
        self.stem.conv.weight.data /= std[:, None, None]
        for layer in self.children():
            if layer is not self.head:
                # Every precision gets the same 16-bit weights, so all give nearly the same map.
                layer.bfloat16().to(dtype)
