"""What a spec would cost, found by trying some rounds of it."""

from dataclasses import dataclass
from itertools import pairwise

from peermix.engine.engine import Engine
from peermix.schedule import worst_stage
from peermix.spec import ResolvedSpec, Spec
from peermix.state import size_of
from peermix.topologies.graph import Graph
from peermix.verdict import Verdict, judge

WORKING_COPIES = 3  # of the parameters, within a round: the gradient, the inbox and the pull


@dataclass(frozen=True)
class Forecast:
    spec: ResolvedSpec
    graph: Graph
    verdict: Verdict
    parameters: int
    bytes_per_round: int
    total_bytes: int
    memory: int


def forecast(spec: Spec) -> Forecast:
    engine = Engine.alone(spec.replace(audit=False, slow={}))

    def bytes_in(round: int) -> int:
        before = int(engine.exchange.bytes_sent[0])
        engine.step(round)
        return int(engine.exchange.bytes_sent[0]) - before

    total = steady = 0
    for start, end in pairwise([1, engine.spec.rounds + 1]):
        first = bytes_in(start)  # may include what is sent only once
        steady = bytes_in(start + 1) if end > start + 1 else first
        total += first + steady * (end - start - 1)
    return Forecast(
        spec=engine.spec.replace(audit=spec.audit),
        graph=spec.graph(),
        verdict=judge(spec, worst_stage(spec)),
        parameters=engine.facts.parameters,
        bytes_per_round=steady,
        total_bytes=total,
        memory=size_of(engine) + WORKING_COPIES * engine.agents.x.nbytes,
    )
