import gc

import pytest
from qgis.core import QgsMapLayer, QgsProject
from qgis.PyQt import sip

import canopy


@pytest.fixture(scope="session", autouse=True)
def plugin(qgis_app, qgis_processing, qgis_iface):
    plugin = canopy.classFactory(qgis_iface)
    plugin.initGui()
    yield plugin
    plugin.unload()
    # PyQGIS never frees an algorithm's exception, nor so the calling test's layers. Any left crash Python on exit.
    QgsProject.instance().clear()
    for leftover in gc.get_objects():
        if issubclass(type(leftover), QgsMapLayer) and not sip.isdeleted(leftover) and sip.ispyowned(leftover):
            sip.delete(leftover)
