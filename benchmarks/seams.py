"""How much the cover map changes with the window size, the area and the precision."""

import sys
from dataclasses import replace

import numpy as np
import rasterio

from canopy_plugin.engine import run
from canopy_plugin.engine.jobs import Area, PredictJob, Raster

from .mosaic import FOLDER, mosaic

MAX_PERCENT = 0.1


def main() -> None:
    whole = PredictJob(Raster(str(mosaic(2400))), str(FOLDER / "whole.tif"), precision="full")
    run(whole)
    base = replace(whole, cover=str(FOLDER / "variant.tif"))
    variants = {
        "Windows of 128": replace(base, window_size=128),
        "Windows of 500": replace(base, window_size=500),
        "Another area": replace(base, area=Area(430_333, 4_648_111, 431_777, 4_649_555)),
        "Half precision": replace(base, precision="half"),
    }
    changes = []
    for name, job in variants.items():
        run(job)
        with rasterio.open(whole.cover) as reference, rasterio.open(job.cover) as variant:
            changes.append(
                100 * np.mean(variant.read(1) != reference.read(1, window=reference.window(*variant.bounds)))
            )
        print(f"{name:16}{changes[-1]:.4f}% of pixels change")
    if max(changes) >= MAX_PERCENT:
        sys.exit(f"Missed: the target is under {MAX_PERCENT}%.")


if __name__ == "__main__":
    main()
