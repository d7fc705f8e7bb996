"""Zones in a report's table and charts."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from ..assessment.zones import Zones
from .maps import shortened
from .page import Section, number

MAX_ROWS, MAX_BARS = 500, 30


def table(zones: Zones, order: np.ndarray, columns: Mapping[str, tuple[np.ndarray, str]], sorted_by: str) -> Section:
    """`columns` gives values and their number style, by heading."""
    rows = [
        [zones.name(row), *(number(values[row], style) for values, style in columns.values())]
        for row in order[:MAX_ROWS]
    ]
    rest = f" These are the first {MAX_ROWS} of {len(zones):,}; the layer has them all." * (len(zones) > MAX_ROWS)
    return Section("By zone", f"{sorted_by}.{rest}", [["Zone", *columns], *rows])


def name_bars(axes: Axes, zones: Zones, rows: np.ndarray) -> None:
    axes.set_yticks(range(len(rows)), [shortened(zones.name(row)) for row in rows], parse_math=False)
    axes.invert_yaxis()
