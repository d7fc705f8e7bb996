"""Prediction's speed beside the peer's, and the engine's memory. Exits with an error if a target is missed."""

import argparse
import sys
from dataclasses import replace

from canopy_plugin.engine.jobs import EvaluateJob, PredictJob, Raster

from . import peer
from .measure import machine, on_warm_engine, qgis_process, seconds
from .mosaic import FOLDER, mosaic

SMALL, LARGE, HUGE = 240, 10_000, 31_623  # sides: one chip, 100 Mpx and 1,000 Mpx
MIN_SPEED_UP, MAX_GIGABYTES = 3, 1.5
COVER, HEIGHT = FOLDER / "cover.tif", FOLDER / "height.tif"


def job(side: int) -> PredictJob:
    return PredictJob(Raster(str(mosaic(side))), str(COVER), str(HEIGHT), device="cpu")


def row(name: str, side: int, elapsed: float, peer_elapsed: float | None = None, memory: float | None = None) -> None:
    ratio, gigabytes = f"{peer_elapsed / elapsed:.2f}×" if peer_elapsed else "", f"{memory:.2f}" if memory else ""
    megapixels = side**2 / 1e6
    print(f"{name:38}{megapixels:8.2f}{elapsed:9.2f}{megapixels / elapsed:8.2f}{ratio:>9}{gigabytes:>6}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip the 1,000 Mpx run")
    quick = parser.parse_args().quick

    warm_up = job(SMALL)
    network, speed_up, memories = peer.export(FOLDER / "peer.onnx"), 0.0, []
    print(f"{machine()}\n{'':38}{'Mpx':>8}{'s':>9}{'Mpx/s':>8}{'vs peer':>9}{'GB':>6}")
    for side in (SMALL, LARGE):
        theirs = seconds(peer.predict, network, mosaic(side), COVER, HEIGHT)
        row("Peer, libraries already loaded", side, theirs)
        for precision in ("full", "auto"):
            elapsed, memory = on_warm_engine(replace(job(side), precision=precision), warm_up)
            row(f"Warm engine, {precision} precision", side, elapsed, theirs, memory)
            memories.append(memory)
        elapsed = seconds(qgis_process, "predict", INPUT=mosaic(side), COVER=COVER, HEIGHT=HEIGHT, DEVICE="cpu")
        row("qgis_process, with all start-up", side, elapsed, theirs)
        speed_up = theirs / elapsed
        scoring = EvaluateJob(Raster(str(HEIGHT)), Raster(str(HEIGHT)), str(FOLDER / "report.html"))
        elapsed, memory = on_warm_engine(scoring, scoring)
        row("evaluate, warm engine, with report", side, elapsed, memory=memory)
    if not quick:
        elapsed, memory = on_warm_engine(job(HUGE), warm_up)
        row("Warm engine, auto precision", HUGE, elapsed, memory=memory)
        memories.append(memory)
    if speed_up < MIN_SPEED_UP or max(memories) > MAX_GIGABYTES:
        sys.exit(f"Missed: the targets are {MIN_SPEED_UP}× the peer through qgis_process, and {MAX_GIGABYTES} GB.")


if __name__ == "__main__":
    main()
