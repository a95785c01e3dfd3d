"""How metrics are named and written for people. Any number in a row is a metric, whether or not it is listed here."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, TypeGuard

from peermix.results.formats import format_bytes, format_duration, format_number, format_percent

COSTS = ("round", "bytes_sent", "seconds")  # what a run spends, and so what a curve may run along
# A score such as `accuracy` is the mean over agents. With one of these prefixes it is taken of something else.
VARIANTS = {"worst_": "worst agent", "average_model_": "average model", "ensemble_": "ensemble"}


@dataclass(frozen=True)
class Metric:
    title: str
    format: Callable[[float], str] = format_number
    logarithmic: bool = False


_KNOWN = {
    "loss": Metric("Loss"),
    "accuracy": Metric("Accuracy", format_percent),
    "balanced_accuracy": Metric("Balanced accuracy", format_percent),
    "auc": Metric("AUC"),
    "rmse": Metric("RMSE"),
    "mae": Metric("MAE"),
    "r2": Metric("R²"),
    "rms": Metric("RMS distance"),
    "sd": Metric("Solution distance"),
    "od": Metric("Objective distance"),
    "gap": Metric("Largest gap"),
    "consensus": Metric("Consensus distance", logarithmic=True),
    "critical_distance": Metric("Critical distance", logarithmic=True),
    "disagreement": Metric("Disagreement"),
    "visibility": Metric("Visibility", format_percent),
    "round": Metric("Round", lambda value: f"{value:,.0f}"),
    "bytes_sent": Metric("Bytes sent", format_bytes),
    "seconds": Metric("Time", format_duration),
}


def split_variant(key: str) -> tuple[str, str]:
    """`worst_accuracy` as `worst_` and `accuracy`. The prefix may be empty."""
    prefix = next((each for each in VARIANTS if key.startswith(each)), "")
    return prefix, key.removeprefix(prefix)


def metric(key: str) -> Metric:
    prefix, score = split_variant(key)
    known = _KNOWN.get(score) or Metric(score[:1].upper() + score[1:].replace("_", " "))
    return replace(known, title=f"{known.title}, {VARIANTS[prefix]}") if prefix else known


def is_finite(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


def measured(rows: Iterable[Mapping[str, Any]]) -> list[str]:
    """The metrics that ever have a value: known ones, then others, each followed by its variants. No costs."""
    scores = [key for key in _KNOWN if key not in COSTS]
    prefixes = ["", *VARIANTS]

    def place(key: str) -> tuple[int, str, int]:
        prefix, score = split_variant(key)
        return scores.index(score) if score in scores else len(scores), score, prefixes.index(prefix)

    return sorted({key for row in rows for key, value in row.items() if is_finite(value)} - set(COSTS), key=place)


def headline(keys: Iterable[str]) -> list[str]:
    """Without the variants of scores that are there themselves."""
    keys = list(keys)
    return [key for key in keys if (score := split_variant(key)[1]) == key or score not in keys]
