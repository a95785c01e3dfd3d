"""What a spec would cost and how well its graphs serve it, found by trying a few rounds."""

from dataclasses import dataclass
from functools import cached_property

from peermix.schedule import check_schedule, stage_of
from peermix.spec import ResolvedSpec, Spec
from peermix.state import size_of
from peermix.topologies.changing import span_of
from peermix.topologies.graph import Graph
from peermix.topologies.mixing import mixing_rate
from peermix.traffic import Traffic, predict_traffic, trial_engine
from peermix.verdict import Verdict, judge

WORKING_COPIES = 3  # of the parameters, within a round: the gradient, the inbox and the pull
FEWEST_SAMPLED_ROUNDS, MOST_SAMPLED_ROUNDS, MOST_SAMPLED_EDGES = 16, 256, 2_000_000


@dataclass(frozen=True)
class Era:
    """The spec as it stands from round `start` until the next amendment."""

    spec: Spec
    start: int

    @cached_property
    def graphs(self) -> list[Graph]:
        """The one graph, or a sample of a changing topology's."""
        return [self.spec.graph(round=round) for round in self._sampled_rounds(self.start)]

    @property
    def mixing_rate(self) -> float:
        return mixing_rate(self.spec.topology, self.spec.agents, self.spec.weighting, self.spec.seed)

    @property
    def verdict(self) -> Verdict:
        spec = self.spec
        rounds = self._sampled_rounds(max(self.start, spec.adversary.from_round if spec.adversary else 1))
        return judge(spec, [stage_of(spec, (spec.seed,), round) for round in rounds])

    def _sampled_rounds(self, start: int) -> list[int]:
        topology, agents = self.spec.topology, self.spec.agents
        span = span_of(topology, agents)
        rounds = range(start, start + span, -(-span // MOST_SAMPLED_ROUNDS))
        distinct = list({topology.phase(round, agents): round for round in rounds}.values())
        edges = len(self.spec.graph(round=start).senders)
        return distinct[: max(FEWEST_SAMPLED_ROUNDS, MOST_SAMPLED_EDGES // (edges + 1))]


@dataclass(frozen=True)
class Forecast:
    spec: ResolvedSpec
    eras: list[Era]
    parameters: int
    traffic: Traffic
    memory: int


def eras_of(spec: Spec) -> list[Era]:
    starts = [1, *(amendment.round for amendment in spec.amendments)]
    return [Era(era, start) for era, start in zip(spec.eras(), starts, strict=True)]


def forecast(spec: Spec) -> Forecast:
    check_schedule(spec)
    trial = trial_engine(spec)
    resolved = spec.resolve(trial.facts)
    traffic = predict_traffic(resolved, trial)
    return Forecast(
        spec=resolved,
        eras=eras_of(resolved),
        parameters=trial.facts.parameters,
        traffic=traffic,
        memory=size_of(trial) + WORKING_COPIES * trial.agents.x.nbytes + traffic.kept,
    )
