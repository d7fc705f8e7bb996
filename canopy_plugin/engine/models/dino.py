"""The network of `accurate`: a frozen DINOv2-S with low-rank adapters, and a multi-task UNet decoder."""

from pathlib import Path

import timm
import torch
from timm.layers import Attention
from torch import Tensor, nn
from torch.nn import functional

from .base import ConvNorm, Network, Residual, in_metres

ENCODER = "vit_small_patch14_dinov2.lvd142m"
WINDOW = 64  # pixels that attention sees at once; a small one is cheap per pixel
TOKEN = 4  # pixels
ENCODER_SIDE = WINDOW // TOKEN * 14
TAPPED_BLOCKS = (2, 5, 8, 11)
TOKEN_WIDTH, RANK = 384, 16
CPU_BATCH, CUDA_BATCH = 4, 256  # windows


class Adapted(nn.Module):
    """A frozen linear layer plus a low-rank update (LoRA), which starts at nothing."""

    def __init__(self, frozen: nn.Linear) -> None:
        super().__init__()
        self.frozen = frozen
        self.adapter_in = nn.Linear(frozen.in_features, RANK, bias=False)
        self.adapter_out = nn.Linear(RANK, frozen.out_features, bias=False)
        nn.init.zeros_(self.adapter_out.weight)

    def forward(self, tokens: Tensor) -> Tensor:
        return self.frozen(tokens) + self.adapter_out(self.adapter_in(tokens))

    def merged(self) -> nn.Linear:
        self.frozen.weight.data += self.adapter_out.weight @ self.adapter_in.weight
        return self.frozen


class DinoUNet(Network):
    """`forward` takes single windows. `infer` lays them on the ground, `stride` apart, and blends them."""

    stride = halo = 48
    crop_side = WINDOW
    largest_window = 640  # a few seconds of work, so that progress moves and two workers share it evenly

    def __init__(self, encoder_weights: Path, width: int = 128) -> None:
        super().__init__()
        self.encoder = timm.create_model(
            ENCODER, pretrained=True, pretrained_cfg_overlay={"file": str(encoder_weights)}, img_size=ENCODER_SIDE
        ).requires_grad_(False)
        for name, layer in list(self.encoder.named_modules()):
            if isinstance(layer, nn.Linear):
                self.encoder.set_submodule(name, Adapted(layer))
        self._fuse_attention(False)  # on a CPU, the fused kernel's gradient is half as fast
        self.tokens = ConvNorm(len(TAPPED_BLOCKS) * TOKEN_WIDTH, width, 1)
        self.down1 = ConvNorm(3, width // 4)
        self.down2 = Residual(width // 4, width // 2, 2)
        self.down4 = ConvNorm(width // 2, width, stride=2)
        self.mix = Residual(width, width)
        self.up4 = ConvNorm(width, width // 2)
        self.up2 = ConvNorm(width // 2, width // 4)
        self.up1 = ConvNorm(width // 4, width // 4)
        self.head = nn.Conv2d(width // 4, 2, 1)
        self.register_buffer("std", torch.ones(3, 1, 1), persistent=False)

    def forward(self, image: Tensor) -> Tensor:
        enlarged = functional.interpolate(image.float(), ENCODER_SIDE, mode="bicubic").to(image.dtype)
        tapped = self.encoder.forward_intermediates(  # type: ignore[operator]
            enlarged, list(TAPPED_BLOCKS), norm=True, output_fmt="NLC", intermediates_only=True
        )
        tokens = torch.cat(tapped, dim=2).unflatten(1, (WINDOW // TOKEN, -1)).permute(0, 3, 1, 2)
        at1 = self.down1(image).relu_()
        at2 = self.down2(at1)
        features = self.mix((self.tokens(tokens) + self.down4(at2)).relu_())
        for layer, skip in ((self.up4, at2), (self.up2, at1)):
            features = functional.interpolate(layer(features).relu_(), scale_factor=2, mode="bilinear") + skip
        features = self.up1(features).relu_()
        with torch.autocast(image.device.type, enabled=False):
            return in_metres(self.head(features.float()))

    def learned(self) -> dict[str, Tensor]:
        return {
            name: tensor
            for name, tensor in self.state_dict().items()
            if not name.startswith("encoder.") or ".adapter_" in name
        }

    def freeze(self, std: Tensor, dtype: torch.dtype) -> None:
        self.fold()
        self._fuse_attention(True)
        for name, layer in list(self.encoder.named_modules()):
            if isinstance(layer, Adapted):
                self.encoder.set_submodule(name, layer.merged())
        for layer in self.children():
            if layer is not self.head:
                layer.to(dtype)
        self.std = std[:, None, None]

    def infer(self, image: Tensor) -> Tensor:
        size, step = image.shape[2:], self.stride
        windows = image.unfold(2, WINDOW, step).unfold(3, WINDOW, step).permute(0, 2, 3, 1, 4, 5).flatten(0, 2)
        output = torch.zeros(len(windows), 2, WINDOW, WINDOW, device=image.device)
        with_imagery = windows.flatten(1).any(dim=1).nonzero()[:, 0]
        for chosen in with_imagery.split(CUDA_BATCH if image.is_cuda else CPU_BATCH) if len(with_imagery) else ():
            batch = (windows[chosen] / self.std).to(image.dtype)
            output[chosen] = self(batch.contiguous(memory_format=torch.channels_last))
        weighted = (output * _taper(WINDOW - step).to(image.device)).view(len(image), -1, 2 * WINDOW**2)
        return functional.fold(weighted.mT, size, WINDOW, stride=step)

    def _fuse_attention(self, fused: bool) -> None:
        for layer in self.encoder.modules():
            if isinstance(layer, Attention):
                layer.fused_attn = fused  # type: ignore[misc]


def _taper(overlap: int) -> Tensor:
    """Weights that fall smoothly to nothing at a window's edge, and add up to 1 where windows overlap."""
    rising = torch.sin(torch.pi / 2 * ((torch.arange(WINDOW) + 0.5) / overlap).clamp(max=1)) ** 2
    weights = rising * rising.flip(0)
    return weights.outer(weights)
