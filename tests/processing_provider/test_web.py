import numpy as np
import processing
import pytest
import rasterio
from PIL import Image
from qgis.core import QgsProcessingException, QgsProcessingFeedback, QgsRasterLayer
from rasterio.transform import from_origin
from rasterio.vrt import WarpedVRT
from rasterio.warp import transform_bounds

from tests.processing_provider.test_algorithms import run_as_task
from tests.rasters import read

ZOOM, HALF_WORLD = 18, 20037508.342789244
AREA = "447040,447240,4636760,4636960 [EPSG:32616]"


@pytest.fixture
def xyz(town_files, tmp_path):
    side = 2 * HALF_WORLD / 2**ZOOM
    with rasterio.open(town_files[0]) as file:
        west, south, east, north = transform_bounds(file.crs, "EPSG:3857", *file.bounds)
        for x in range(int((west + HALF_WORLD) / side), int((east + HALF_WORLD) / side) + 1):
            for y in range(int((HALF_WORLD - north) / side), int((HALF_WORLD - south) / side) + 1):
                place = from_origin(x * side - HALF_WORLD, HALF_WORLD - y * side, side / 256, side / 256)
                with WarpedVRT(file, crs="EPSG:3857", transform=place, width=256, height=256, add_alpha=True) as tile:
                    Image.fromarray(tile.read().transpose(1, 2, 0)).save(tmp_path / f"{ZOOM}_{x}_{y}.png")
    return QgsRasterLayer(f"type=xyz&url={tmp_path.as_uri()}/{{z}}_{{x}}_{{y}}.png&zmin=0&zmax={ZOOM}", "Tiles", "wms")


def test_tiles_give_the_same_map_as_the_file(xyz, town_files, tmp_path):
    parameters = {"INPUT": xyz, "AREA": AREA, "COVER": str(tmp_path / "web.tif")}
    ok, results = run_as_task("predict", parameters, QgsProcessingFeedback())
    assert ok
    from_file = processing.run(
        "canopy:predict", {"INPUT": str(town_files[0]), "AREA": AREA, "COVER": "TEMPORARY_OUTPUT"}
    )
    assert np.mean(read(results["COVER"]) == read(from_file["COVER"])) > 0.97


@pytest.mark.parametrize(
    ("area", "cause"),
    [
        (None, "Choose an AREA"),
        ("-88,-87,41,42 [EPSG:4326]", "limit"),
        ("-87.001,-87,41,41.001 [EPSG:4326]", "no valid pixels"),
    ],
)
def test_unusable_areas_are_refused(xyz, area, cause):
    with pytest.raises(QgsProcessingException, match=cause):
        processing.run("canopy:predict", {"INPUT": xyz, "AREA": area, "COVER": "TEMPORARY_OUTPUT"})
