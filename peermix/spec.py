"""The description of a run."""

import math
import reprlib
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from peermix.adversary import Adversary
from peermix.aggregators.base import Aggregator
from peermix.aggregators.mean import Mean
from peermix.algorithms.base import Algorithm
from peermix.algorithms.dpsgd import Dpsgd
from peermix.errors import InputError
from peermix.kinds import Config, Count, Natural, Positive
from peermix.optimizers.base import Optimizer
from peermix.optimizers.sgd import Sgd
from peermix.placement import Placement
from peermix.tasks.base import Facts, Task
from peermix.topologies.base import Topology
from peermix.topologies.graph import Graph, Weighting, build_graph
from peermix.topologies.ring import Ring

MOST_AGENTS = 100_000
MOST_AUDITED_AGENTS = 500  # every agent's signature reaches every other, every round
DEFAULT_EVALUATIONS = 5
DEFAULT_SAMPLES = 200
LONGEST_DEFAULT_SAMPLE = 100  # rounds

Parsed = TypeVar("Parsed", bound=Config)


class Spec(Config):
    name: Annotated[str, Field(max_length=200, coerce_numbers_to_str=True)] | None = None
    seed: Annotated[Natural, Field(lt=2**63)] = 0
    agents: Annotated[Count, Field(le=MOST_AGENTS)] = 8
    rounds: Annotated[Count, Field(le=10**12)] | None = None
    epochs: Annotated[Positive, Field(le=10**6)] | None = None
    evaluate_every: Count | None = None
    sample_every: Count | None = None
    threads: Annotated[Count, Field(le=256)] = 1
    task: Task
    optimizer: Optimizer = Sgd()
    topology: Topology = Ring()
    weights: Weighting = "metropolis"
    algorithm: Algorithm = Dpsgd()
    aggregator: Aggregator = Mean()
    adversary: Adversary | None = None
    audit: bool = False

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        if (self.rounds is None) == (self.epochs is None):
            raise ValueError("give either `rounds` or `epochs`")
        if self.algorithm.needs_comparable_models and not self.task.comparable:
            raise ValueError(f"task.model: `{self.algorithm.kind}` averages parameters, so all agents need one model")
        for key, used in {
            "aggregator": self.aggregator != Mean(),
            "adversary": self.adversary,
            "audit": self.audit,
        }.items():
            if used and not self.algorithm.uses_graph:
                raise ValueError(f"{key}: `{self.algorithm.kind}` has no messages between neighbours for it to act on")
        if self.audit and self.agents > MOST_AUDITED_AGENTS:
            raise ValueError(f"audit: works for at most {MOST_AUDITED_AGENTS} agents")
        if self.adversary:
            self._check_adversary(self.adversary)
        self.task.check(self.placement(workers=1).honest)
        return self

    def _check_adversary(self, adversary: Adversary) -> None:
        turned, attack = adversary.agents or (), adversary.attack
        if max(turned, default=0) >= self.agents:
            raise ValueError(f"adversary.agents: names {max(turned)}, but agents run from 0 to {self.agents - 1}")
        if len(turned) == self.agents:
            raise ValueError("adversary.agents: leaves no honest agent to measure")
        if attack.flips_labels and not (self.task.has_labels and self.algorithm.learns):
            raise ValueError(f"adversary.attack: `{attack.kind}` needs agents that learn from labels")
        if attack.forges_accusations and not self.audit:
            raise ValueError(f"adversary.attack: `{attack.kind}` attacks the audit, so it needs `audit: true`")
        if self.rounds and adversary.from_round > self.rounds:
            raise ValueError(_too_late(self.rounds))

    def unused_keys(self) -> list[str]:
        """Allowed, so that one spec can serve an algorithm and its controls."""
        idle = ["optimizer"] * (not self.algorithm.learns) + ["topology", "weights"] * (not self.algorithm.uses_graph)
        return [key for key in idle if getattr(self, key) != Spec.model_fields[key].default]

    def placement(self, workers: int) -> Placement:
        return Placement(self.agents, workers, self.adversary.corrupt(self.agents) if self.adversary else ())

    def graph(self, seed: int | None = None) -> Graph:
        return build_graph(self.topology, self.agents, self.weights, self.seed if seed is None else seed)

    def resolve(self, facts: Facts) -> "ResolvedSpec":
        rounds = self.rounds or max(1, facts.rounds_in(self.epochs or 0))
        if self.adversary and self.adversary.from_round > rounds:
            raise InputError(_too_late(rounds))
        filled: dict[str, Any] = {
            "rounds": rounds,
            "epochs": None,
            "evaluate_every": self.evaluate_every or math.ceil(rounds / DEFAULT_EVALUATIONS),
            "sample_every": self.sample_every or min(math.ceil(rounds / DEFAULT_SAMPLES), LONGEST_DEFAULT_SAMPLE),
            "optimizer": self.optimizer.replace(schedule=self.optimizer.schedule.resolve(facts)),
            "algorithm": self.algorithm.resolve(facts),
        }
        return ResolvedSpec.model_construct(**dict(self) | filled)

    def as_document(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_none=True)


class ResolvedSpec(Spec):
    """A spec with every default filled in, which takes knowing the data and the model."""

    rounds: int
    evaluate_every: int
    sample_every: int


def _too_late(rounds: int) -> str:
    return f"adversary.from_round: is after the last round, {rounds}, so there would be no attack"


def parse(model: type[Parsed], document: Any, locate: Callable[[Path], Path] | None = None) -> Parsed:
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
