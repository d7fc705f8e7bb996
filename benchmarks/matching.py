"""Matching's speed beside the paper's libraries, and its memory. Exits with an error if a target is missed."""

import sys
import warnings

import numpy as np
import rasterio

from canopy_plugin.engine.jobs import Matching, MatchJob, Raster

from .measure import machine, on_warm_engine, timed
from .mosaic import CHIP, FOLDER, mosaic
from .peers.matching import ours, theirs

TARGETS = {"histogram": 3, "pda": 4, "fda": 8, "lab": 15}
IN_MEMORY, LARGE, HUGE = 4000, 10_000, 31_623  # sides
MAX_GROWTH = 1.25  # of memory, from LARGE to HUGE
OUTPUT = FOLDER / "matched.tif"


def in_memory() -> bool:
    with rasterio.open(mosaic(IN_MEMORY)) as file:
        rgb = np.ascontiguousarray(file.read().transpose(1, 2, 0))
    reference = (255 * (np.rot90(rgb) / 255) ** np.array([0.7, 0.8, 0.9])).astype(np.uint8, order="C")
    met = True
    for method, target in TARGETS.items():
        (own, mine), (peer, other) = (timed(match, rgb, reference, Matching(method)) for match in (ours, theirs))
        levels = np.percentile(abs(mine[::3].astype(np.int16) - other[::3]).max(axis=2), 99)
        print(f"{method:10} peer {peer:5.2f} s, ours {own:.3f} s: {peer / own:5.1f}×; 99% within {levels:.0f} levels")
        met &= peer / own >= target
    return met


def on_files(method: str, scope: str) -> bool:
    def job(side: int) -> MatchJob:
        return MatchJob(Raster(str(mosaic(side))), str(OUTPUT), Matching(method, scope))

    (large, memory), (huge, most) = (on_warm_engine(job(side), job(CHIP)) for side in (LARGE, HUGE))
    print(f"{method:10}{scope:6} 100 Mpx: {large:.1f} s, {memory:.2f} GB; 1,000 Mpx: {huge:.1f} s, {most:.2f} GB")
    return most <= MAX_GROWTH * memory


def main() -> None:
    warnings.filterwarnings("ignore", "Conversion from CIE-LAB")
    print(machine())
    # These two keep the most: an overview of everything, and a record of every tile.
    met = all([in_memory(), on_files("fda", "image"), on_files("histogram", "tile")])
    if not met:
        sys.exit("Missed: a method is too slow, or its memory grows with the mosaic.")


if __name__ == "__main__":
    main()
