"""`train` with its defaults on half of a place's chips, scored on the other half."""

import argparse
import tempfile
from pathlib import Path

from canopy_plugin.engine import run
from canopy_plugin.engine.jobs import RECIPES, Raster, TrainJob
from canopy_plugin.engine.models import modelfile
from scripts import data
from scripts.model.places import patches_of

from ..measure import seconds
from .targets import scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="one that never saw the places")
    parser.add_argument("places", nargs="+", metavar="PATTERN")
    parser.add_argument("--recipes", nargs="+", choices=RECIPES, default=["canopy"])
    arguments = parser.parse_args()
    for group in arguments.places:
        images = [image for place in data.places(group) for image in data.images(place)]
        tested = [patch for image in images[1::2] for patch in patches_of(image, data.beside(image))]
        photos, labels = (
            tuple(Raster(str(path)) for path in paths) for paths in (images[::2], map(data.beside, images[::2]))
        )
        before = scores(modelfile.load(arguments.model), tested)
        for recipe in arguments.recipes:
            with tempfile.TemporaryDirectory() as folder:
                output = Path(folder, "tuned.safetensors")
                elapsed = seconds(
                    run, TrainJob(photos, labels, str(output), model_file=str(arguments.model), recipe=recipe)
                )
                after = scores(modelfile.load(output), tested)
            changes = ", ".join(f"{name} {before[name]:.3f} → {after[name]:.3f}" for name in ("iou", "canopy_mae"))
            print(f"{group}, {len(photos)} + {len(tested)} chips, {recipe}: {changes}, in {elapsed:.0f} s", flush=True)


if __name__ == "__main__":
    main()
