import pytest

import canopy


@pytest.fixture(scope="session", autouse=True)
def plugin(qgis_app, qgis_processing, qgis_iface):
    plugin = canopy.classFactory(qgis_iface)
    plugin.initGui()
    yield plugin
    plugin.unload()
