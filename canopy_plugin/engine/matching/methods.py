"""The four ways to give one image the look of another."""

import math
from itertools import permutations

import cv2
import numpy as np
from scipy import fft

from .colour import LAB_LEVELS, lab_levels, lab_of_levels, rgb_of_lab
from .look import Look, Sample

PROBE_PIXELS = 65_536
DOMINANT_SHARE = 0.1
FAINT = 1e-6


class Recolouring:
    """Fitted on a sample of a region, and applied to any part of it or its surroundings."""

    def __init__(self, sample: Sample, reference: Look) -> None:
        raise NotImplementedError

    def apply(self, rgb: np.ndarray, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
        """`corner` is the row and column of `rgb` within the region."""
        raise NotImplementedError

    def probe(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        """Some of the sample's pixels, before and after."""
        before = _thinned(sample.pixels)
        return before, self.apply(before)


class Histogram(Recolouring):
    """Each band of RGB gets the reference's distribution."""

    def __init__(self, sample: Sample, reference: Look) -> None:
        self._table = np.rint(_quantile_table(sample.rgb_histogram, reference.rgb_histogram)).astype(np.uint8)[None]

    def apply(self, rgb: np.ndarray, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
        return cv2.LUT(rgb, self._table)


class Lab(Recolouring):
    """Lightness and the two colour axes of CIELAB each get the reference's distribution."""

    def __init__(self, sample: Sample, reference: Look) -> None:
        self._table = lab_of_levels(_quantile_table(sample.lab_histogram, reference.lab_histogram)).T.ravel()

    def apply(self, rgb: np.ndarray, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
        entries: np.ndarray = cv2.add(lab_levels(rgb), np.arange(4.0) * LAB_LEVELS)
        return rgb_of_lab(self._table.take(entries, mode="clip"))


class Pda(Recolouring):
    """Pixel distribution adaptation: the cloud of colours is moved and turned onto the reference's axes."""

    def __init__(self, sample: Sample, reference: Look) -> None:
        (mean, covariance), (their_mean, their_covariance) = sample.moments, reference.moments
        # An axis along which one image does not vary is arbitrary, so it follows the other's.
        own = np.linalg.eigh(covariance + FAINT * their_covariance)[1]
        theirs = np.linalg.eigh(their_covariance + FAINT * covariance)[1]
        # Each axis goes to the one that points most nearly its way. Paired by rank and with
        # arbitrary signs, they would swap light for dark, or turn red roofs green.
        pairings = (theirs[:, order] for order in permutations(range(3)))
        theirs = max(pairings, key=lambda axes: abs(np.sum(own * axes, axis=0)).sum())
        rotation = (theirs * np.copysign(1, np.sum(own * theirs, axis=0))) @ own.T
        self._matrix = np.column_stack([rotation, their_mean - rotation @ mean])

    def apply(self, rgb: np.ndarray, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
        return cv2.transform(rgb, self._matrix)


class Fda(Recolouring):
    """Fourier domain adaptation: long waves keep their place, but get the reference's amplitudes."""

    def __init__(self, sample: Sample, reference: Look) -> None:
        overview = sample.overview
        assert overview  # nosec B101
        cycles = [_swapped_cycles(reach, side) for reach, side in zip(overview.reach, overview.shape, strict=True)]
        own = overview.waves[np.ix_(*cycles)]
        amplitudes = reference.spectrum.as_seen_in(overview.extent, cycles)
        is_mean = np.outer(cycles[0] == 0, cycles[1] == 0)[..., None]
        amplitudes *= np.where(is_mean, 1, math.sqrt(overview.valid.mean()))
        # A wave that the image lacks has no place, so a flat image stays flat.
        swapped = np.isfinite(amplitudes) & (is_mean | (abs(own) > 1e-4))
        change = np.zeros_like(overview.waves)
        change[np.ix_(*cycles)] = np.where(swapped, amplitudes * np.exp(1j * np.angle(own)) - own, 0)
        self._correction = np.ascontiguousarray(fft.ifft2(change, axes=(0, 1), norm="forward").real)
        self._factor = overview.factor

    def apply(self, rgb: np.ndarray, corner: tuple[int, int] = (0, 0)) -> np.ndarray:
        top, left = (np.array(corner) + 0.5) / self._factor - 0.5
        correction = cv2.warpAffine(
            self._correction,
            np.array([[1 / self._factor, 0, left], [0, 1 / self._factor, top]]),
            rgb.shape[1::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REFLECT,
        )
        return cv2.add(rgb, correction, dtype=cv2.CV_8U)

    def probe(self, sample: Sample) -> tuple[np.ndarray, np.ndarray]:
        assert sample.overview  # nosec B101
        before, cells = _thinned(sample.pixels), _thinned(np.flatnonzero(sample.overview.valid)[None])
        return before, cv2.add(before, self._correction.reshape(-1, 3)[cells], dtype=cv2.CV_8U)


BY_NAME: dict[str, type[Recolouring]] = {"histogram": Histogram, "lab": Lab, "fda": Fda, "pda": Pda}


def _quantile_table(own: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """For each (level, band), the reference's level at the same quantile."""
    columns = []
    for counts, their_counts in zip(own, theirs, strict=True):
        shares, levels = counts / counts.sum(), their_counts.nonzero()[0]
        # A level usually goes to the top of its quantiles, which would turn a flat image white.
        quantiles = shares.cumsum() - np.maximum(shares - DOMINANT_SHARE, 0) / (1 - DOMINANT_SHARE) / 2
        columns.append(np.interp(quantiles, their_counts[levels].cumsum() / their_counts.sum(), levels))
    return np.column_stack(columns)


def _swapped_cycles(reach: int, side: int) -> np.ndarray:
    """The slightly off-centre range that albumentations, and so the paper, swaps; but always with the mean."""
    return np.union1d(np.arange(-reach, reach) - (1 - side % 2), [0])


def _thinned(pixels: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(pixels[:, :: math.ceil(pixels.shape[1] / PROBE_PIXELS)])
