"""A change to a run that is under way."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Discriminator, Tag, model_validator

from peermix.adversary import Adversary
from peermix.aggregators.base import Aggregator
from peermix.kinds import Config, Count
from peermix.topologies.base import Topology

NOBODY = "none"
AdversaryOrNobody = Annotated[
    Annotated[Adversary, Tag("")] | Annotated[Literal["none"], Tag(" ")],
    Discriminator(lambda value: " " if isinstance(value, str) else ""),
]


class Changes(Config):
    """What is left out stays as it is. An `adversary` of `none` or null ends an attack."""

    topology: Topology | None = None
    adversary: Annotated[AdversaryOrNobody | None, BeforeValidator(lambda given: given or NOBODY)] = None
    aggregator: Aggregator | None = None

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.keys():
            raise ValueError("give a new `topology`, `adversary` or `aggregator`")
        return self

    def keys(self) -> dict[str, Any]:
        """The spec's keys that it replaces."""
        given = {key: value for key in Changes.model_fields if (value := getattr(self, key)) is not None}
        return given | ({"adversary": None} if self.adversary == NOBODY else {})


class Amendment(Changes):
    round: Count  # the first in which it holds
