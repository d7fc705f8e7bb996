"""A network whose encoder starts from ImageNet weights."""

from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from ..errors import CanopyError
from .network import LightUNet

REPOSITORY = "timm/resnet18.tv_in1k"
CREDIT = "Encoder initialised from torchvision's ImageNet ResNet-18 (BSD-3-Clause)."

# From the parts of our parameter names to theirs.
_NAMES = {
    "stem.conv": "conv1",
    "stem.norm": "bn1",
    "stage4": "layer1",
    "stage8": "layer2",
    "stage16": "layer3",
    "first.conv": "conv1",
    "first.norm": "bn1",
    "second.conv": "conv2",
    "second.norm": "bn2",
    "shortcut.conv": "downsample.0",
    "shortcut.norm": "downsample.1",
}


def pretrained_network() -> LightUNet:
    try:
        weights = load_file(hf_hub_download(REPOSITORY, "model.safetensors"))
    except OSError as error:
        raise CanopyError(
            f"Cannot download {REPOSITORY} from huggingface.co. Connect to the internet, or start from MODEL fast."
        ) from error
    network = LightUNet()
    for name, tensor in network.state_dict().items():
        if name.startswith(("stem", "stage")) and tensor.is_floating_point():
            for ours, theirs in _NAMES.items():
                name = name.replace(ours, theirs)
            tensor.copy_(weights[name])
    return network
