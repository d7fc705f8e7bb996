"""`train` with its defaults on half of a place's chips, scored on the other half, and the other way round."""

import argparse
import tempfile
from pathlib import Path

from canopy_plugin.engine import run
from canopy_plugin.engine.jobs import Raster, TrainJob
from canopy_plugin.engine.models import modelfile
from scripts import data
from scripts.model.places import patches_of

from ..measure import seconds
from .targets import scores


def gains(model: Path, tuned: list[Path], tested: list[Path]) -> str:
    patches = [patch for image in tested for patch in patches_of(image, data.beside(image))]
    photos, labels = (tuple(Raster(str(path)) for path in paths) for paths in (tuned, map(data.beside, tuned)))
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "tuned.safetensors")
        elapsed = seconds(run, TrainJob(photos, labels, str(output), model_file=str(model)))
        before, after = (scores(modelfile.load(path), patches) for path in (model, output))
    changes = ", ".join(f"{name} {before[name]:.3f} → {after[name]:.3f}" for name in ("iou", "canopy_mae"))
    return f"{changes}, in {elapsed:.0f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="one that never saw the places")
    parser.add_argument("places", nargs="+", metavar="PATTERN")
    arguments = parser.parse_args()
    for group in arguments.places:
        images = [image for place in data.places(group) for image in data.images(place)]
        for tuned, tested in ((images[::2], images[1::2]), (images[1::2], images[::2])):
            print(f"{group}, {len(tuned)} + {len(tested)} chips: {gains(arguments.model, tuned, tested)}", flush=True)


if __name__ == "__main__":
    main()
