"""Numbers as people type them."""

from __future__ import annotations

import math
import re


def parse_number(text: str, low: float = -math.inf, high: float = math.inf, stored: bool = False) -> float:
    """With a decimal point or comma, and perhaps a percent sign. A ValueError finishes the sentence “It …”.

    1,200 and 1.200 are refused unless they were `stored` as numbers: each could be a thousand times the other reading.
    """
    digits = text.strip().removesuffix("%").strip().replace("\N{MINUS SIGN}", "-")
    ambiguous = not stored and re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", digits)
    if ambiguous or not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d{1,2})?", digits):
        raise ValueError("is not plainly a number. Type it without separators or units")
    if not low <= (number := float(digits.replace(",", "."))) <= high:
        raise ValueError(f"is out of range. Make it {low:g} " + ("or more" if math.isinf(high) else f"to {high:g}"))
    return number
