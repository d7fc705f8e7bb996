"""The LiDAR tools' speed and memory, beside lidR and PDAL. Exits with an error if a target is missed."""

import json
import subprocess
import sys
from pathlib import Path

import laspy

from canopy_plugin.engine.jobs import Cloud, DetectTreesJob, LabelPlotsJob, LidarChmJob, MakeLabelsJob, Raster

from .clouds import tiles
from .measure import machine, on_warm_engine, qgis_process, seconds
from .mosaic import FOLDER, mosaic

ROOT = Path(__file__).parents[1]
MIN_SPEED_UP, MAX_GIGABYTES = 4, 1
CANOPY, PEERS_CANOPY = FOLDER / "canopy.tif", FOLDER / "peer_canopy.tif"

# Each R script prints the seconds of its work alone, without R's start-up.
LIDR_CANOPY = """
cloud <- readLAS(files[1], select = "xyzc", filter = "-drop_class 7 18 -drop_withheld")
heights <- normalize_height(cloud, tin())
terra::writeRaster(rasterize_canopy(heights, 1, p2r()), files[2], overwrite = TRUE)
"""
LIDR_TREES = """
canopy <- terra::rast(files[1]) * 1
tops <- locate_trees(canopy, lmf(function(height) 3 + 0.1 * height))
crowns <- terra::as.polygons(dalponte2016(canopy, tops)())
terra::writeVector(crowns, files[2], overwrite = TRUE)
"""


def lidr_seconds(script: str, *files: Path) -> float:
    prefix = FOLDER / "lidr"
    if not (prefix / "bin" / "Rscript").exists():
        subprocess.run([ROOT / "scripts" / "create-environment", ROOT / "benchmarks" / "lidr.yml", prefix], check=True)
    start = "suppressMessages({library(lidR); library(terra)}); set_lidr_threads(0); files <- commandArgs(TRUE)"
    timed = f"{start}\ncat('\\n', system.time({{{script}}})[['elapsed']])"
    (FOLDER / "peer.R").write_text(timed)
    own_paths = {"PATH": f"{prefix / 'bin'}:/usr/bin:/bin", "PROJ_DATA": str(prefix / "share" / "proj")}
    done = subprocess.run(["Rscript", FOLDER / "peer.R", *files], env=own_paths, check=True, capture_output=True)
    return float(done.stdout.split()[-1])


def pdal(cloud: Path) -> None:
    stages = [
        str(cloud),
        {"type": "filters.expression", "expression": "Classification != 7 && Classification != 18"},
        {"type": "filters.hag_nn"},
        {"filename": str(PEERS_CANOPY), "dimension": "HeightAboveGround", "output_type": "max", "resolution": 1}
        | {"type": "writers.gdal", "binmode": True, "data_type": "float32"},
    ]
    subprocess.run(["pdal", "pipeline", "--stdin"], input=json.dumps(stages), text=True, check=True)


def decode(cloud: Path) -> None:
    with laspy.open(cloud) as reader:
        for _ in reader.chunk_iterator(1_000_000):
            pass


def row(name: str, elapsed: float, memory: float | None = None, peer: float | None = None) -> None:
    ratio, gigabytes = f"{peer / elapsed:.1f}×" if peer else "", f"{memory:.2f}" if memory else ""
    print(f"{name:52}{elapsed:8.2f}{ratio:>9}{gigabytes:>6}", flush=True)


def job(clouds: list[Path]) -> LidarChmJob:
    return LidarChmJob(tuple(Cloud(str(cloud)) for cloud in clouds), str(CANOPY))


def main() -> None:
    clouds = tiles(10)
    with laspy.open(clouds[0]) as reader:
        print(f"{machine()}; {reader.header.point_count:,} points a tile\n{'':52}{'s':>8}{'vs peer':>9}{'GB':>6}")
    elapsed, most_memory = on_warm_engine(job(clouds), job(clouds[:1]))
    row("lidarchm, ten tiles, warm engine", elapsed, most_memory)
    row("Decoding one tile", seconds(decode, clouds[0]))
    row("lidR, libraries already loaded", lidr := lidr_seconds(LIDR_CANOPY, clouds[0], PEERS_CANOPY))
    row("PDAL", fastest := seconds(pdal, clouds[0]))
    fastest = min(fastest, lidr)
    warm, memory = on_warm_engine(job(clouds[:1]), job(clouds[:1]))
    row("lidarchm, warm engine", warm, memory, fastest)
    row("lidarchm, qgis_process", seconds(qgis_process, "lidarchm", INPUT=clouds[0], OUTPUT=CANOPY), peer=fastest)

    canopy, tops, crowns = Raster(str(CANOPY)), FOLDER / "tops.gpkg", FOLDER / "crowns.gpkg"
    row("lidR tops and crowns, libraries already loaded", lidr := lidr_seconds(LIDR_TREES, CANOPY, crowns))
    trees = DetectTreesJob(canopy, tops=str(tops), crowns=str(crowns))
    row("detecttrees, warm engine", *on_warm_engine(trees, trees), lidr)
    cold = seconds(qgis_process, "detecttrees", INPUT=CANOPY, TOPS=tops, CROWNS=crowns)
    row("detecttrees, qgis_process", cold, peer=lidr)
    plots = LabelPlotsJob(canopy, output=str(FOLDER / "plots.gpkg"), plot_size=20)
    row("labelplots, 20 m grid, warm engine", *on_warm_engine(plots, plots))
    qgis_process("predict", INPUT=mosaic(2400), HEIGHT=CANOPY)
    labels = MakeLabelsJob(canopy, Raster(str(mosaic(2400))), str(FOLDER / "labels.tif"))
    row("makelabels, 5.8 Mpx, warm engine", *on_warm_engine(labels, labels))

    if fastest / warm < MIN_SPEED_UP or max(memory, most_memory) > MAX_GIGABYTES:
        sys.exit(f"Missed: the targets are {MIN_SPEED_UP}× the faster peer, and {MAX_GIGABYTES} GB.")


if __name__ == "__main__":
    main()
