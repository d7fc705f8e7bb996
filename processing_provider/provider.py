"""The Canopy group in the Processing toolbox."""

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from ..canopy_plugin import __version__
from .canopychange import CanopyChange
from .comparematching import CompareMatching
from .detecttrees import DetectTrees
from .estimatearea import EstimateArea
from .evaluate import Evaluate
from .fewshot import FewShot
from .labelplots import LabelPlots
from .lidarchm import LidarChm
from .makelabels import MakeLabels
from .matchfda import MatchFda
from .matchhistogram import MatchHistogram
from .matchlab import MatchLab
from .matchpda import MatchPda
from .predict import Predict
from .resources import ICON
from .samplepoints import SamplePoints
from .setupengine import SetupEngine
from .suggestsupport import SuggestSupport
from .train import Train
from .trainfewshot import TrainFewShot
from .zonalcanopy import ZonalCanopy

ALGORITHMS = (
    *(Predict, Train, Evaluate),
    *(MatchHistogram, MatchLab, MatchFda, MatchPda, CompareMatching),
    *(LidarChm, MakeLabels, DetectTrees, LabelPlots),
    *(SuggestSupport, FewShot, TrainFewShot),
    *(ZonalCanopy, CanopyChange, SamplePoints, EstimateArea),
    SetupEngine,
)


class CanopyProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "canopy"

    def name(self) -> str:
        return "Canopy"

    def versionInfo(self) -> str:
        return __version__

    def icon(self) -> QIcon:
        return QIcon(str(ICON))

    def svgIconPath(self) -> str:
        return str(ICON)

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        return ["tif", "tiff"]

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())
