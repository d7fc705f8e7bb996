import pytest

from scripts.check_imports import violations


@pytest.mark.parametrize(
    ("file", "line", "allowed"),
    [
        ("canopy_plugin/engine/predict.py", "import torch", True),
        ("canopy_plugin/engine/predict.py", "from qgis.core import Qgis", False),
        ("canopy_plugin/engine/predict.py", "from ..bridge.pool import engines", False),
        ("canopy_plugin/engine/jobs/base.py", "import numpy", False),
        ("canopy_plugin/bridge/pool.py", "from ..engine.jobs import Job", True),
        ("canopy_plugin/bridge/pool.py", "from ...processing_provider.base import tr", False),
        ("processing_provider/predict.py", "from ..canopy_plugin.engine.predict import run", False),
        ("processing_provider/predict.py", "import rasterio", False),
    ],
)
def test_direction(tmp_path, file, line, allowed):
    (tmp_path / file).parent.mkdir(parents=True)
    (tmp_path / file).write_text(line)
    assert (not list(violations(tmp_path))) == allowed
