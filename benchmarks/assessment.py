"""Zonal speed beside QGIS's own, and the coverage of intervals. Exits with an error on a miss."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import rasterio
import shapely
from pyproj import CRS

from canopy_plugin.engine import run
from canopy_plugin.engine.assessment.olofsson import assess, sample_sizes
from canopy_plugin.engine.feedback import Feedback
from canopy_plugin.engine.jobs import CanopyChangeJob, Polygons, PredictJob, Raster, SamplePointsJob, ZonalCanopyJob
from canopy_plugin.engine.vector import create_layer

from .measure import machine, on_warm_engine, qgis_process, seconds
from .mosaic import FOLDER, mosaic

MIN_SPEED_UP = 2
SIDES, PARCEL_M2 = (240, 10_000), 2000
# Shares of the area (mapped class, true class), for a fair canopy map and a poor change map.
CONFUSIONS = {
    "canopy": [[0.62, 0.07], [0.05, 0.26]],
    "change": [[0.64, 0.03, 0.01, 0.01], [0.03, 0.2, 0.005, 0.005], [0.01, 0.01, 0.02, 0], [0.01, 0.005, 0, 0.015]],
}


def simulated_coverage(confusion: np.ndarray, repeats: int) -> dict[str, np.ndarray]:
    """How often each interval holds the truth, with the default sample."""
    random, mapped, job = np.random.default_rng(0), confusion.sum(axis=1), SamplePointsJob
    sizes = sample_sizes(mapped, job.margin / 100, job.accuracy / 100, job.min_per_class)
    right, shares = confusion.diagonal(), confusion.sum(axis=0)
    truths = {"shares": shares, "users": right / mapped, "producers": right / shares, "overall": right.sum()}
    trials = [assess(mapped, random.multinomial(sizes, confusion / mapped[:, None])) for _ in range(repeats)]
    return {
        name: np.mean(
            [abs(value - truth) <= margin for value, margin in (getattr(trial, name) for trial in trials)], axis=0
        )
        for name, truth in truths.items()
    }


def heights_and_parcels(side: int) -> tuple[Path, Path]:
    heights, parcels = FOLDER / f"heights_{side}.tif", FOLDER / f"parcels_{side}.gpkg"
    if not parcels.exists():
        run(PredictJob(Raster(str(mosaic(side))), height=str(heights)))
        with (
            rasterio.open(heights) as file,
            create_layer(str(parcels), "Polygon", CRS(file.crs), {}, Feedback()) as layer,
        ):
            seeds = np.random.default_rng(0).uniform(file.bounds[:2], file.bounds[2:], (side**2 // PARCEL_M2, 2))
            cells = shapely.get_parts(
                shapely.voronoi_polygons(shapely.multipoints(seeds), extend_to=shapely.box(*file.bounds))
            )
            layer.append(shapely.clip_by_rect(cells, *file.bounds), {"number": np.arange(len(cells))})
    return heights, parcels


def native_zonal(heights: Path, parcels: Path) -> None:
    """QGIS's count, sum and mean are the least that an analyst would ask of it."""
    (output := FOLDER / "native.gpkg").unlink(missing_ok=True)
    native = ["native:zonalstatisticsfb", "--", f"INPUT={parcels}", f"INPUT_RASTER={heights}", f"OUTPUT={output}"]
    subprocess.run(["qgis_process", "run", *native], check=True, capture_output=True)


def zonal_speed(side: int) -> float:
    """Both through qgis_process."""
    (heights, parcels), output = heights_and_parcels(side), FOLDER / "zonal.gpkg"
    peer = seconds(native_zonal, heights, parcels)
    own = seconds(qgis_process, "zonalcanopy", INPUT=heights, ZONES=parcels, OUTPUT=output)

    def job(side: int) -> ZonalCanopyJob:
        raster, zones = map(str, heights_and_parcels(side))
        return ZonalCanopyJob(Raster(raster), Polygons(zones), str(output), str(FOLDER / "report.html"))

    print(f"{side**2 // PARCEL_M2:,} parcels: QGIS {peer:.1f} s, ours {own:.1f} s, {peer / own:.1f}×")
    print("  warm, with a report: {:.1f} s, {:.2f} GB".format(*on_warm_engine(job(side), job(240))))
    return peer / own


def change_speed() -> None:
    def job(side: int) -> CanopyChangeJob:
        heights = Raster(str(heights_and_parcels(side)[0]))
        return CanopyChangeJob(heights, heights, str(FOLDER / "change.tif"))

    print("canopychange, 100 Mpx, warm: {:.1f} s, {:.2f} GB".format(*on_warm_engine(job(10_000), job(240))))
    elapsed = seconds(qgis_process, "samplepoints", INPUT=job(10_000).before.path, OUTPUT=FOLDER / "points.gpkg")
    print(f"samplepoints, 100 Mpx, qgis_process: {elapsed:.1f} s")


def main() -> None:
    print(machine())
    for name, confusion in CONFUSIONS.items():
        print(
            f"Coverage, {name}:",
            {key: share.round(3).tolist() for key, share in simulated_coverage(np.array(confusion), 5000).items()},
        )
    speed_ups = [zonal_speed(side) for side in SIDES]
    change_speed()
    if speed_ups[-1] < MIN_SPEED_UP:
        sys.exit(f"Missed: the target is {MIN_SPEED_UP}× QGIS's zonal statistics.")


if __name__ == "__main__":
    main()
