"""Scores in words, for reports and logs."""

from collections.abc import Mapping

from .page import number

# Name, number style, unit and meaning.
MEASURES = {
    "iou": ("IoU", ".3f", "", "Canopy in both maps ÷ canopy in either. 1 is perfect."),
    "precision": ("Precision", ".3f", "", "The share of mapped canopy that is real."),
    "recall": ("Recall", ".3f", "", "The share of real canopy that is mapped."),
    "predicted_cover": ("Mapped cover", ".1f", "%", "Of the compared area."),
    "true_cover": ("Reference cover", ".1f", "%", "Of the compared area."),
    "cover_bias": ("Cover bias", "+.1f", " points", "Mapped minus reference cover."),
    "mae": ("Height MAE, all pixels", ".2f", " m", "Mean absolute error. Open ground flatters it."),
    "canopy_mae": ("Height MAE, true canopy", ".2f", " m", "The same under real trees. A missed tree counts in full."),
    "canopy_bias": ("Height bias, true canopy", "+.2f", " m", "Mapped minus reference height."),
}


def score_table(columns: Mapping[str, Mapping[str, float]]) -> list[list[str]]:
    return [["Measure", *columns, "Meaning"]] + [
        [name, *(number(scores[key], style, unit) for scores in columns.values()), meaning]
        for key, (name, style, unit, meaning) in MEASURES.items()
    ]
