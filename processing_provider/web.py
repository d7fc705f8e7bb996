"""Imagery that is not a file (WMS, XYZ and the like), rendered to one for the engine."""

import math

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsDistanceArea,
    QgsPointXY,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsRasterBlockFeedback,
    QgsRasterFileWriter,
    QgsRasterLayer,
    QgsRasterPipe,
    QgsRectangle,
)
from qgis.PyQt.QtCore import Qt, QThread

from ..canopy_plugin.engine.errors import CancelledError, InputError
from ..canopy_plugin.engine.jobs import Area, Raster
from .values import wkt_of

PIXEL_METRES = 0.5
CONTEXT_METRES = 96  # beyond the area, for the network to see
MAX_SQUARE_KM = 500


class WebImage:
    """Made on the main thread; `render` may run on any."""

    def __init__(self, layer: QgsRasterLayer, area: Area | None, context: QgsProcessingContext) -> None:
        if area is None:
            raise InputError(f"“{layer.name()}” is a web or database layer. Choose an AREA to fetch from it.")
        self._crs, self._transforms = layer.crs(), context.transformContext()
        self._pipe = QgsRasterPipe()
        self._pipe.set(layer.dataProvider().clone())
        self._pipe.set(layer.renderer().clone())
        self._pipe.renderer().setOpacity(1)
        self._pipe.moveToThread(None)
        self.raster = Raster(
            QgsProcessingUtils.generateTempFilename("imagery.tif", context), wkt_of(self._crs), layer.name()
        )

        box = self._in_layer_crs(area)
        metres_per_unit = self._metres_per_unit(box.center())
        if not (square_km := box.area() * metres_per_unit**2 / 1e6) <= MAX_SQUARE_KM:
            raise InputError(f"The area is {square_km:,.0f} km²; a web layer's limit is {MAX_SQUARE_KM}. Choose less.")
        box.grow(CONTEXT_METRES / metres_per_unit)
        # A tile level or a power of two, so that neighbouring areas are fetched on the same pixels.
        wanted = PIXEL_METRES / metres_per_unit
        levels = layer.dataProvider().nativeResolutions() or [2 ** round(math.log2(wanted))]
        self._pixel = min(levels, key=lambda level: abs(math.log(level / wanted)))
        edges = (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())
        self._extent = QgsRectangle(*(round(edge / self._pixel) * self._pixel for edge in edges))

    def render(self, feedback: QgsProcessingFeedback) -> None:
        self._pipe.moveToThread(QThread.currentThread())
        fetching = QgsRasterBlockFeedback()
        feedback.canceled.connect(fetching.cancel, Qt.ConnectionType.DirectConnection)
        writer = QgsRasterFileWriter(self.raster.path)
        columns, rows = (max(1, round(side / self._pixel)) for side in (self._extent.width(), self._extent.height()))
        result = writer.writeRaster(self._pipe, columns, rows, self._extent, self._crs, self._transforms, fetching)
        if feedback.isCanceled():
            raise CancelledError("Cancelled.")
        if result != Qgis.RasterFileWriterResult.Success:
            raise InputError(f"Cannot fetch {self.raster}. Check that it draws on the map, and that the disk has room.")
        for problem in fetching.errors():
            feedback.pushWarning(problem)

    def _in_layer_crs(self, area: Area) -> QgsRectangle:
        crs = QgsCoordinateReferenceSystem.fromWkt(area.crs) if area.crs else self._crs
        box = QgsRectangle(area.west, area.south, area.east, area.north)
        try:
            return QgsCoordinateTransform(crs, self._crs, self._transforms).transformBoundingBox(box)
        except QgsCsException as error:
            raise InputError(f"The area lies outside the CRS of {self.raster}. Check the area's CRS.") from error

    def _metres_per_unit(self, point: QgsPointXY) -> float:
        ruler = QgsDistanceArea()
        ruler.setSourceCrs(self._crs, self._transforms)
        ruler.setEllipsoid("EPSG:7030")
        step = 1e-4 if self._crs.isGeographic() else 1
        if metres := ruler.measureLine(point, QgsPointXY(point.x(), point.y() + step)):
            return float(metres / step)
        raise InputError(f"The area lies outside the CRS of {self.raster}. Check the area's CRS.")
