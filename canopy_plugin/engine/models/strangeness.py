"""Signs that imagery is unlike the sharp, leaf-on colour photos that models learn from."""

import math
from collections import Counter

import cv2
import numpy as np

COLOUR_PIXELS = 16_384  # of each window
DETAIL_SIDE = 256
# Each limit lies well outside the range of the bundled models' training imagery.
MAX_CRIMSON = 0.06
MIN_GREEN, MIN_GREEN_CANOPY = 0.03, 0.15
MIN_SHARPNESS, MIN_CONTRAST = 0.33, 2.0
# Less ground than this may be one red roof or one ploughed field.
MIN_PIXELS, MIN_PIXELS_WITHOUT_GREEN, MIN_CANOPY_PIXELS = 5_000, 40_000, 1_000

WARNINGS = {
    "false colour": "looks like false colour, with red vegetation. The model needs true red, green and blue: "
    "choose BANDS, or train a model on this imagery.",
    "leafless": "shows hardly any green leaves, as in winter, snow, desert or black and white. Bare trees are mostly "
    "missed: use a summer colour photo, or train a model on this imagery.",
    "blurred": "has little fine detail, as if enlarged from coarser pixels. Small trees will be missed.",
}


class Strangeness:
    """Gathers evidence window by window."""

    def __init__(self) -> None:
        self.sums: Counter[str] = Counter()

    def add(self, rgb: np.ndarray, valid: np.ndarray, canopy: np.ndarray) -> None:
        step = math.ceil(math.sqrt(valid.size / COLOUR_PIXELS))
        used = valid[::step, ::step]
        red, green, blue = rgb[::step, ::step][used].T.astype(np.float32)
        leafy, trees = (2 * green - red - blue > 0.05 * green) & (green > blue), canopy[::step, ::step][used]
        found = {"green": leafy, "canopy": trees, "green canopy": leafy & trees, "pixels": used}
        found["crimson"] = (red > 1.15 * green + 8) & (blue > green - 3)  # unlike brick and soil, which lack blue
        self.sums.update({name: step**2 * int(np.count_nonzero(where)) for name, where in found.items()})

        middle = tuple(slice(start := max(side - DETAIL_SIDE, 0) // 2, start + DETAIL_SIDE) for side in valid.shape)
        grey = cv2.cvtColor(rgb[middle].astype(np.float32), cv2.COLOR_RGB2GRAY)
        soft, softer = (cv2.GaussianBlur(grey, (0, 0), sigma) for sigma in (0.8, 2.5))
        inner = cv2.erode(valid[middle].astype(np.uint8), np.ones((15, 15))) > 0
        fine, broad = (round(float(np.square(detail[inner]).sum())) for detail in (grey - soft, soft - softer))
        self.sums.update(fine=fine, broad=broad, inner=int(inner.sum()))

    def signs(self) -> tuple[str, ...]:
        """Keys of WARNINGS."""
        sums, signs = self.sums, []
        no_green = sums["pixels"] >= MIN_PIXELS_WITHOUT_GREEN and sums["green"] < MIN_GREEN * sums["pixels"]
        bare_trees = sums["canopy"] >= MIN_CANOPY_PIXELS and sums["green canopy"] < MIN_GREEN_CANOPY * sums["canopy"]
        if sums["pixels"] >= MIN_PIXELS and sums["crimson"] > MAX_CRIMSON * sums["pixels"]:
            signs.append("false colour")
        elif no_green or bare_trees:
            signs.append("leafless")
        textured = sums["inner"] >= MIN_PIXELS and sums["broad"] > MIN_CONTRAST**2 * sums["inner"]
        if textured and sums["fine"] < MIN_SHARPNESS**2 * sums["broad"]:
            signs.append("blurred")
        return tuple(signs)
