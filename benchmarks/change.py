"""False change from a one-pixel shift, and the change found in Santa Monica from 2016 to 2020."""

import sys
from collections import Counter

import numpy as np
import rasterio
from affine import Affine

from canopy_plugin.engine import run
from canopy_plugin.engine.jobs import CanopyChangeJob, PredictJob, Raster
from scripts import data

from .mosaic import FOLDER

MAX_FALSE_PERCENT = 1
RULES_OFF = {"tolerance": 0.0, "min_patch": 0.0, "max_shift": 0.0}


def change(before: object, after: object, **rules: float) -> Counter[str]:
    results = run(CanopyChangeJob(Raster(str(before)), Raster(str(after)), str(FOLDER / "change.tif"), **rules))  # type: ignore[arg-type]
    return Counter({name: results[f"{name}_m2"] for name in ("kept", "gain", "loss")})


def false_change(**rules: float) -> float:
    """As a percentage of the canopy, in real LiDAR moved one pixel east and one south."""
    total, moved = Counter[str](), FOLDER / "moved.tif"
    for path in map(data.beside, data.images("chicago/val")):
        with (
            rasterio.open(path) as file,
            rasterio.open(
                moved, "w", **file.profile | {"transform": file.transform @ Affine.translation(1, 1)}
            ) as copy,
        ):
            copy.write(file.read())
        total.update(change(path, moved, **rules))
    return 100 * (total["gain"] + total["loss"]) / (total["kept"] + total["loss"])


def santa_monica() -> None:
    totals, heights = (
        {"defaults": Counter[str](), "rules off": Counter[str]()},
        [FOLDER / "before.tif", FOLDER / "after.tif"],
    )
    for images in zip(*(data.images(f"california/santa_monica_{year}") for year in (2016, 2020)), strict=True):
        for image, height in zip(images, heights, strict=True):
            run(PredictJob(Raster(str(image)), height=str(height)))
        totals["defaults"].update(change(*heights))
        totals["rules off"].update(change(*heights, **RULES_OFF))
    for name, total in totals.items():
        print(f"Santa Monica, {name}:", {kind: round(area / 1e4, 2) for kind, area in total.items()}, "ha")
    print("Marked trees:", [len(data.tree_points(f"california/santa_monica_{year}")) for year in (2016, 2020)])


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    false = false_change(), false_change(max_shift=0), false_change(**RULES_OFF)
    print(
        "False change: {:.2f}% by default, {:.2f}% with no correction for shift, {:.1f}% with no rules".format(*false)
    )
    santa_monica()
    if np.max(false[:2]) >= MAX_FALSE_PERCENT:
        sys.exit(f"Missed: the target is under {MAX_FALSE_PERCENT}%.")


if __name__ == "__main__":
    main()
