"""Score a model on whole places, through the same code that users run."""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from canopy_plugin.engine import run
from canopy_plugin.engine.assessment.scores import Tally
from canopy_plugin.engine.jobs import PredictJob, Raster
from canopy_plugin.engine.raster.canopy import Canopy, CanopyRaster
from canopy_plugin.engine.raster.grid import Grid

from .. import data
from .california import model_labelled_patches


def predictions(model: Path, place: str) -> Iterator[tuple[Path, Canopy, Grid]]:
    with tempfile.TemporaryDirectory() as folder:
        for image in data.images(place):
            run(PredictJob(Raster(str(image)), height=f"{folder}/height.tif", model_file=str(model)))
            with CanopyRaster(Raster(f"{folder}/height.tif")) as predicted:
                yield image, predicted.read(predicted.grid), predicted.grid


def against_heights(model: Path, places: list[str]) -> str:
    tally = Tally()
    for place in places:
        for image, predicted, grid in predictions(model, place):
            with CanopyRaster(Raster(str(data.beside(image)))) as truth:
                tally.add(predicted, truth.read(grid))
    scores = tally.scores()
    figures = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
    classes = ", ".join(f"{c.name} {c.bias:+.1f}" for c in tally.height_classes())
    return f"{figures}\n  canopy everywhere: iou {scores['true_cover'] / 100:.3f}\n  height bias: {classes}"


def against_trees(model: Path, places: list[str]) -> str:
    """Cover stands beside the share of trees, which mapping everything as canopy would make perfect."""
    covered, cover, larger_models = [], [], []
    for place in places:
        points = data.tree_points(place)
        for _, predicted, grid in predictions(model, place):
            columns, rows = np.floor(~grid.transform @ points.T).astype(int)
            inside = (columns >= 0) & (columns < grid.width) & (rows >= 0) & (rows < grid.height)
            covered += list(predicted.cover[rows[inside], columns[inside]] == 1)
            cover.append(np.nanmean(predicted.cover))
        larger_models += [np.mean(patch.labels.cover >= 0.5) for patch in model_labelled_patches(place)]
    return (
        f"{np.mean(covered):.1%} of {len(covered)} marked trees covered, with {np.mean(cover):.1%} cover "
        f"(model-made labels: {np.mean(larger_models):.1%})"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("groups", nargs="+", metavar="PATTERN", help="each is scored as one group of places")
    arguments = parser.parse_args()
    for group in arguments.groups:
        score = against_trees if group.startswith("california") else against_heights
        print(f"{group}: {score(arguments.model, data.places(group))}", flush=True)


if __name__ == "__main__":
    main()
