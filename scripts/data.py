"""The public data behind the bundled model, the benchmarks and the real-data tests."""

import json
import os
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("CANOPY_DATA") or Path(__file__).parents[2] / "shared" / "data")


def places(patterns: str) -> list[str]:
    """The folders that match, as in `france/D00*,neon/florida`."""
    paths = (path for pattern in patterns.split(",") for path in DATA.glob(pattern))
    found = sorted(path.relative_to(DATA).as_posix() for path in paths if path.is_dir())
    if not found:
        raise SystemExit(f"{DATA} has no folder {patterns}. Set CANOPY_DATA to the data folder.")
    return found


def images(place: str) -> list[Path]:
    return sorted((DATA / place).glob("TEAK_???.tif" if place == "lidar/teakettle" else "*_image.tif"))


def forest_clouds() -> list[Path]:
    return sorted(DATA.glob("lidar/teakettle/*.laz"))


def beside(image: Path, kind: str = "canopy") -> Path:
    """The canopy raster of an image, or another of its companions."""
    if image.name.startswith("TEAK_"):
        return image.with_stem(f"{image.stem}_lidr_chm")
    return image.with_name(image.name.replace("_image", f"_{kind}"))


def tree_points(place: str) -> np.ndarray:
    """Coordinates (tree, xy) of the marked trees of a Californian city, in its imagery's CRS."""
    features = json.loads((DATA / place / "trees.geojson").read_text())["features"]
    return np.array([feature["geometry"]["coordinates"] for feature in features])
