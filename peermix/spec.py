"""The description of a run."""

import math
import reprlib
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationError, model_validator

from peermix.adversary import Adversary
from peermix.aggregators.base import Aggregator
from peermix.aggregators.mean import Mean
from peermix.algorithms.base import Algorithm
from peermix.algorithms.dpsgd import Dpsgd
from peermix.amendment import Amendment
from peermix.errors import InputError
from peermix.kinds import Config, Count, Natural, Number, Positive
from peermix.optimizers.base import Optimizer
from peermix.optimizers.sgd import Sgd
from peermix.placement import Placement
from peermix.sites.fit import check_site_data
from peermix.tasks.base import Facts, Task
from peermix.topologies.base import Topology
from peermix.topologies.graph import Graph, Weighting, build_graph
from peermix.topologies.ring import Ring

MOST_AGENTS = 100_000
MOST_AUDITED_AGENTS = 500  # every agent's signature reaches every other, every round
MOST_AUDITED_ADDED = 64
MOST_AMENDMENTS = 1000
DEFAULT_EVALUATIONS = 5
DEFAULT_SAMPLES = 200
LONGEST_DEFAULT_SAMPLE, LONGEST_DEFAULT_CHECKPOINT = 100, 1000  # rounds


class Spec(Config):
    name: Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)] | None = None
    seed: Annotated[Natural, Field(lt=2**63)] = 0
    agents: Annotated[Count, Field(le=MOST_AGENTS)] = 8
    rounds: Annotated[Count, Field(le=10**12)] | None = None
    epochs: Annotated[Positive, Field(le=10**6)] | None = None
    evaluate_every: Count | None = None
    sample_every: Count | None = None
    checkpoint_every: Natural | None = None  # 0 for none
    critical_distance: bool = False
    threads: Annotated[Count, Field(le=256)] = 1
    device: Literal["cpu", "cuda"] = "cpu"
    task: Task
    optimizer: Optimizer = Sgd()
    topology: Topology = Ring()
    weights: Weighting = "metropolis"
    algorithm: Algorithm = Dpsgd()
    aggregator: Aggregator = Mean()
    adversary: Adversary | None = None
    audit: bool = False
    local_steps: Annotated[Count, Field(le=10**6)] = 1
    round_deadline: Annotated[Positive, Field(le=3600)] | None = None  # seconds
    slow: dict[Natural, Annotated[Number, Field(ge=1, le=1000)]] = Field(default_factory=dict)
    amendments: Annotated[tuple[Amendment, ...], Field(max_length=MOST_AMENDMENTS)] = ()

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.rounds is None) == (self.epochs is None):
            raise ValueError("give either `rounds` or `epochs`")
        self.algorithm.check(self.task)
        self.algorithm.check_optimizer(self.optimizer)
        self._check_algorithm(self.algorithm)
        check_site_data(self)
        if max(self.slow, default=0) >= self.agents:
            raise ValueError(f"slow: names {max(self.slow)}, but agents run from 0 to {self.agents - 1}")
        if self.audit and self.agents > MOST_AUDITED_AGENTS:
            raise ValueError(f"audit: works for at most {MOST_AUDITED_AGENTS} agents")
        if any(before.round >= after.round for before, after in pairwise(self.amendments)):
            raise ValueError("amendments: list them in the order of their rounds, one for each")
        for number, era in enumerate(self.eras()):
            try:
                era._check_defence()
                era._check_length(self.rounds)
            except ValueError as error:
                raise ValueError(f"amendments.{number - 1}.{error}" if number else error) from None
        self._check_length(self.rounds)
        return self

    def _check_algorithm(self, algorithm: Algorithm) -> None:
        name = f"`{algorithm.kind}`"
        if algorithm.needs_comparable_models and not self.task.comparable:
            raise ValueError(f"task.model: {name} averages parameters, so all agents need one model")
        if self.critical_distance and not self.has_average:
            cause = f"agents under {name}" if self.task.comparable else "agents with different models"
            raise ValueError(f"critical_distance: is measured at the average model, and {cause} have none")
        for part in (self.task, algorithm):
            if self.device != "cpu" and not part.runs_on_gpu:
                raise ValueError(f"device: `{part.kind}` runs on CPUs only")
        if self.local_steps > 1 and not algorithm.takes_local_steps:
            able = ", ".join(kind for kind, each in sorted(Algorithm.kinds.items()) if each.takes_local_steps)
            raise ValueError(f"local_steps: {name} must exchange after every step; these need not: {able}")
        if self.round_deadline and algorithm.conserves_a_sum:
            raise ValueError(f"round_deadline: {name} conserves a sum, which each late message would change")
        if self.round_deadline and (algorithm.asynchronous or not algorithm.uses_graph):
            raise ValueError(f"round_deadline: under {name}, no agent waits for its neighbours' round")

    def _check_defence(self) -> None:
        used = {"aggregator": self.aggregator != Mean(), "adversary": self.adversary, "audit": self.audit}
        for key in filter(used.get, used):
            if not self.algorithm.uses_graph:
                raise ValueError(f"{key}: `{self.algorithm.kind}` has no messages between neighbours for it to act on")
            if not self.algorithm.aggregates:
                raise ValueError(
                    f"{key}: acts on one vector a round that is mixed, and `{self.algorithm.kind}` has none"
                )
        if self.adversary:
            self._check_adversary(self.adversary)
        self.task.check(self.placement(workers=1).honest)

    def _check_length(self, rounds: int | None) -> None:
        if rounds and self.adversary and self.adversary.from_round > rounds:
            raise ValueError(f"adversary.from_round: is after the last round, {rounds}, so there would be no attack")
        if rounds and self.amendments and self.amendments[-1].round > rounds:
            raise ValueError(f"amendments: one is for round {self.amendments[-1].round}, after the last, {rounds}")

    def _check_adversary(self, adversary: Adversary) -> None:
        turned, attack = adversary.agents or (), adversary.attack
        if max(turned, default=0) >= self.agents:
            raise ValueError(f"adversary.agents: names {max(turned)}, but agents run from 0 to {self.agents - 1}")
        if len(turned) == self.agents:
            raise ValueError("adversary.agents: leaves no honest agent to measure")
        if attack.flips_labels and not (self.task.has_labels and self.algorithm.learns):
            raise ValueError(f"adversary.attack: `{attack.kind}` needs agents that learn from labels of classes")
        if attack.forges_accusations and not self.audit:
            raise ValueError(f"adversary.attack: `{attack.kind}` attacks the audit, so it needs `audit: true`")
        if self.audit and (adversary.added or 0) > MOST_AUDITED_ADDED:
            raise ValueError(f"adversary.added: may be at most {MOST_AUDITED_ADDED} under an audit")

    def amended(self, count: int) -> Self:
        """The spec as it stands after its first `count` amendments."""
        keys = {key: value for amendment in self.amendments[:count] for key, value in amendment.keys().items()}
        return self.replace(amendments=(), **keys)

    def in_round(self, round: int) -> Self:
        """With the amendments that are in force then."""
        return self.amended(sum(each.round <= round for each in self.amendments))

    def eras(self) -> list[Self]:
        return [self.amended(count) for count in range(len(self.amendments) + 1)]

    def attacking(self, round: int) -> Adversary | None:
        """The adversary, if it has begun by then. Amendments are not looked at."""
        return self.adversary if self.adversary and round >= self.adversary.from_round else None

    @property
    def has_average(self) -> bool:
        """Whether agents' parameters can be compared, and so have a consensus and an average model."""
        return self.task.comparable and not self.algorithm.exchanges_outputs

    @property
    def reads_graph_files(self) -> bool:
        return any(era.topology.reads_files for era in self.eras())

    def without_graph_files(self, locate: Callable[[Path], Path]) -> Self:
        def inlined[Part: Config](part: Part) -> Part:
            topology = getattr(part, "topology", None)
            return part.replace(topology=topology.without_files(locate)) if topology else part

        return inlined(self).replace(amendments=tuple(map(inlined, self.amendments)))

    def unused_keys(self) -> list[str]:
        """Allowed, so that one spec can serve an algorithm and its controls."""
        algorithm = self.algorithm
        used = {"optimizer": algorithm.learns, "topology": algorithm.uses_graph, "weights": algorithm.uses_weights}
        idle = [key for key in used if not used[key] and getattr(self, key) != Spec.model_fields[key].default]
        model = type(self.task).model_fields.get("model")
        if model and not algorithm.uses_model and getattr(self.task, "model", None) != model.default:
            idle.append("task.model")
        if getattr(self.task, "probe_data", None) and getattr(algorithm, "send", None) != "probe":
            idle.append("task.probe_data")
        return idle

    def placement(self, workers: int) -> Placement:
        return Placement(self.agents, workers, self.adversary.corrupt(self.agents) if self.adversary else ())

    @property
    def weighting(self) -> Weighting:
        """An algorithm without weights runs on any graph, as `uniform` ones do."""
        return self.weights if self.algorithm.uses_weights else "uniform"

    def graph(self, seed: int | None = None, round: int = 1) -> Graph:
        return build_graph(self.topology, self.agents, self.weighting, self.seed if seed is None else seed, round)

    def resolve(self, facts: Facts) -> ResolvedSpec:
        if facts.rounds_per_epoch:
            facts = facts.replace(rounds_per_epoch=facts.rounds_per_epoch / self.local_steps)
        rounds = self.rounds or max(1, facts.rounds_in(self.epochs or 0))
        try:
            for era in (self, *self.eras()):
                era._check_length(rounds)
        except ValueError as error:
            raise InputError(str(error)) from None
        fifth = math.ceil(rounds / DEFAULT_EVALUATIONS)
        checkpoints = min(fifth, LONGEST_DEFAULT_CHECKPOINT) if self.checkpoint_every is None else self.checkpoint_every
        filled: dict[str, Any] = {
            "rounds": rounds,
            "epochs": None,
            "evaluate_every": self.evaluate_every or fifth,
            "checkpoint_every": checkpoints,
            "sample_every": self.sample_every or min(math.ceil(rounds / DEFAULT_SAMPLES), LONGEST_DEFAULT_SAMPLE),
            "optimizer": self.optimizer.replace(schedule=self.optimizer.schedule.resolve(facts)),
            "algorithm": self.algorithm.resolve(facts, rounds),
        }
        return ResolvedSpec.model_construct(**dict(self) | filled)

    def as_document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class ResolvedSpec(Spec):
    """A spec with every default filled in, which takes knowing the data and the model."""

    rounds: int
    evaluate_every: int
    sample_every: int
    checkpoint_every: int

    def eras_with_rounds(self) -> list[tuple[Self, range]]:
        bounds = [1, *(amendment.round for amendment in self.amendments), self.rounds + 1]
        return [(era, range(*ends)) for era, ends in zip(self.eras(), pairwise(bounds), strict=True)]


def parse[Parsed: Config](model: type[Parsed], document: Any, locate: Callable[[Path], Path] | None = None) -> Parsed:
    """Validate a document, or raise an `InputError` that names each key at fault. `locate` maps the paths in it."""
    if not isinstance(document, dict):
        raise InputError("a spec is a mapping of keys such as `task` and `rounds`")
    try:
        return model.model_validate(document, context={"locate": locate} if locate else None)
    except ValidationError as invalid:
        raise InputError("\n".join(_explain(error) for error in invalid.errors()[:10])) from None


def _explain(error: Any) -> str:
    key = ".".join(str(part) for part in error["loc"] if str(part).strip())
    if error["type"] == "value_error":
        problem = str(error["ctx"]["error"])
    elif error["type"] == "missing":
        problem = "is required"
    else:
        problem = f"{error['msg'].removeprefix('Input ')}; got {reprlib.repr(error['input'])}"
    return f"{key}: {problem}" if key else problem
