"""A training job, from the user's rasters to a model file and a report."""

from dataclasses import fields, replace
from pathlib import Path

import torch

from ..assessment.scores import without_nan
from ..errors import InputError
from ..feedback import Feedback
from ..files import check_writable, write_whole
from ..jobs import BUNDLED_MODELS, Results, TrainJob
from ..models import modelfile
from ..models.device import choose_device
from ..models.modelfile import Model, ModelInfo
from ..models.network import LightUNet
from ..models.predictor import Predictor
from ..provenance import provenance
from ..raster.windows import bounded_cache
from .fit import Fit, Schedule, fit
from .patches import pair_by_overlap, read_patches, spool
from .split import Split, split_by_blocks
from .statistics import source_statistics
from .validate import predict_patch

FINE_TUNING_RATE, FRESH_RATE = 3e-4, 1e-3
SAMPLES = 4


def run(job: TrainJob, feedback: Feedback) -> Results:
    for path in filter(None, (job.output, job.report)):
        check_writable(path, feedback)
    device = choose_device(job.device)
    start = _starting_model(job)
    split = _read(job, start.info.resolution, feedback)
    start = replace(start, source_statistics=source_statistics(split.training, job.seed))

    checkpoint = _checkpoint_path(Path(job.output))
    feedback.info(f"The best model so far is kept in {checkpoint}, even if training is interrupted.")
    result = fit(
        start,
        split,
        _schedule(job),
        device,
        feedback,
        keep=lambda model: write_whole(checkpoint, modelfile.serialise(model), feedback),
    )
    write_whole(job.output, modelfile.serialise(result.model), feedback)
    if checkpoint != Path(job.output):
        checkpoint.unlink(missing_ok=True)

    if result.best.number:
        summary = f"The model is that of epoch {result.best.number}, the best of {len(result.history) - 1}."
        feedback.info(summary)
    else:
        summary = "Training did not improve the held-out loss, so the model keeps its starting weights."
        feedback.warn(summary)
    if job.report:
        _report(job.report, summary, result, split, provenance(job), feedback)
    return {**without_nan(result.best.validation.scores), "output": job.output, "report": job.report}


def _fine_tunes(job: TrainJob) -> bool:
    return bool(job.model_file) or job.model in BUNDLED_MODELS


def _starting_model(job: TrainJob) -> Model:
    torch.manual_seed(job.seed)
    if _fine_tunes(job):
        model = modelfile.load(modelfile.locate(job.model, job.model_file))
    elif job.model == "imagenet":
        from ..models import imagenet  # only this start needs the download client

        model = Model(imagenet.pretrained_network(), ModelInfo(credits=(imagenet.CREDIT,)))
    else:
        model = Model(LightUNet(), ModelInfo())
    info = replace(
        model.info,
        resolution=job.resolution or model.info.resolution,
        min_height=job.min_height,
        credits=tuple(filter(None, (*model.info.credits, job.credits))),
    )
    return Model(model.network, info)


def _read(job: TrainJob, resolution: float, feedback: Feedback) -> Split:
    with bounded_cache():
        pairs = pair_by_overlap(job.images, job.labels, job.bands, resolution, feedback)
        patches = spool(read_patches(pairs, job.bands, job.min_height, feedback))
    split = split_by_blocks(patches, job.validation_share, job.seed)
    if not any((patch.pixels["cover"] >= 0.5).any() for patch in patches):
        raise InputError(
            f"The canopy rasters show nothing {job.min_height:g} m or taller where they overlap the images. "
            "Check that they hold heights in metres, or 0 and 1."
        )
    training, validation = (
        sum(patch.known.sum() for patch in side) * resolution**2 / 1e4 for side in (split.training, split.validation)
    )
    feedback.info(f"Training on {training:,.2f} ha and holding out {validation:,.2f} ha, from {len(pairs)} pair(s).")
    return split


def _schedule(job: TrainJob) -> Schedule:
    settings = {field.name: getattr(job, field.name) for field in fields(Schedule)}
    settings["learning_rate"] = job.learning_rate or (FINE_TUNING_RATE if _fine_tunes(job) else FRESH_RATE)
    return Schedule(**settings)


def _checkpoint_path(output: Path) -> Path:
    """The output itself, unless an unfinished run would then cost the user an earlier model."""
    path, attempt = output, 0
    while path.exists():
        attempt += 1
        path = output.with_stem(f"{output.stem}-unfinished-{attempt}")
    return path


def _report(path: str, summary: str, result: Fit, split: Split, facts: dict[str, str], feedback: Feedback) -> None:
    from ..reports import page, training  # matplotlib is slow to load

    predictor = Predictor(result.model, torch.device("cpu"), torch.float32)
    largest = sorted(split.validation, key=lambda patch: patch.known.sum(), reverse=True)[:SAMPLES]
    sections = training.sections(result, [(patch, predict_patch(predictor, patch)) for patch in largest])
    page.write_report(path, "Canopy model training", summary, sections, facts, feedback)
