"""canopy:matchpda"""

from .base import tr
from .matchbase import MatchAlgorithm


class MatchPda(MatchAlgorithm):
    def displayName(self) -> str:
        return tr("Match pixel distribution (PDA)")

    def about(self) -> str:
        return tr(
            "Recolours an image by moving its mean colour, and turning its principal colour axes, onto those of a "
            "reference. Contrast is kept."
        )
