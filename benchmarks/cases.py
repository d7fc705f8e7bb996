"""A small and a large job for every algorithm, and large ones on awkward storage."""

import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np
import pyogrio.raw
import rasterio

from canopy_plugin.engine import run
from canopy_plugin.engine.jobs import (
    METHODS,
    LabelPlotsJob,
    Matching,
    PredictJob,
    Raster,
    SamplePointsJob,
    SuggestSupportJob,
)
from canopy_plugin.engine.jobs.inputs import Polygons
from scripts import data

from . import lidar, matching_peers, peer
from .assessment import heights_and_parcels, native_zonal
from .awkward import MAKERS, awkward
from .clouds import tiles
from .mosaic import FOLDER, mosaic

SMALL, LARGE = 240, 5000  # sides
TIF, GPKG, REPORT, MODEL = (FOLDER / f"result.{suffix}" for suffix in ("tif", "gpkg", "html", "safetensors"))
MAPS = {"COVER": FOLDER / "cover.tif", "HEIGHT": FOLDER / "height.tif"}


@dataclass(frozen=True)
class Case:
    algorithm: str
    label: str
    inputs: dict[str, Path]
    outputs: dict[str, Path]
    settings: dict[str, object] = field(default_factory=dict)
    peer: Callable[[], object] | None = None


def cases() -> Iterator[Case]:
    yield from _of_size("small", SMALL, 24)
    yield from _of_size("large", LARGE, 40)
    for label, cloud in (("small", min((data.DATA / "lidar/teakettle").glob("*.laz"))), ("large", tiles(1)[0])):
        yield Case(
            "lidarchm", label, {"INPUT": cloud}, {"OUTPUT": TIF}, {"CRS": "EPSG:32611"}, partial(lidar.pdal, cloud)
        )
    for name in MAKERS:
        image, label = {"INPUT": awkward(name)}, Path(name).stem
        # The peer would run its network on all of the corridor's empty square.
        yield Case("predict", label, image, MAPS, peer=None if label == "corridor" else _onnx(image["INPUT"]))
        yield Case("matchhistogram", label, image, {"OUTPUT": TIF})


def _of_size(label: str, side: int, plot_size: float) -> Iterator[Case]:
    image, (heights, parcels) = mosaic(side), heights_and_parcels(side)
    other, plots, support, points = _derived(image, heights, plot_size)
    photo, canopy, raster, layer = {"INPUT": image}, {"INPUT": heights}, {"OUTPUT": TIF}, {"OUTPUT": GPKG}
    grid, cover = {"PLOT_SIZE": plot_size}, {"FIELD": "cover", "TARGET": "cover"}
    yield Case("predict", label, photo, MAPS, peer=_onnx(image))
    for method in METHODS:
        inputs = photo | {"REFERENCE": image}
        yield Case(f"match{method}", label, inputs, raster, peer=partial(_library_matching, image, method))
    yield Case("comparematching", label, photo | {"LABELS": other}, {"OUTPUT": GPKG, "REPORT": REPORT})
    yield Case("evaluate", label, canopy | {"LABELS": other}, {})
    steps: dict[str, object] = {"EPOCHS": 1, "STEPS_PER_EPOCH": 5}
    yield Case("train", f"{label}, 5 steps", {"IMAGES": image, "LABELS": other}, {"OUTPUT": MODEL}, steps)
    yield Case("makelabels", label, canopy | {"IMAGE": image}, raster)
    yield Case("detecttrees", label, canopy, {"TOPS": GPKG, "CROWNS": FOLDER / "crowns.gpkg"})
    yield Case("labelplots", label, canopy, layer, {**grid})
    yield Case("suggestsupport", label, photo, layer, {**grid})
    yield Case("fewshot", label, photo | {"SUPPORT": support}, layer, {**grid, **cover})
    yield Case("trainfewshot", label, {"IMAGES": image, "PLOTS": plots}, {"OUTPUT": MODEL}, {**cover})
    yield Case("zonalcanopy", label, canopy | {"ZONES": parcels}, layer, peer=partial(native_zonal, heights, parcels))
    yield Case("canopychange", label, {"BEFORE": heights, "AFTER": other}, raster)
    yield Case("samplepoints", label, canopy, layer)
    yield Case("estimatearea", label, canopy | {"POINTS": points}, layer)


def _derived(image: Path, heights: Path, plot_size: float) -> list[Path]:
    """Another canopy raster of the same ground, labelled plots, 25 of those, and labelled points."""
    paths = [FOLDER / f"{image.stem}_{name}" for name in ("other.tif", "plots.gpkg", "support.gpkg", "points.gpkg")]
    other, plots, support, points = map(str, paths)
    if not paths[-1].exists():
        run(PredictJob(Raster(str(image)), height=other, threshold=0.35))
        run(LabelPlotsJob(Raster(other), output=plots, plot_size=plot_size))
        run(SuggestSupportJob(Raster(str(image)), plots=Polygons(plots), output=str(GPKG)))
        run(LabelPlotsJob(Raster(other), output=support, plots=Polygons(str(GPKG))))
        meta, _, places, _ = pyogrio.raw.read(run(SamplePointsJob(Raster(str(heights)), str(GPKG)))["output"])
        labels = np.random.default_rng(0).integers(2, size=len(places))
        pyogrio.raw.write(points, places, [labels], ["label"], geometry_type="Point", crs=meta["crs"])
    return paths


@cache
def _network() -> Path:
    return peer.export(FOLDER / "peer.onnx")


def _onnx(image: Path) -> Callable[[], None]:
    """Imagery that is not at 1 m goes through gdalwarp first."""
    network, warped = _network(), FOLDER / "warped.tif"

    def predict() -> None:
        with rasterio.open(image) as file:
            ready = file.res == (1, 1)
        if not ready:
            options = ["-overwrite", "-multi", "-t_srs", "EPSG:26916", "-tr", "1", "1", "-r", "average"]
            subprocess.run(["gdalwarp", *options, image, warped], check=True, capture_output=True)
        peer.predict(network, image if ready else warped, *MAPS.values())

    return predict


def _library_matching(image: Path, method: str) -> None:
    with rasterio.open(image) as file, rasterio.open(image) as reference:
        both = (np.ascontiguousarray(each.read().transpose(1, 2, 0)) for each in (file, reference))
        matched = matching_peers.theirs(*both, Matching(method))  # type: ignore[call-arg,arg-type]
        with rasterio.open(TIF, "w", **file.profile, zlevel=1) as copy:
            copy.write(matched.transpose(2, 0, 1))
