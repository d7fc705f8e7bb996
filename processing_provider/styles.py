"""Styling results as they load."""

from qgis.core import (
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
)

from .resources import STYLES

BOTTOM_TO_TOP = ("uncertainty", "probability", "cover", "height", "crowns", "tops")


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: str) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        layer.loadNamedStyle(str(STYLES / f"{self._style}.qml"))
        layer.triggerRepaint()


def style_on_load(path: str, style: str, context: QgsProcessingContext) -> None:
    if context.willLoadLayerOnCompletion(path):
        # The context takes the C++ half; without a reference here, the Python half would be collected.
        _stylers.append(styler := _Styler(style))
        details = context.layerToLoadOnCompletionDetails(path)
        details.setPostProcessor(styler)
        details.layerSortKey = BOTTOM_TO_TOP.index(style)


_stylers: list[_Styler] = []
