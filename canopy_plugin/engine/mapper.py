"""One window of a prediction, from the imagery to the planes that are written. Local runs and clusters share it."""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rasterio.windows import Window

from .errors import InputError
from .feedback import Feedback
from .jobs import PredictJob
from .matching.matcher import Chosen
from .matching.onthefly import ModelView, with_matching
from .models import modelfile, stored
from .models.device import choose_device, choose_dtype
from .models.predictor import Predictor
from .models.strangeness import Strangeness
from .models.uncertainty import uncertainty
from .raster import output
from .raster.canopy import Canopy
from .raster.grid import area_bounds
from .raster.imagery import Imagery
from .raster.resample import Pixels
from .raster.windows import Tile, within

# Binary fractions far finer than the model's error, which compress several times better.
HEIGHT_STEP, PROBABILITY_STEP, UNCERTAINTY_STEP = 1 / 16, 1 / 1024, 1 / 256


class Seen(NamedTuple):
    """`parts` are those of the window that have imagery."""

    number: int
    pixels: Pixels
    parts: list[Tile]
    chosen: Chosen


class Mapped(NamedTuple):
    """`counts` are of known and canopy pixels, and `evidence` is of strangeness."""

    number: int
    planes: dict[str, np.ndarray]
    counts: dict[str, int]
    evidence: dict[str, int]
    chosen: Chosen

    def as_arrays(self) -> dict[str, np.ndarray]:
        return self.planes | {"notes": np.array(json.dumps(self[2:]))}

    @classmethod
    def from_arrays(cls, number: int, arrays: dict[str, np.ndarray]) -> "Mapped":
        return cls(number, arrays, *json.loads(arrays.pop("notes").item()))


class Mapper:
    def __init__(self, job: PredictJob, imagery: Imagery, feedback: Feedback) -> None:
        model = modelfile.load(stored.locate(job.model, job.model_file), job.encoder_folder, feedback)
        self.model = model = with_matching(model, job.matching, job.scope, job.strength)
        device = choose_device(job.device)
        self.predictor = Predictor(model, device, choose_dtype(device, job.precision))
        self.threshold, self._outputs = job.threshold or model.info.threshold, list(job.outputs)
        imagery.check_resolution(model.info.resolution, feedback)
        self.view = ModelView(imagery, model, feedback)
        grid = self.view.grid.overlap(*area_bounds(job.area, imagery.grid.crs)) if job.area else self.view.grid
        if not grid:
            raise InputError(f"The area does not overlap {job.image}. Check the area and its CRS, or leave it empty.")
        self.grid, self.tiling = grid, model.network.tiling(grid, job.window_size)

    def __call__(self, number: int) -> Mapped:
        return self.compute([self.read(number)])[0]

    def read(self, number: int) -> Seen:
        tile = self.tiling[number]
        rgb, valid = self.view.read(part := self.grid.subgrid(tile.context))
        return Seen(
            number, (rgb, valid), self.tiling.trimmed(tile, valid[tile.core_in_context]), self.view.chosen_for(part)
        )

    def compute(self, batch: Sequence[Seen]) -> list[Mapped]:
        predictions = iter(self.predictor([self._cut(seen, part.context) for seen in batch for part in seen.parts]))
        return [
            self._mapped(seen, predictions) if seen.parts else Mapped(seen.number, {}, {}, {}, []) for seen in batch
        ]

    def _cut(self, seen: Seen, window: Window) -> Pixels:
        place = within(window, self.tiling[seen.number].context)
        return seen.pixels[0][place], seen.pixels[1][place]

    def _mapped(self, seen: Seen, predictions: Iterator[Canopy]) -> Mapped:
        rgb, valid = self._cut(seen, core := self.tiling[seen.number].core)
        prediction = Canopy(*np.full((2, *valid.shape), np.nan, np.float32))
        for part in seen.parts:
            for plane, predicted in zip(prediction, next(predictions), strict=True):
                plane[within(part.core, core)] = predicted[part.core_in_context]
        probability = np.rint(prediction.cover / PROBABILITY_STEP) * PROBABILITY_STEP
        canopy = probability >= self.threshold
        height = np.maximum(np.rint(prediction.height / HEIGHT_STEP) * HEIGHT_STEP, self.model.info.min_height)
        cover = canopy.astype(np.uint8)
        cover[~valid] = output.COVER.nodata
        planes = {"cover": cover, "height": height * canopy, "probability": probability}
        if "uncertainty" in self._outputs:
            planes["uncertainty"] = np.rint(uncertainty(prediction, canopy) / UNCERTAINTY_STEP) * UNCERTAINTY_STEP
        (strangeness := Strangeness()).add(rgb, valid, canopy)
        counts = {"known": int(np.count_nonzero(valid)), "canopy": int(np.count_nonzero(canopy))}
        return Mapped(
            seen.number, {name: planes[name] for name in self._outputs}, counts, strangeness.sums, seen.chosen
        )
