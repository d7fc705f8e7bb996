"""Styling results as they load."""

from qgis.core import (
    QgsClassificationPrettyBreaks,
    QgsColorBrewerColorRamp,
    QgsColorRamp,
    QgsFillSymbol,
    QgsGraduatedSymbolRenderer,
    QgsMapLayer,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsVectorLayer,
)

from .resources import STYLES

BOTTOM_TO_TOP = ("uncertainty", "probability", "cover", "height", "estimates", "support", "crowns", "tops")


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: str) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(
        self, layer: QgsMapLayer, context: QgsProcessingContext, feedback: QgsProcessingFeedback
    ) -> None:
        apply_style(layer, self._style)


def apply_style(layer: QgsMapLayer, style: str) -> None:
    if style == "estimates":
        _graduate(layer, "predicted")
    else:
        layer.loadNamedStyle(str(STYLES / f"{style}.qml"))
    layer.triggerRepaint()


def greens() -> QgsColorRamp:
    return QgsColorBrewerColorRamp("YlGn", 7)


def _graduate(layer: QgsVectorLayer, field: str) -> None:
    """Classes depend on the values, so no style file can hold them."""
    renderer = QgsGraduatedSymbolRenderer(field)
    renderer.setSourceSymbol(QgsFillSymbol.createSimple({"outline_style": "no"}))
    renderer.setSourceColorRamp(greens())
    method = QgsClassificationPrettyBreaks()
    method.setLabelTrimTrailingZeroes(True)
    renderer.setClassificationMethod(method)
    renderer.updateClasses(layer, 7)
    layer.setRenderer(renderer)
    layer.setOpacity(0.75)


def style_on_load(path: str, style: str, context: QgsProcessingContext) -> None:
    if context.willLoadLayerOnCompletion(path):
        # The context takes the C++ half; without a reference here, the Python half would be collected.
        _stylers.append(styler := _Styler(style))
        details = context.layerToLoadOnCompletionDetails(path)
        details.setPostProcessor(styler)
        details.layerSortKey = BOTTOM_TO_TOP.index(style)


_stylers: list[_Styler] = []
