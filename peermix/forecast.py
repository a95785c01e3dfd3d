"""What a spec would cost, found by running two rounds of it."""

from dataclasses import dataclass

from peermix.engine.engine import Engine
from peermix.spec import ResolvedSpec, Spec
from peermix.topologies.graph import Graph

WORKING_COPIES = 3  # of the parameters, within a round: the gradient, the inbox and the pull


@dataclass(frozen=True)
class Forecast:
    spec: ResolvedSpec
    graph: Graph
    parameters: int
    bytes_per_round: int
    total_bytes: int
    memory: int


def forecast(spec: Spec) -> Forecast:
    engine = Engine.alone(spec)
    engine.step(1)
    first = int(engine.exchange.bytes_sent[0])  # may include what is sent only once
    engine.step(2)
    steady = int(engine.exchange.bytes_sent[0]) - first
    return Forecast(
        spec=engine.spec,
        graph=spec.graph(),
        parameters=engine.facts.parameters,
        bytes_per_round=steady,
        total_bytes=first + steady * (engine.spec.rounds - 1),
        memory=sum(part.nbytes for part in engine.state()) + WORKING_COPIES * engine.agents.x.nbytes,
    )
