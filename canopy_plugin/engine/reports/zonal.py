"""The sections of a report on canopy by zone."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
from matplotlib.figure import Figure

from ..assessment.heights import CLASS_EDGES, CLASS_FIELDS
from ..assessment.zones import Zones
from ..jobs import ZonalCanopyJob
from . import maps, zonetable
from .page import GREEN, ORANGE, Section, definitions


def sections(job: ZonalCanopyJob, zones: Zones, fields: Mapping[str, np.ndarray], cautions: list[str]) -> list[Section]:
    order, heights = np.argsort(fields["canopy_pct"]), "height_avg" in fields
    columns = {
        "Area (ha)": (fields["area_m2"] / 1e4, ",.2f"),
        "Mapped (%)": (fields["valid_pct"], ".0f"),
        "Canopy (ha)": (fields["canopy_m2"] / 1e4, ",.2f"),
        "Cover (%)": (fields["canopy_pct"], ".1f"),
        "Shortfall (ha)": (fields["short_m2"] / 1e4, ",.2f"),
    }
    terms = {
        "Canopy": f"Ground under trees {job.min_height:g} m and taller."
        if heights
        else "Ground that the raster marks as 1.",
        "Area": "True ground area. A pixel on a zone's edge counts for the share of it that is inside."
        + (f" Ground in {job.exclude} is left out of every figure." if job.exclude else ""),
        "Mapped": "The share of a zone that the raster knows. The rest is not counted as treeless.",
        "Cover": "Canopy as a share of the mapped ground. In the headline, ground shared by zones counts once.",
        "Shortfall": f"The further canopy that would bring the mapped ground to {job.target_pct:g}% cover.",
        "Accuracy": "These figures share the raster's errors. Only a sample of checked points gives a margin.",
    }
    if heights:
        columns |= {"Mean height (m)": (fields["height_avg"], ".1f"), "Tall end (m)": (fields["height_p95"], ".1f")}
        terms["Heights"] = (
            "Of canopy alone. The tall end is the height that 95% of the canopy is below, rounded down to 0.25 m."
        )
    return [
        *[Section("Before you rely on this", " ".join(cautions))] * bool(cautions),
        Section(
            "Map", "Grey zones are not mapped.", figure=maps.zone_map(zones, fields["canopy_pct"], "Canopy cover (%)")
        ),
        Section(
            "Cover against the target",
            figure=_charts(job, zones, fields, order[~np.isnan(fields["canopy_pct"][order])]),
        ),
        zonetable.table(zones, order, columns, "From the least cover to the most"),
        definitions(terms),
    ]


def _charts(job: ZonalCanopyJob, zones: Zones, fields: Mapping[str, np.ndarray], rows: np.ndarray) -> Figure:
    named, heights, cover = len(rows) <= zonetable.MAX_BARS, "height_avg" in fields, fields["canopy_pct"][rows]
    figure = Figure((8.5, max(3, 1 + 0.22 * len(rows) * named)), layout="constrained")
    panels = figure.subplots(1, 1 + heights, squeeze=False)[0]
    if named:
        panels[0].barh(range(len(rows)), cover, color=np.where(cover < job.target_pct, ORANGE, GREEN))
        zonetable.name_bars(panels[0], zones, rows)
    else:
        panels[0].hist(cover, np.linspace(0, 100, 41), color=GREEN)
        panels[0].set_ylabel("Zones")
    panels[0].axvline(job.target_pct, color="black", linestyle=":")
    panels[0].set_xlabel(f"Canopy cover (%); the target is {job.target_pct:g}")
    if heights:
        names = [
            f"{max(low, job.min_height):g}+" if math.isinf(high) else f"{max(low, min(job.min_height, high)):g}–{high}"
            for low, high in pairwise(CLASS_EDGES)
        ]
        panels[1].bar(
            range(len(names)), [np.nansum(fields[name]) / 1e4 for name in CLASS_FIELDS], tick_label=names, color=GREEN
        )
        panels[1].set(xlabel="Height (m)", ylabel="Canopy (ha), summed over zones")
    return figure
