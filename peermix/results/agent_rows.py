"""Each agent's own numbers in one round, as a line of `agents.jsonl`."""

import json
from collections.abc import Sequence

import numpy as np

from peermix.arrays import Floats, Indices
from peermix.engine.readings import MEAN, Reading, Row
from peermix.engine.sketch import Sketch
from peermix.spec import Spec

MOST_AGENTS_RECORDED = 2048
AXES = ("round", "seconds", "bytes_sent")


def agent_stride(agents: int) -> int:
    """Only the agents whose number this divides are recorded."""
    return -(-agents // MOST_AGENTS_RECORDED)


def agent_line(spec: Spec, readings: Sequence[Reading], row: Row) -> bytes:
    """From a reading for each block, in rank order, and the metrics that they gave."""
    agents = _agents_heard(spec, readings)
    recorded = agents % agent_stride(spec.agents) == 0
    head = json.dumps({axis: row[axis] for axis in AXES} | {"agents": agents[recorded].tolist()})
    values = (f"{json.dumps(name)}: {_listed(each[recorded])}" for name, each in _numbers(readings, row).items())
    return f'{head[:-1]}, "values": {{{", ".join(values)}}}}}\n'.encode()


def _agents_heard(spec: Spec, readings: Sequence[Reading]) -> Indices:
    """A reading leaves out the corrupt agents, and an absent block's leaves out all."""
    placement = spec.in_round(readings[0].round).placement(workers=len(readings))
    heard = np.array([bool(each.by_agent) for each in readings])
    return np.flatnonzero(placement.honest & heard[placement.ranks_of(np.arange(spec.agents))])


@np.errstate(all="ignore")
def _numbers(readings: Sequence[Reading], row: Row) -> dict[str, Floats]:
    heard = [each.by_agent for each in readings if each.by_agent]
    shared = [name for name in heard[0] if name != "square_norm" and all(name in each for each in heard)]
    numbers = {name.removeprefix(MEAN): np.concatenate([each[name][0] for each in heard]) for name in shared}
    spread, sketch = numbers.pop("spread", None), numbers.pop("sketch", None)
    if sketch is not None:
        spread = np.square(sketch - sketch.mean(0)).sum(1) if spread is None else spread
        if row["consensus"] is not None:  # each agent's term in that mean
            numbers["consensus"] = row["consensus"] * (spread / (spread.mean() or 1))
        if sketch.shape[1] == 1:
            numbers["position"] = Sketch(1).undo(sketch)[:, 0]
    if "edges" in numbers:
        numbers["disagreement"] = numbers["disagreement"] / numbers.pop("edges")
    return {name: each for name, each in numbers.items() if each.ndim == 1}


def _listed(values: Floats) -> str:
    """Half the size of `json.dumps`' text, and several times as fast."""
    finite = np.where(np.isfinite(values), values, np.nan).tolist()
    return f"[{(','.join(['%.7g'] * len(finite)) % tuple(finite)).replace('nan', 'null')}]"
