"""canopy:lidarchm"""

from __future__ import annotations

from qgis.core import (
    QgsProcessingFeedback,
    QgsProcessingParameterCrs,
    QgsProcessingParameterRasterDestination,
)

from ..canopy_plugin.engine.jobs import LidarChmJob, Results
from . import parameters
from .base import CanopyAlgorithm, Parameters, tr
from .clouds import PointClouds, clouds_of
from .styles import style_on_load
from .values import Values


class LidarChm(CanopyAlgorithm):
    group_id = "lidar"

    def displayName(self) -> str:
        return tr("Canopy height from LiDAR")

    def tags(self) -> list[str]:
        return tr("chm,las,laz,copc,point cloud,dtm,dsm,height above ground,tree").split(",")

    def shortHelpString(self) -> str:
        return tr(
            "Makes one canopy raster from any number of LAS, LAZ or COPC files, or from a virtual point cloud: "
            "height in metres under trees, 0 where there are none, nodata where there are no points.\n"
            "The cloud need not be classified. Ground is found where class 2 is missing, and roofs are told from "
            "crowns where buildings have no class. Feet become metres.\n"
            "The terrain (DTM) and surface (DSM) are optional, and in metres too."
        )

    def initAlgorithm(self, configuration: Parameters | None = None) -> None:
        self.add(PointClouds("INPUT", tr("Point clouds")))
        self.add(
            QgsProcessingParameterCrs("CRS", tr("CRS of the point clouds"), optional=True),
            tr("For files whose own CRS is missing or wrong."),
        )
        self.add(parameters.number(LidarChmJob, "RESOLUTION", tr("Pixel size (m)")))
        self.add(parameters.min_height(LidarChmJob), advanced=True)
        self.add(parameters.z_unit(LidarChmJob), tr("auto takes the file's, or else its horizontal unit."), True)
        for name, label in (
            ("FILL_GAPS", tr("Fill small gaps between points")),
            ("FILL_PITS", tr("Fill pits in crowns")),
            ("FIND_ROOFS", tr("Remove roofs among unclassified points")),
        ):
            self.add(parameters.switch(LidarChmJob, name, label), advanced=True)
        self.add(parameters.scheduler(), advanced=True)
        self.add(QgsProcessingParameterRasterDestination("OUTPUT", tr("Canopy height")))
        for name, label in (("DTM", tr("Terrain (DTM)")), ("DSM", tr("Surface (DSM)"))):
            self.add(QgsProcessingParameterRasterDestination(name, label, optional=True, createByDefault=False))

    def execute(self, values: Values, feedback: QgsProcessingFeedback) -> Results:
        job = LidarChmJob(
            clouds_of(values, "INPUT", values.crs("CRS")),
            values.output_layer("OUTPUT") or "",
            values.output_layer("DTM"),
            values.output_layer("DSM"),
            **values.settings("RESOLUTION", "MIN_HEIGHT", "Z_UNIT", "FILL_GAPS", "FILL_PITS", "FIND_ROOFS"),
            **values.settings("SCHEDULER"),
        )
        results = self.run_job(job, feedback)
        style_on_load(job.output, "height", values.context)
        return results
