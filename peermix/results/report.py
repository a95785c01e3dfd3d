"""A run's report.html: one file that needs no network and runs no script."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from typing import Any

from jinja2 import Environment, StrictUndefined

from peermix.results.figures import draw_figures, points
from peermix.results.formats import format_bytes, format_duration, format_number, format_percent

_HEADLINES: Sequence[tuple[str, str, Callable[[float], str]]] = (
    ("loss", "Loss", format_number),
    ("accuracy", "Mean accuracy", format_percent),
    ("worst_accuracy", "Worst accuracy", format_percent),
    ("average_model_accuracy", "Average model", format_percent),
    ("sd", "Solution distance", format_number),
    ("od", "Objective distance", format_number),
    ("gap", "Largest gap", format_number),
    ("consensus", "Consensus", format_number),
    ("bytes_sent", "Sent", format_bytes),
    ("seconds", "Time", format_duration),
)


@dataclass(frozen=True)
class _Headline:
    label: str
    value: str
    earlier_round: int | None  # set where the value is older than the last row, as in a stopped or diverged run


def render_report(summary: Mapping[str, Any], rows: Sequence[Mapping[str, Any]], spec_yaml: str) -> str:
    """The page for a run with this summary, these metrics rows (possibly none) and this spec."""
    source = resources.files("peermix.results").joinpath("report.html.jinja").read_text(encoding="utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(source).render(
        title=summary.get("name") or summary.get("id") or "peermix run",
        status=summary.get("status"),
        error=summary.get("error"),
        facts=_facts(summary, rows),
        headlines=_headlines(rows or [summary]),
        figures=draw_figures(rows),
        spec_yaml=spec_yaml,
        versions=summary.get("versions") or {},
    )


def _facts(summary: Mapping[str, Any], rows: Sequence[Mapping[str, Any]]) -> list[str]:
    agents, planned = summary.get("agents"), summary.get("rounds")
    reached = (rows[-1] if rows else summary).get("round")
    facts = [summary.get("algorithm")]
    if agents is not None:
        facts.append("1 agent" if agents == 1 else f"{agents:,} agents")
    if reached is not None:
        facts.append(f"round {reached:,}" + (f" of {planned:,}" if planned else ""))
    facts.append(summary.get("created"))
    return [str(fact) for fact in facts if fact]


def _headlines(rows: Sequence[Mapping[str, Any]]) -> list[_Headline]:
    headlines = []
    for key, label, format_value in _HEADLINES:
        rounds, values = points(rows, "round", key)
        if values:
            earlier_round = None if rounds[-1] == rows[-1].get("round") else int(rounds[-1])
            headlines.append(_Headline(label, format_value(values[-1]), earlier_round))
    return headlines
