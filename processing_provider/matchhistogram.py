"""canopy:matchhistogram"""

from .base import tr
from .matchbase import MatchAlgorithm


class MatchHistogram(MatchAlgorithm):
    def displayName(self) -> str:
        return tr("Match histograms (RGB)")

    def about(self) -> str:
        return tr(
            "Recolours an image so that its red, green and blue each have the brightness distribution of a reference."
        )
