"""What QGIS loads."""

from __future__ import annotations

from typing import TYPE_CHECKING

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QIcon
from qgis.PyQt.QtWidgets import QAction

from ..processing_provider.base import tr
from ..processing_provider.provider import CanopyProvider
from ..processing_provider.resources import ICON
from .bridge.pool import engines

if TYPE_CHECKING:
    from qgis.gui import QgisInterface

    from .gui.dock import PickerDock

MENU = "&Canopy"


class CanopyPlugin:
    def __init__(self, iface: QgisInterface) -> None:
        self._iface = iface
        self.provider: CanopyProvider | None = None
        self.action: QAction | None = None
        self.picker: PickerDock | None = None

    def initProcessing(self) -> None:
        if self.provider is None:
            self.provider = CanopyProvider()
            QgsApplication.processingRegistry().addProvider(self.provider)

    def initGui(self) -> None:
        self.initProcessing()
        self.action = QAction(QIcon(str(ICON)), tr("Support picker"))
        self.action.triggered.connect(self._show_picker)
        self._iface.addPluginToRasterMenu(MENU, self.action)
        self._iface.addToolBarIcon(self.action)

    def unload(self) -> None:
        if self.picker is not None:
            self._iface.removeDockWidget(self.picker)
            self.picker.dispose()
        if self.action is not None:
            self._iface.removePluginRasterMenu(MENU, self.action)
            self._iface.removeToolBarIcon(self.action)
        if self.provider is not None:
            QgsApplication.processingRegistry().removeProvider(self.provider)
        self.provider = self.action = self.picker = None
        engines.shut_down()

    def _show_picker(self) -> None:
        if self.picker is None:
            from .gui.dock import PickerDock  # QGIS starts faster without it

            self.picker = PickerDock(self._iface.mapCanvas())
            self._iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.picker)
        elif self.picker.picking is None:
            self.picker.resume()
        self.picker.setUserVisible(True)
