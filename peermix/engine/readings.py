"""What an engine reports about its block, and how the blocks' reports become one row of metrics."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from peermix.arrays import Floats, Tensors, bytes_as_tensor
from peermix.tasks.base import Task

Row = dict[str, Any]
Event = dict[str, Any]  # `trial`, `round`, `kind`, and details


@dataclass(frozen=True)
class Reading:
    """Numbers for each agent, never sums: adding them up elsewhere, in agent order, makes placement irrelevant."""

    round: int
    by_agent: Tensors  # each [trials, agents, ...]
    by_trial: Tensors  # each [trials]
    events: list[Event]  # since the last reading

    def flattened(self) -> Tensors:
        numbers = {f"{group}/{name}": part for group in GROUPS for name, part in getattr(self, group).items()}
        return numbers | {"events": bytes_as_tensor(json.dumps(self.events).encode())}

    @classmethod
    def unflattened(cls, round: int, tensors: Tensors) -> Self:
        groups: dict[str, Tensors] = {group: {} for group in GROUPS}
        for key, part in tensors.items():
            group, _, name = key.partition("/")
            if name:
                groups[group][name] = part
        return cls(round, events=json.loads(tensors["events"].numpy().tobytes()), **groups)


GROUPS = ("by_agent", "by_trial")
MEAN = "mean:"  # marks a number for each agent whose mean is a metric


@dataclass(frozen=True)
class Measurement:
    row: Row
    diverged: bool

    def divergence(self) -> str:
        return f"the loss or parameters were no longer finite by round {self.row['round']}"


@np.errstate(all="ignore")
def combine(task: Task, readings: Sequence[Reading]) -> list[Measurement]:
    """One round's readings, in rank order, as a measurement for each trial."""
    # After a fault, some blocks may have missed a measurement that takes them all. An absent one has only its bytes.
    heard = [each.by_agent for each in readings if each.by_agent]
    shared = [name for name in heard[0] if all(name in each for each in heard)]
    by_agent = {name: np.concatenate([each[name] for each in heard], 1) for name in shared}
    by_trial = {name: part.numpy() for each in readings for name, part in each.by_trial.items()}
    loss, square_norm = by_agent.pop("loss").mean(1), by_agent.pop("square_norm").mean(1)
    spread, sketch = by_agent.pop("spread", None), by_agent.pop("sketch", None)
    if (center := by_trial.pop("average_square_norm", None)) is not None and spread is not None:
        consensus = spread.mean(1) / center
    else:
        consensus = np.full(len(loss), np.nan) if sketch is None else _estimated_consensus(sketch, square_norm)
    if "disagreement" in by_agent:
        by_trial["disagreement"] = by_agent.pop("disagreement").sum(1) / by_agent.pop("edges").sum(1)
    by_trial |= {name.removeprefix(MEAN): by_agent.pop(name).mean(1) for name in shared if name.startswith(MEAN)}
    by_trial["seconds"] = np.max([each.by_trial["seconds"] for each in readings if each.by_agent], 0).round(4)
    by_trial["bytes_sent"] = np.sum([each.by_trial["bytes_sent"] for each in readings], 0)
    columns = {"seconds": by_trial["seconds"], "loss": loss, "consensus": consensus}
    columns |= {"bytes_sent": by_trial["bytes_sent"]} | (task.summarize(by_agent) if by_agent else {}) | by_trial
    return [
        Measurement(
            {"round": readings[0].round} | {name: _finite(column[trial].item()) for name, column in columns.items()},
            diverged=not math.isfinite(loss[trial] + square_norm[trial]),
        )
        for trial in range(len(loss))
    ]


def _estimated_consensus(sketches: Floats, square_norm: Floats) -> Floats:
    center = sketches.mean(1, keepdims=True)
    spread = np.square(sketches - center).sum(2).mean(1)
    center_norm = np.square(center).sum(2)[:, 0]
    # The agents' exact norms correct the sketch's error in ‖x̄‖², fully so near consensus.
    consensus: Floats = spread / (center_norm * (square_norm / (center_norm + spread)))
    return consensus


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None
