"""The training loop."""

import copy
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import repeat

import numpy as np
import torch
from torch.optim.swa_utils import get_ema_multi_avg_fn

from ..assessment.scores import without_nan
from ..errors import CanopyError
from ..feedback import Feedback, track
from ..models.device import choose_dtype
from ..models.modelfile import Model
from ..models.network import LightUNet
from ..models.predictor import Predictor, centre
from ..raster.windows import ahead
from .augment import CropSampler
from .loss import canopy_loss
from .split import Split
from .validate import Validation, validate

WARM_UP_SHARE = 0.04
WEIGHT_DECAY = 0.05
AVERAGED_SHARE = 0.1  # the saved weights average roughly this share of the steps so far


@dataclass(frozen=True)
class Schedule:
    epochs: int
    steps_per_epoch: int
    batch_size: int
    patience: int
    learning_rate: float
    height_weight: float
    seed: int


@dataclass(frozen=True)
class Epoch:
    """Epoch 0 is the starting model, which has no training loss."""

    number: int
    training_loss: float
    validation: Validation


@dataclass(frozen=True)
class Fit:
    model: Model
    best: Epoch
    history: list[Epoch]


def fit(
    start: Model,
    split: Split,
    schedule: Schedule,
    device: torch.device,
    feedback: Feedback,
    keep: Callable[[Model], None] = lambda model: None,
) -> Fit:
    """Train until held-out loss stops falling. Each new best model is handed to `keep` at once."""
    trainer = _Trainer(start, schedule, device)

    def score(number: int, training_loss: float) -> Epoch:
        predictor = Predictor(replace(start, network=trainer.averaged), device, trainer.dtype)
        return Epoch(number, training_loss, validate(predictor, split.validation, schedule.height_weight, feedback))

    def snapshot(epoch: Epoch) -> Model:
        info = replace(
            start.info,
            validation=without_nan(epoch.validation.scores),
            training={**asdict(schedule), "best_epoch": epoch.number},
        )
        return Model(copy.deepcopy(trainer.averaged).cpu(), info, start.source_statistics)

    best = score(0, math.nan)
    model, history, losses = snapshot(best), [best], []
    sampler = CropSampler(split.training, schedule.seed)
    with ahead(sampler.batch, repeat(schedule.batch_size, trainer.steps)) as batches:
        for batch in track(batches, trainer.steps, feedback, "Training", (0.05, 0.97)):
            losses.append(trainer.step(batch))
            if len(losses) < schedule.steps_per_epoch:
                continue
            history.append(epoch := score(len(history), float(np.mean(losses))))
            losses = []
            if epoch.validation.loss < best.validation.loss:
                best, model = epoch, snapshot(epoch)
                keep(model)
            feedback.info(
                f"Epoch {epoch.number}: loss {epoch.training_loss:.3f}, held-out loss {epoch.validation.loss:.3f}, "
                f"held-out IoU {epoch.validation.scores['iou']:.3f}"
            )
            if epoch.number - best.number >= schedule.patience:
                feedback.info(f"Stopping early: nothing has beaten epoch {best.number}.")
                break
    return Fit(model, best, history)


class _Trainer:
    """AdamW with warm-up and cosine decay, in mixed precision, and a running average of its weights."""

    def __init__(self, start: Model, schedule: Schedule, device: torch.device) -> None:
        self.info, self.schedule, self.device = start.info, schedule, device
        self.dtype = choose_dtype(device)
        self.steps, self.taken = schedule.epochs * schedule.steps_per_epoch, 0
        self.network: LightUNet = copy.deepcopy(start.network).train()
        self.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.averaged = copy.deepcopy(self.network).eval()
        self.std = torch.tensor(start.info.std, device=device)[:, None, None]
        self.optimiser = torch.optim.AdamW(self.network.parameters(), weight_decay=WEIGHT_DECAY, fused=True)
        self.scaler = torch.amp.GradScaler(device.type, enabled=self.dtype == torch.float16)

    def step(self, batch: list[np.ndarray]) -> float:
        self.taken += 1
        done = self.taken / self.steps
        rate = min(done / WARM_UP_SHARE, 1) * (0.51 + 0.49 * math.cos(math.pi * done))
        self.optimiser.param_groups[0]["lr"] = self.schedule.learning_rate * rate

        rgb, valid, cover, height = (torch.from_numpy(part).to(self.device) for part in batch)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            output = self.network(centre(rgb, valid, self.info) / self.std)
        loss = canopy_loss(output, cover, height, self.schedule.height_weight)
        if not loss.isfinite():
            raise CanopyError("Training diverged. Choose a smaller LEARNING_RATE.")
        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        self.scaler.step(self.optimiser)
        self.scaler.update()

        decay = 1 - 1 / (1 + AVERAGED_SHARE * self.taken)
        get_ema_multi_avg_fn(decay)(_floats(self.averaged), _floats(self.network), self.taken)
        return loss.item()


def _floats(network: LightUNet) -> list[torch.Tensor]:
    return [tensor for tensor in network.state_dict().values() if tensor.is_floating_point()]
