"""Per-tile statistics of the training imagery, which let new imagery be compared with it."""

from collections.abc import Sequence

import cv2
import numpy as np

from ..matching.colour import histograms
from ..matching.look import BANK_TILE
from .patches import Patch, odds

TILES = 128
FREQUENCIES = 4  # cycles per tile kept on each side of zero


def source_statistics(patches: Sequence[Patch], seed: int) -> dict[str, np.ndarray]:
    """Arrays with one row for each of up to TILES random tiles that are wholly valid."""
    chance = np.random.default_rng(seed)
    rows: list[dict[str, np.ndarray]] = []
    for index in chance.choice(len(patches), 4 * TILES, p=odds(patches)):
        pixels = patches[index].pixels
        top, left = (chance.integers(max(side - BANK_TILE, 0) + 1) for side in pixels.shape)
        tile = pixels[top : top + BANK_TILE, left : left + BANK_TILE]
        if tile["valid"].all() and len(rows) < TILES:
            missing = [(0, BANK_TILE - side) for side in tile.shape]
            rows.append(_describe(np.pad(tile["rgb"], [*missing, (0, 0)], "symmetric")))
    return {name: np.stack([row[name] for row in rows]) for name in (rows[0] if rows else ())}


def _describe(rgb: np.ndarray) -> dict[str, np.ndarray]:
    colours = rgb.reshape(-1, 3)
    amplitude = abs(np.fft.fft2(rgb.transpose(2, 0, 1), norm="forward"))
    low = np.arange(-FREQUENCIES, FREQUENCIES + 1)
    return {
        "rgb_histogram": histograms(rgb).astype(np.int16),
        "lab_histogram": histograms(cv2.cvtColor(rgb, cv2.COLOR_RGB2LAB)).astype(np.int16),
        "mean": colours.mean(axis=0, dtype=np.float32),
        "covariance": np.cov(colours.T, dtype=np.float32),
        "spectrum": amplitude[:, low[:, None], low].astype(np.float32),
    }
