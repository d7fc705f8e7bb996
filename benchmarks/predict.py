"""Prediction beside its peer in both precisions, and its memory on a huge mosaic. Exits with an error on a miss."""

import sys

from canopy_plugin.engine.jobs import PredictJob, Raster
from scripts.qgisprocess import qgis_process

from .measure import machine, on_warm_engine, seconds
from .mosaic import CHIP, FOLDER, mosaic
from .peers import network

LARGE, HUGE = 10_000, 31_623  # sides: 100 and 1,000 Mpx
MIN_SPEED_UP, MAX_GIGABYTES = 3, 1.5
COVER, HEIGHT = FOLDER / "cover.tif", FOLDER / "height.tif"


def job(side: int, precision: str = "auto") -> PredictJob:
    return PredictJob(Raster(str(mosaic(side))), str(COVER), str(HEIGHT), device="cpu", precision=precision)


def main() -> None:
    theirs = network.predict(mosaic(LARGE))
    print(f"{machine()}\nPeer, 100 Mpx: {theirs:.1f} s")
    cold = seconds(qgis_process, "canopy:predict", INPUT=mosaic(LARGE), COVER=COVER, HEIGHT=HEIGHT, DEVICE="cpu")
    print(f"qgis_process: {cold:.1f} s, {theirs / cold:.2f}×")
    full, memory = on_warm_engine(job(LARGE, "full"), job(CHIP))
    print(f"Warm, full precision: {full:.1f} s, {theirs / full:.2f}×, {memory:.2f} GB")
    huge, most = on_warm_engine(job(HUGE), job(CHIP))
    print(f"Warm, 1,000 Mpx: {huge:.1f} s, {most:.2f} GB")
    if theirs / cold < MIN_SPEED_UP or max(memory, most) > MAX_GIGABYTES:
        sys.exit(f"Missed: the targets are {MIN_SPEED_UP}× the peer through qgis_process, and {MAX_GIGABYTES} GB.")


if __name__ == "__main__":
    main()
