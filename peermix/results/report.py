"""A run's report.html: one file that needs no network and runs no script."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from peermix.results.figures import draw_figures, points
from peermix.results.metrics import measured, metric
from peermix.results.pages import describe_fault, render


@dataclass(frozen=True)
class _Headline:
    label: str
    value: str
    earlier_round: int | None  # set where the value is older than the last row, as in a stopped or diverged run


def render_report(summary: Mapping[str, Any], rows: Sequence[Mapping[str, Any]], spec_yaml: str) -> str:
    """The page for a run with this summary, these metrics rows (possibly none) and this spec."""
    faults = summary.get("faults") or []
    return render(
        "report.html.jinja",
        title=summary.get("name") or summary.get("id") or "peermix run",
        status=summary.get("status"),
        error=summary.get("error"),
        facts=_facts(summary, rows),
        faults=[describe_fault(fault) for fault in faults],
        headlines=_headlines(rows),
        figures=draw_figures(rows, marked_rounds={fault["round"] for fault in faults}),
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
    for key in (*measured(rows), "bytes_sent", "seconds"):
        rounds, values = points(rows, "round", key)
        if values:
            earlier_round = None if rounds[-1] == rows[-1].get("round") else int(rounds[-1])
            headlines.append(_Headline(metric(key).title, metric(key).format(values[-1]), earlier_round))
    return headlines
