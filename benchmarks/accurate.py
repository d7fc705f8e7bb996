"""The speed and memory of `accurate`, and whether its windows show. Exits with an error if a target is missed."""

import sys
from dataclasses import replace

import numpy as np
import rasterio

from canopy_plugin.engine.jobs import PredictJob, Raster
from canopy_plugin.engine.models.dino import TOKEN, WINDOW, DinoUNet
from scripts.qgisprocess import qgis_process

from .measure import machine, on_warm_engine, seconds
from .mosaic import CHIP, FOLDER, mosaic

SMALL, SQUARE_KILOMETRE, LARGE = 240, 1000, 2000
MAX_SECONDS = {"auto": 35, "full": 60}  # per km²
PROBABILITY, HEIGHT = FOLDER / "probability.tif", FOLDER / "height.tif"


def job(side: int, precision: str = "auto") -> PredictJob:
    plain = PredictJob(Raster(str(mosaic(side))), height=str(HEIGHT), probability=str(PROBABILITY))
    return replace(plain, model="accurate", device="cpu", precision=precision)


def steps_at_window_edges() -> str:
    """The mean change from one column to the next where a window starts or ends, over the same elsewhere."""
    ratios = []
    for path in (PROBABILITY, HEIGHT):
        with rasterio.open(path) as file:
            steps = abs(np.diff(file.read(1))).mean(axis=0)
            phase = (round(file.bounds.left) + np.arange(1, file.width)) % DinoUNet.stride
        within_chip = (np.arange(1, len(steps) + 1) + TOKEN) % CHIP > 2 * TOKEN  # between chips the steps are real
        at_edge = np.isin(phase, (0, WINDOW % DinoUNet.stride))
        ratios.append(f"{path.stem} {steps[at_edge & within_chip].mean() / steps[~at_edge & within_chip].mean():.2f}")
    return ", ".join(ratios)


def main() -> None:
    print(machine())
    met = True
    for side, precision in ((SMALL, "auto"), (SQUARE_KILOMETRE, "full"), (LARGE, "auto")):
        elapsed, memory = on_warm_engine(job(side, precision), job(SMALL))
        rate = elapsed / (side / 1000) ** 2
        print(f"Warm, {precision} precision, {side} m: {elapsed:.1f} s, {rate:.1f} s/km², {memory:.2f} GB", flush=True)
        met &= side == SMALL or rate <= MAX_SECONDS[precision]
    print(f"Steps at window edges (1 is none): {steps_at_window_edges()}")
    elapsed = seconds(qgis_process, "canopy:predict", INPUT=mosaic(SQUARE_KILOMETRE), MODEL="accurate", HEIGHT=HEIGHT)
    print(f"qgis_process, 1 km²: {elapsed:.1f} s")
    if not met:
        sys.exit(f"Missed: the targets are {MAX_SECONDS} seconds per km².")


if __name__ == "__main__":
    main()
