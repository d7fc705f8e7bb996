"""Histograms in RGB and in CIELAB."""

import cv2
import numpy as np

# Colours vary so little in a and b that 8 bits of them would cost several grey levels.
LAB_SUBLEVELS = 16
LAB_LEVELS = 256 * LAB_SUBLEVELS
# From L, a and b to OpenCV's 8-bit scale, which model files use.
_SCALE, _OFFSET = np.array([2.55, 1, 1]), np.array([0, 128, 128])

_SHARES = np.arange(256) / 255
_LINEAR = np.where(_SHARES > 0.04045, ((_SHARES + 0.055) / 1.055) ** 2.4, _SHARES / 12.92).astype(np.float32)
_TO_LEVELS = np.column_stack([np.diag(_SCALE), _OFFSET + 0.5]) * LAB_SUBLEVELS


def lab_levels(rgb: np.ndarray) -> np.ndarray:
    """An 8-bit image as CIELAB, in LAB_LEVELS whole steps."""
    # OpenCV's conversion straight from sRGB interpolates in a coarse table. From linear RGB it is exact.
    return cv2.transform(cv2.cvtColor(cv2.LUT(rgb, _LINEAR), cv2.COLOR_LRGB2Lab), _TO_LEVELS).astype(np.uint16)


def lab_of_levels(levels: np.ndarray) -> np.ndarray:
    """L, a and b, by the last axis."""
    return (((levels + 0.5) / LAB_SUBLEVELS - 0.5 - _OFFSET) / _SCALE).astype(np.float32)


def rgb_of_lab(lab: np.ndarray) -> np.ndarray:
    return cv2.convertScaleAbs(cv2.cvtColor(lab, cv2.COLOR_Lab2RGB), alpha=255)


def histograms(image: np.ndarray, levels: int = 256) -> np.ndarray:
    """Counts (band, level)."""
    counts = [cv2.calcHist([image], [band], None, [levels], [0, levels]) for band in range(3)]
    return np.reshape(counts, (3, levels)).astype(np.float64)


def entropy(rgb: np.ndarray) -> float:
    """Shannon entropy in bits, averaged over the bands."""
    shares = histograms(rgb).ravel() / (rgb.size / 3)
    shares = shares[shares > 0]
    return float(-shares @ np.log2(shares) / 3)
