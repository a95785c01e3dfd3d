"""Which trials share an engine."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from peermix.schedule import worst_stage
from peermix.spec import Spec
from peermix.sweeps.cell import Cell

MOST_VALUES = 2**19  # heard in one round by a batch: a few tens of megabytes, with all their working copies
BOOKKEEPING = 16  # what measuring an agent takes, counted in such values
BATCHES_A_JOB = 2  # at least, so that no core waits long for the last


@dataclass(frozen=True)
class Batch:
    cell: Cell
    seeds: list[int]


def make_batches(pending: Mapping[Cell, list[int]], jobs: int) -> list[Batch]:
    """Each task's first batch comes early, so that missing data shows at the start and not hours in."""
    share = math.ceil(sum(map(len, pending.values())) / (BATCHES_A_JOB * jobs))
    scouts: dict[str, Batch] = {}
    rest: list[Batch] = []
    for cell, seeds in pending.items():
        if seeds:
            count = math.ceil(len(seeds) / min(share, _most_trials(cell.spec)))
            first, *others = (Batch(cell, seeds[start::count]) for start in range(count))
            scout = scouts.setdefault(cell.spec.task.model_dump_json(), first)
            rest += others if scout is first else [first, *others]
    return [*scouts.values(), *rest]


def _most_trials(spec: Spec) -> int:
    if spec.audit or spec.slow or not (spec.task.batches_trials and spec.algorithm.batches_trials):
        return 1
    (graph,) = worst_stage(spec).graphs  # with any added attackers
    dimension = getattr(spec.task, "dimension", None) or 1
    return max(1, MOST_VALUES // ((len(graph.senders) + graph.agents) * dimension + graph.agents * BOOKKEEPING))
