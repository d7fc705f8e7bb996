"""The low frequencies of an image. Arrays are (row, column, band), and pairs are (down, across)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft


@dataclass(frozen=True)
class Spectrum:
    """Fourier amplitudes around a central mean, of an image that is `extent` metres in size."""

    amplitudes: np.ndarray
    extent: tuple[float, float]

    def as_seen_in(self, extent: tuple[float, float], cycles: list[np.ndarray]) -> np.ndarray:
        """The amplitudes that the same landscape would have in an image of another extent.

        They are NaN at wavelengths too long or too short for this spectrum to know.
        """
        centre = np.array(self.amplitudes.shape[:2]) // 2
        down, across = (
            np.rint(n * own / other).astype(int) for n, own, other in zip(cycles, self.extent, extent, strict=True)
        )
        # The waves of a larger image share the same variance among more frequencies.
        scale = math.sqrt(math.prod(self.extent) / math.prod(extent))
        found = (
            scale
            * self.amplitudes[
                np.ix_((down + centre[0]) % (2 * centre[0] + 1), (across + centre[1]) % (2 * centre[1] + 1))
            ]
        )
        found[np.ix_(down == 0, across == 0)] = found[abs(down) > centre[0]] = found[:, abs(across) > centre[1]] = (
            np.nan
        )
        found[np.ix_(cycles[0] == 0, cycles[1] == 0)] = self.amplitudes[tuple(centre)]
        return found


@dataclass(frozen=True)
class Overview:
    """An image of `shape` pixels and `extent` metres, averaged in squares of `factor`. Gaps hold the mean."""

    means: np.ndarray
    valid: np.ndarray
    factor: int
    shape: tuple[int, int]
    extent: tuple[float, float]
    wavelength: float

    @cached_property
    def waves(self) -> np.ndarray:
        return fft.fft2(self.means, axes=(0, 1), norm="forward")

    @property
    def reach(self) -> list[int]:
        """How many cycles of the wavelength fit along each axis, short of what the overview cannot show."""
        return [
            min(int(metres / self.wavelength + 0.01), side // 4)
            for metres, side in zip(self.extent, self.valid.shape, strict=True)
        ]

    def spectrum(self) -> Spectrum:
        cycles = [np.arange(-n - 1, n + 2) % side for n, side in zip(self.reach, self.valid.shape, strict=True)]
        amplitudes = abs(self.waves[np.ix_(*cycles)]) / math.sqrt(self.valid.mean())  # gaps hold no variance
        amplitudes[len(cycles[0]) // 2, len(cycles[1]) // 2] = abs(self.waves[0, 0])
        return Spectrum(amplitudes, self.extent)
