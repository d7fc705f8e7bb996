"""Train the bundled `fast` model, or a twin of it that leaves some places out."""

import argparse
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from canopy_plugin.engine.console import ConsoleFeedback
from canopy_plugin.engine.feedback import Feedback
from canopy_plugin.engine.files import write_whole
from canopy_plugin.engine.jobs import MIN_HEIGHT, Raster
from canopy_plugin.engine.models import imagenet
from canopy_plugin.engine.models.device import choose_device
from canopy_plugin.engine.models.modelfile import Model, ModelInfo, serialise
from canopy_plugin.engine.training.fit import Schedule, fit
from canopy_plugin.engine.training.patches import Patch, pair_by_overlap, read_patches
from canopy_plugin.engine.training.split import Split, split_by_blocks
from canopy_plugin.engine.training.statistics import source_statistics

from .. import data
from .california import model_labelled_patches

INFO = ModelInfo(
    credits=(
        "Chicago: USDA NAIP and Illinois LiDAR, prepared by John Francis (canopy-quality-scivision, Apache-2.0).",
        "France: IGN, FLAIR #1 (Etalab Open Licence 2.0).",
        "Forest plots: NSF NEON (CC BY 4.0).",
        "California: USDA NAIP, model-labelled; tree points by Ventura et al. 2024 (CC BY 4.0).",
        imagenet.CREDIT,
    )
)
SCHEDULE = Schedule(
    epochs=4, steps_per_epoch=3600, batch_size=24, patience=4, learning_rate=8e-4, height_weight=0.04, seed=0
)
VALIDATION_SHARE = 0.06
# The share of training crops drawn from each group of places.
SHARES = {
    "chicago/train": 0.30,
    "france/*": 0.22,
    "neon/florida": 0.05,
    "neon/virginia": 0.04,
    "lidar/teakettle": 0.05,
    "california/*": 0.34,
}


def labelled_patches(place: str) -> Iterator[Patch]:
    images = [Raster(str(path)) for path in data.images(place)]
    for image in images:
        labels = Raster(str(data.beside(Path(image.path))))
        pairs = pair_by_overlap([image], [labels], (), INFO.resolution, Feedback())
        yield from read_patches(pairs, (), MIN_HEIGHT, Feedback())


def training_data(left_out: Collection[str]) -> Split:
    """Model-made labels only ever train: validation uses measured heights."""
    training, validation = [], []
    for group, share in SHARES.items():
        places = [place for place in data.places(group) if place not in left_out]
        if not places:
            continue
        if group.startswith("california"):
            patches = [patch for place in places for patch in model_labelled_patches(place)]
        else:
            measured = [patch for place in places for patch in labelled_patches(place)]
            split = split_by_blocks(measured, VALIDATION_SHARE, SCHEDULE.seed)
            patches = split.training
            validation += split.validation
        pixels = sum(patch.known.sum() for patch in patches)
        training += [replace(patch, weight=share / pixels) for patch in patches]
    return Split(training, validation)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--leave-out", nargs="*", default=[], metavar="PATTERN", help="such as france/D006")
    arguments = parser.parse_args()

    split = training_data({place for pattern in arguments.leave_out for place in data.places(pattern)})
    start = Model(imagenet.pretrained_network(), INFO, source_statistics(split.training, SCHEDULE.seed))
    feedback = ConsoleFeedback()
    result = fit(start, split, SCHEDULE, choose_device("auto"), feedback)
    write_whole(arguments.output, serialise(result.model), feedback)


if __name__ == "__main__":
    main()
