"""Random crops that vary as imagery does between cameras, seasons and places."""

import os
from collections.abc import Sequence

import cv2
import numpy as np

from .patches import Patch, odds

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # or importing it asks the network for a newer version
import albumentations

MAX_ZOOM = 1.35
RESAMPLED_SHARE = 0.6
CUT_SHARE = 0.2
PASTED_SHARE = 0.6


class CropSampler:
    """Draws seeded batches of RGB, validity, cover and height, evenly over the labelled pixels.

    Unless `augmented`, crops are only mirrored and turned by right angles.
    """

    def __init__(self, patches: Sequence[Patch], side: int, seed: int, augmented: bool = True) -> None:
        self._patches, self._side, self._augmented = patches, side, augmented
        self._cumulative = odds(patches).cumsum()
        self._random = np.random.default_rng(seed)
        self._recolour = photometric(seed) if augmented else albumentations.NoOp()

    def batch(self, size: int) -> list[np.ndarray]:
        return [np.stack(part) for part in zip(*(self._example() for _ in range(size)), strict=True)]

    def _example(self) -> list[np.ndarray]:
        planes = self._crop()
        if not self._augmented:
            return planes
        if self._random.random() < PASTED_SHARE:
            # Two places in one crop stop the network from judging a pixel by the colour of its whole scene.
            part = self._corner()
            for plane, other in zip(planes, self._crop(), strict=True):
                plane[part] = other[part]
        _, valid, cover, _ = planes
        if self._random.random() < CUT_SHARE:  # teaches it the edges of images and of nodata
            outside = np.ones_like(valid)
            outside[self._corner()] = False
            valid[outside], cover[outside] = False, np.nan
        return planes

    def _crop(self) -> list[np.ndarray]:
        chance = self._random
        patch = self._patches[int(np.searchsorted(self._cumulative, chance.random()))]
        labelled = patch.known_pixel(chance.choice(patch.labelled))
        sides = np.array(patch.pixels.shape)
        margin = np.minimum(sides // 2, self._side // 3)  # keeps most of the crop on the patch
        row, column = np.clip(labelled, margin, sides - margin)
        if self._augmented and chance.random() < RESAMPLED_SHARE:
            angle, zoom, smooth = chance.uniform(0, 360), MAX_ZOOM ** chance.uniform(-1, 1), cv2.INTER_LINEAR
        else:
            angle, zoom, smooth = 90 * int(chance.integers(4)), 1, cv2.INTER_NEAREST
        matrix = cv2.getRotationMatrix2D((0, 0), angle, zoom)
        matrix[0] *= chance.choice((-1, 1))
        top, left = max(row - self._side, 0), max(column - self._side, 0)  # no turn or zoom reaches further
        near = patch.pixels[top : row + self._side, left : column + self._side]
        matrix[:, 2] = self._side // 2 - matrix[:, :2] @ (column - left, row - top)

        def warp(name: str, dtype: type, method: int) -> np.ndarray:
            # Mirroring fills the crop, so even a small forest plot teaches closed forest.
            plane: np.ndarray = near[name].astype(dtype)
            return cv2.warpAffine(plane, matrix, (self._side,) * 2, flags=method, borderMode=cv2.BORDER_REFLECT)

        return [
            self._recolour(image=warp("rgb", np.uint8, cv2.INTER_CUBIC if smooth else smooth))["image"],
            warp("valid", np.uint8, cv2.INTER_NEAREST) > 0,
            warp("cover", np.float32, smooth),
            warp("height", np.float32, cv2.INTER_NEAREST) * np.float32(zoom**0.5),  # wider crowns are taller
        ]

    def _corner(self) -> tuple[slice, slice]:
        lengths = self._random.integers(self._side // 3, self._side + 1, 2)
        rows, columns = (slice(n) if self._random.random() < 0.5 else slice(-n, None) for n in lengths)
        return rows, columns


def photometric(seed: int) -> albumentations.Compose:
    return albumentations.Compose(
        [
            albumentations.RandomGamma((60, 150), p=0.4),
            albumentations.ColorJitter((0.65, 1.45), (0.65, 1.4), (0.5, 1.6), (-0.05, 0.05), p=0.6),
            albumentations.MultiplicativeNoise((0.88, 1.12), per_channel=True, p=0.4),
            albumentations.RGBShift((-12, 12), (-12, 12), (-12, 12), p=0.3),
            albumentations.OneOf(
                [
                    albumentations.GaussianBlur(sigma_limit=(0.4, 1.0)),
                    albumentations.UnsharpMask((3, 5), alpha=(0.3, 1.0), threshold=0),
                    albumentations.ImageCompression(quality_range=(50, 95)),
                ],
                p=0.35,
            ),
        ],
        seed=seed,
    )
