"""canopy:matchlab"""

from .base import tr
from .matchbase import MatchAlgorithm


class MatchLab(MatchAlgorithm):
    def displayName(self) -> str:
        return tr("Match histograms (LAB)")

    def about(self) -> str:
        return tr(
            "Recolours an image so that its lightness and its two colour axes (CIELAB) each have the distribution "
            "of a reference. Unlike RGB matching, this changes saturation too."
        )
