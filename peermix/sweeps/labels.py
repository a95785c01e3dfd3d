"""A grid's values as short text, for tables, legends and messages."""

import math
from collections.abc import Sequence
from itertools import islice
from typing import Any

DEEPEST, WIDEST = 3, 8
CUT = "…"


def labels_of(values: Sequence[Any]) -> list[str]:
    """Mappings go by their kind alone, where that tells them apart."""
    kinds = [label(value.get("kind", value) if isinstance(value, dict) else value) for value in values]
    if len(set(kinds)) == len(values):
        return kinds
    return [f"{text} #{number}" if CUT in text else text for number, text in enumerate(map(label, values), 1)]


def label(value: Any, depth: int = 0) -> str:
    if not isinstance(value, dict | list):
        return str(value).lower() if value is None or isinstance(value, bool) else str(value)
    if depth == DEEPEST:
        return CUT
    if isinstance(value, list):
        kind, brackets, entries = "", "[]", (label(each, depth + 1) for each in value)
    else:
        kind, brackets = label(value.get("kind", ""), DEEPEST), "()"
        entries = (f"{key}={label(each, depth + 1)}" for key, each in value.items() if key != "kind")
    inside = ", ".join([*islice(entries, WIDEST), *[CUT] * (len(value) > WIDEST)])
    return f"{kind}{brackets[0]}{inside}{brackets[1]}" if inside or not kind else kind


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False
