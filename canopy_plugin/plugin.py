"""What QGIS loads."""

from __future__ import annotations

from qgis.core import QgsApplication

from ..processing_provider.provider import CanopyProvider
from .bridge.pool import engines


class CanopyPlugin:
    def __init__(self) -> None:
        self.provider: CanopyProvider | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = CanopyProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()

    def unload(self) -> None:
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
            self.provider = None
        engines.shut_down()
