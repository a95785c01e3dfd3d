"""What an algorithm provides, and what it is given to work with."""

from abc import abstractmethod
from typing import ClassVar, Protocol, Self

from torch import Tensor

from peermix.arrays import Tensors
from peermix.compressors.base import Generators
from peermix.inbox import Inbox
from peermix.kinds import Kind
from peermix.tasks.base import Facts


class Agents(Protocol):
    """A block of agents. `x` has a row for each, and is updated in place."""

    x: Tensor
    round: int
    start_alike: bool

    def gradient(self) -> Tensor:
        """g_i, taken at x_i on this round's batch."""

    def descend(self, gradient: Tensor) -> None:
        """x_i ← x_i − η g_i, or whichever step the optimizer takes. Uses `gradient` up."""

    def pull(self, inbox: Inbox) -> Tensor:
        """F(x_i, {x_j}) − x_i under the run's aggregator; by default Σ_j W_ij (x_j − x_i)."""

    def generators(self, purpose: str) -> Generators:
        """Each agent's randomness for this round."""


class Exchange(Protocol):
    """The agents' way to their neighbours, wherever those live."""

    @property
    def senders(self) -> int:
        """The number of rows that `collect` returns."""

    def post(self, message: Tensors) -> None:
        """Start to broadcast row i to agent i's neighbours. The tensors must not change until `collect`."""

    def collect(self) -> Tensors:
        """Wait for the neighbours. The block's own rows come first, and a sender always has the same row."""

    def inbox(self, table: Tensor) -> Inbox:
        """Who heard which row of a table of vectors that is laid out like `collect`'s."""

    def allreduce(self, vectors: Tensor) -> None:
        """Replace every row by the mean over all agents, whatever the graph."""


class Algorithm(Kind):
    learns: ClassVar[bool] = True
    uses_graph: ClassVar[bool] = True
    needs_comparable_models: ClassVar[bool] = True
    sends: ClassVar[str]  # what leaves an agent, in words

    @property
    def gain(self) -> float:
        """The share of the aggregator's pull that an agent follows."""
        return 1.0

    def resolve(self, facts: Facts) -> Self:
        """Fill in the defaults that depend on the model."""
        return self

    def start(self, agents: Agents, exchange: Exchange) -> Tensors:
        """Whatever the algorithm remembers between rounds."""
        return {}

    @abstractmethod
    def step(self, agents: Agents, exchange: Exchange, state: Tensors) -> None:
        """One round."""
