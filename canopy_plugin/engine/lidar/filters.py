"""Square neighbourhood filters, to which NaN is simply absent."""

import cv2
import numpy as np

_FAR = np.float32(1e30)


def box_sum(values: np.ndarray, radius: int) -> np.ndarray:
    side = (2 * radius + 1,) * 2
    return cv2.boxFilter(
        values.astype(np.float32, copy=False), -1, side, normalize=False, borderType=cv2.BORDER_CONSTANT
    )


def dilate(values: np.ndarray, radius: int) -> np.ndarray:
    """The greatest value nearby; for a mask, whether any is set."""
    kernel = np.ones((2 * radius + 1,) * 2, np.uint8)
    if values.dtype == bool:
        return cv2.dilate(values.view(np.uint8), kernel).view(bool)
    greatest = cv2.dilate(np.fmax(values, -_FAR), kernel)
    return np.where(greatest > -_FAR, greatest, np.nan)


def erode(values: np.ndarray, radius: int) -> np.ndarray:
    return ~dilate(~values, radius) if values.dtype == bool else -dilate(-values, radius)
