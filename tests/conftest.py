import importlib.util
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from scripts import data
from scripts.synthetic import neighbourhood

ROOT = Path(__file__).parents[1]
os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")

# QGIS imports a plugin by its folder's name, and a checkout may have any name.
spec = importlib.util.spec_from_file_location("canopy", ROOT / "__init__.py", submodule_search_locations=[str(ROOT)])
sys.modules["canopy"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(sys.modules["canopy"])


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    os.environ["CANOPY_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def town():
    return neighbourhood()


@pytest.fixture(scope="session")
def town_files(town, tmp_path_factory):
    return town.save(tmp_path_factory.mktemp("town"))


@pytest.fixture(scope="session")
def city_file(town, tmp_path_factory):
    """Large enough that a prediction is still running when a test interrupts it."""
    from tests.rasters import repeat_as_mosaic

    return repeat_as_mosaic(town.rgb, tmp_path_factory.mktemp("city"), 20)


@pytest.fixture
def real_data():
    if not data.DATA.is_dir():
        pytest.skip(f"no real data at {data.DATA}; set CANOPY_DATA")
    return data.DATA
