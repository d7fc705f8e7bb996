"""canopy:matchfda"""

from .base import tr
from .matchbase import MatchAlgorithm


class MatchFda(MatchAlgorithm):
    def displayName(self) -> str:
        return tr("Match Fourier amplitudes (FDA)")

    def about(self) -> str:
        return tr(
            "Recolours an image by giving its mean colour and its broad patterns the strength that they have in a "
            "reference. Fine detail is kept."
        )

    def numbers(self) -> dict[str, tuple[str, str]]:
        wavelength = tr("Shortest wavelength to change (m)"), tr("Patterns smaller than this are kept as they are.")
        return {"WAVELENGTH": wavelength, **super().numbers()}
