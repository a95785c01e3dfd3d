"""What an attack provides, and what it gets to know."""

from abc import abstractmethod
from typing import ClassVar, Protocol

from torch import Tensor

from peermix.arrays import Floats, Indices, Mask, Memory
from peermix.kinds import Kind

LARGE = 1e6  # the default size of a crude lie, and the most that a search adds to a coordinate


class Scene(Protocol):
    """The attackers' view of a round. Everything has a row for each edge from a corrupt agent to an honest one.

    Under `choco` the vectors are the public copies. From `victims` on, the members need an attack that `listens`.
    """

    @property
    def receivers(self) -> Indices:
        """Each victim's number."""

    def blank(self) -> Tensor:
        """Uninitialized messages."""

    def normal(self) -> Tensor:
        """This round's standard normal noise."""

    def recall(self, memory: Memory, name: str, default: float) -> Floats:
        """A number that is kept for each victim, whichever edges lead to it in this round."""

    def remember(self, memory: Memory, name: str, values: Floats) -> None: ...

    def shuffled_receivers(self) -> Indices:
        """Each victim's place in a random order of the honest agents."""

    def fiedler_side(self) -> Mask:
        """Which side of the honest graph's weakest cut each victim is on."""

    def own(self) -> Tensor:
        """What the sender would send if it were honest. An added agent has no data, and takes the honest mean."""

    def victims(self) -> Tensor: ...

    def mean(self) -> Tensor:
        """Of the honest agents."""

    def std(self) -> Tensor:
        """Of the honest agents, for each coordinate."""

    def mean_update(self) -> Tensor:
        """How the honest mean moved in the last round, apart from mixing. Needs an attack that `adapts`."""

    def rehearse(self, messages: Tensor) -> Tensor:
        """How each victim's rule would move it, given these messages. Needs an attack that `adapts`."""


class Attack(Kind):
    listens: ClassVar[bool] = False  # hears all honest agents before it sends
    adapts: ClassVar[bool] = False  # also keeps a copy of each victim's aggregator
    uses_own_value: ClassVar[bool] = False
    flips_labels: ClassVar[bool] = False
    forges_accusations: ClassVar[bool] = False

    @abstractmethod
    def forge(self, scene: Scene, memory: Memory) -> Tensor | None:
        """Each edge's message, or `None` for silence. `memory` lasts from round to round."""
