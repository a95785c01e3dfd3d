"""Which agents are corrupt, from when, and what they do."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from peermix.attacks.base import Attack
from peermix.kinds import Config, Count, Natural

MOST_ADDED = 1000


class Adversary(Config):
    """Either `added` agents, which have no data and are linked to all the others, or existing `agents` that turn."""

    added: Annotated[Count, Field(le=MOST_ADDED)] | None = None
    agents: Annotated[tuple[Natural, ...], Field(min_length=1)] | None = None
    attack: Attack
    from_round: Count = 1

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if (self.added is None) == (self.agents is None):
            raise ValueError("give either `added` (a count) or `agents` (a list)")
        if self.agents and len(set(self.agents)) < len(self.agents):
            raise ValueError("`agents` names an agent twice")
        if self.added and self.attack.flips_labels:
            raise ValueError(f"`{self.attack.kind}` needs data, which added agents lack; name existing `agents`")
        return self

    def corrupt(self, agents: int) -> tuple[int, ...]:
        return tuple(sorted(self.agents or range(agents, agents + (self.added or 0))))

    @property
    def listens(self) -> bool:
        return self.attack.listens or (self.attack.uses_own_value and self.added is not None)
