"""Which Python runs the engine, and in what environment."""

import os
import sys
from pathlib import Path

from ..engine.errors import CanopyError

PACKAGE_PARENT = Path(__file__).resolve().parents[2]
# These point into QGIS's installation, and break the libraries of any other.
QGIS_PATHS = ("PYTHONHOME", "PROJ_LIB", "PROJ_DATA", "GDAL_DATA", "GDAL_DRIVER_PATH", "GEOTIFF_CSV")


def engine_python() -> Path:
    """The interpreter named by CANOPY_PYTHON, or else QGIS's own. `sys.executable` may be QGIS itself."""
    python = Path(os.environ.get("CANOPY_PYTHON", "").strip('" ') or _qgis_python()).absolute()
    if not python.is_file():
        raise CanopyError(
            f"Canopy's engine cannot start: there is no Python at {python}. Set the environment variable "
            "CANOPY_PYTHON to a Python that has the engine's packages; see docs/install.md."
        )
    return python


def engine_environment(python: Path) -> dict[str, str]:
    foreign = python.parent != _qgis_python().parent
    inherited = {name: value for name, value in os.environ.items() if not (foreign and name in QGIS_PATHS)}
    return inherited | {
        "PYTHONPATH": str(PACKAGE_PARENT),  # in place of QGIS's
        "PYTHONUTF8": "1",
        "PROJ_NETWORK": "OFF",  # when on but offline, a datum shift returns infinity
    }


def _qgis_python() -> Path:
    return Path(sys.exec_prefix, "python.exe" if sys.platform == "win32" else "bin/python3")
