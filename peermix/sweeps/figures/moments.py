"""Results as they stood part of the way through training."""

from collections.abc import Sequence
from dataclasses import replace

from peermix.results.formats import format_number, format_percent
from peermix.sweeps.cell import Results, Trial

AT = "at"


def at_shares(results: Results, shares: Sequence[float]) -> Results:
    """With a further axis, `at`, along which each trial ends at one of these shares of its run."""
    moments = dict(zip(shares, name_moments(results, shares), strict=True))
    return {
        replace(cell, labels={**cell.labels, AT: name}): [_ended_at(trial, share) for trial in trials]
        for cell, trials in results.items()
        for share, name in moments.items()
    }


def name_moments(results: Results, shares: Sequence[float]) -> list[str]:
    """In epochs or rounds, where all runs are equally long."""
    (epochs, rounds), *other_lengths = {(cell.spec.epochs, cell.spec.rounds) for cell in results}
    if other_lengths:
        return [f"after {format_percent(share)}" for share in shares]
    if epochs:
        return [f"epoch {format_number(share * epochs)}" for share in shares]
    return [f"round {round(share * (rounds or 0)):,}" for share in shares]


def _ended_at(trial: Trial, share: float) -> Trial:
    wanted = share * trial.last.get("round", 0)
    nearest = {metric: min(curve, key=lambda point: abs(point[0] - wanted)) for metric, curve in trial.curves.items()}
    return replace(trial, last=trial.last | {metric: value for metric, (_, value) in nearest.items()})
