"""Matching's speed beside the paper's libraries, and its memory. Exits with an error if a target is missed."""

import argparse
import sys
import warnings

import numpy as np
import rasterio

from canopy_plugin.engine.jobs import SCOPES, Matching, MatchJob, Raster

from .matching_peers import ours, theirs
from .measure import machine, on_warm_engine, qgis_process, seconds, timed
from .mosaic import FOLDER, mosaic

TARGETS = {"histogram": 3, "pda": 4, "fda": 8, "lab": 15}
IN_MEMORY, SMALL, LARGE, HUGE = 4000, 240, 10_000, 31_623  # sides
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


def on_files(method: str, scope: str, sides: tuple[int, ...]) -> bool:
    def job(side: int) -> MatchJob:
        return MatchJob(Raster(str(mosaic(side))), str(OUTPUT), Matching(method, scope))

    memories = []
    for side in sides:
        elapsed, memory = on_warm_engine(job(side), job(SMALL))
        print(f"{method:10}{scope:6}{side**2 / 1e6:8.2f} Mpx{elapsed:8.2f} s{memory:6.2f} GB", flush=True)
        memories.append(memory)
    return HUGE not in sides or memories[-1] <= MAX_GROWTH * memories[-2]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="skip the 1,000 Mpx runs")
    quick = parser.parse_args().quick
    warnings.filterwarnings("ignore", "Conversion from CIE-LAB")
    print(machine())
    met = in_memory()
    for method in TARGETS:
        for scope in SCOPES:
            # These two keep the most: an overview of everything, and a record of every tile.
            huge = not quick and (method, scope) in (("fda", "image"), ("histogram", "tile"))
            met &= on_files(method, scope, (SMALL, LARGE, HUGE) if huge else (SMALL, LARGE))
    for side in (SMALL, LARGE):
        elapsed = seconds(qgis_process, "matchhistogram", INPUT=mosaic(side), OUTPUT=OUTPUT)
        print(f"qgis_process, histogram{side**2 / 1e6:8.2f} Mpx{elapsed:8.2f} s")
    if not met:
        sys.exit("Missed: a method is too slow, or its memory grows with the mosaic.")


if __name__ == "__main__":
    main()
