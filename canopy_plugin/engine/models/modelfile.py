"""The model file: one .safetensors that carries everything needed to use its weights."""

import hashlib
import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import safetensors
import safetensors.torch
import torch
from pydantic import Field, TypeAdapter

from ..errors import InputError
from ..jobs import LIMITS, MIN_HEIGHT
from .network import LightUNet

FORMAT_VERSION = 1
BUNDLED = Path(__file__).parent / "bundled"
_WEIGHTS, _SOURCE = "network.", "source."


@dataclass(frozen=True)
class ModelInfo:
    architecture: Literal["light-unet"] = "light-unet"
    width: Annotated[int, Field(ge=4, le=256)] = 64
    resolution: Annotated[float, Field(ge=LIMITS["resolution"][0], le=LIMITS["resolution"][1])] = 1.0
    mean: tuple[int, int, int] = (124, 116, 104)  # whole numbers stay exact in half precision
    std: tuple[float, float, float] = (58.4, 57.1, 57.4)
    threshold: Annotated[float, Field(gt=0, lt=1)] = 0.5
    min_height: float = MIN_HEIGHT
    credits: tuple[str, ...] = ()
    validation: dict[str, Any] = field(default_factory=dict)
    training: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Model:
    network: LightUNet
    info: ModelInfo
    source_statistics: dict[str, np.ndarray] = field(default_factory=dict)
    sha256: str = ""


def locate(name: str, model_file: str | None) -> Path:
    return Path(model_file) if model_file else BUNDLED / f"{name}.safetensors"


def serialise(model: Model) -> bytes:
    # Kernels are nearly all of the size, and lose nothing that matters in 16 bits.
    tensors = {
        _WEIGHTS + name: (tensor.half() if tensor.ndim == 4 else tensor).cpu().contiguous()
        for name, tensor in model.network.state_dict().items()
    }
    tensors |= {_SOURCE + name: torch.tensor(array).contiguous() for name, array in model.source_statistics.items()}
    description = {"format_version": FORMAT_VERSION, **asdict(model.info)}
    return safetensors.torch.save(tensors, {"canopy": json.dumps(description)})


def load(path: Path) -> Model:
    if not path.is_file():
        raise InputError(f"The model file {path} does not exist. Choose a .safetensors file made by Train model.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            description = json.loads(file.metadata()["canopy"])
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise InputError(f"The model {path.name} has the newer format {version}. Update Canopy to use it.")
            info = TypeAdapter(ModelInfo).validate_python(description)
            weights, statistics = (
                {key.removeprefix(group): file.get_tensor(key) for key in file.keys() if key.startswith(group)}  # noqa: SIM118
                for group in (_WEIGHTS, _SOURCE)
            )
        network = LightUNet(info.width)
        network.load_state_dict(weights)
    except (safetensors.SafetensorError, OSError, LookupError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path.name} is not a Canopy model, or is damaged. Choose a .safetensors file made by Train model."
        ) from error
    arrays = {name: tensor.numpy().copy() for name, tensor in statistics.items()}
    return Model(network.eval(), info, arrays, hashlib.sha256(path.read_bytes()).hexdigest())
