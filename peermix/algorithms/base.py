"""What an algorithm provides, and what it is given to work with."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from typing import ClassVar, Protocol, Self

from torch import Tensor

from peermix.algorithms.surcharge import Surcharge
from peermix.arrays import Floats, Indices, Memory, Tensors
from peermix.compressors.base import Compressor, Generators
from peermix.inbox import Inbox
from peermix.kinds import Kind
from peermix.letters import Letter, Payload
from peermix.optimizers.base import Optimizer
from peermix.placement import Block
from peermix.tasks.base import Facts, Learner, Task

Mail = Mapping[int, Mapping[int, Payload]]  # for each of the block's agents, by sender in ascending order


class Agents(Protocol):
    """A block of agents. `x` has a row for each, and is updated in place."""

    x: Tensor
    learner: Learner
    round: int
    tick: int  # counts gradient steps; it equals `round` unless there are `local_steps`
    start_alike: bool
    slowness: Floats  # how many times longer than usual each one's steps take
    resting: list[int]  # the rows that miss this round's deadline: they take no step, and are not heard

    @property
    def block(self) -> Block: ...

    @property
    def step_size(self) -> float:
        """η in this round."""

    @property
    def weight_decay(self) -> float:
        """λ, which `descend` applies by itself."""

    def gradient(self) -> Tensor:
        """g_i, taken at x_i on this round's batch."""

    def descend(self, gradient: Tensor) -> None:
        """x_i ← x_i − η g_i, or whichever step the optimizer takes. Uses `gradient` up."""

    def learn(self) -> None:
        """`descend(gradient())`, but quicker."""

    def descend_one(self, row: int, gradient: Tensor, tick: int) -> None:
        """The same for one agent, on its own count of steps."""

    def pull(self, inbox: Inbox) -> Tensor:
        """F(x_i, {x_j}) − x_i under the run's aggregator; by default Σ_j W_ij (x_j − x_i)."""

    def mix(self, inbox: Inbox, gain: float) -> None:
        """x_i ← x_i + gain · pull_i"""

    def generators(self, purpose: str) -> Generators:
        """Each agent's randomness for this round."""


class PublicCopies(Protocol):
    """Each agent's public copy, and the block's replicas of its neighbours'. Those that fall behind catch up."""

    @property
    def own(self) -> Tensor: ...

    def advance(self, deltas: Tensors) -> Inbox:
        """Broadcast a compressed delta for each agent, add all deltas to their copies, and return the copies."""

    def restart(self, x: Tensor, round: int) -> None:
        """Begin anew from `x`, which forces snapshots on the neighbours."""


class Mailroom(Protocol):
    """For agents that keep no rounds in step."""

    @property
    def steps(self) -> int:
        """How many gradient steps all agents together are known to have taken."""

    def count_step(self) -> None: ...

    def send(self, letter: Letter) -> None: ...

    def arrived(self) -> list[Letter]:
        """Never waits."""

    def reaches(self, agent: int) -> bool: ...


class Exchange(Protocol):
    """The agents' way to their neighbours, wherever those live. A message that does not arrive removes its edge."""

    @property
    def neighbours(self) -> Mapping[int, tuple[int, ...]]:
        """Whom each of the block's agents sends to in this round."""

    @property
    def audience(self) -> Indices:
        """For each row, how many of those can be reached."""

    @property
    def mailroom(self) -> Mailroom: ...

    def post(self, message: Tensors) -> None:
        """Start to broadcast row i, as it is now, to agent i's neighbours."""

    def collect(self) -> Tensors:
        """Wait for the neighbours. The block's own rows come first."""

    def inbox(self, table: Tensor) -> Inbox:
        """Who heard which row of a table of vectors that is laid out like `collect`'s."""

    def public_copies(self, initial: Tensor, compressor: Compressor) -> PublicCopies:
        """For every agent, starting at the vector `initial`."""

    def send(self, letters: Iterable[Letter]) -> None:
        """Start to send letters along this round's edges or against them: at most one from an agent to another."""

    def receive(self) -> Mail:
        """Wait for the letters of the earliest `send` that has not been received."""

    def spread(self, message: Tensors, origin: int) -> Tensors | None:
        """What agent `origin`'s block gives, handed on to all agents. `None` if that agent cannot be reached."""

    def allreduce(self, vectors: Tensor) -> None:
        """Replace every row by the mean over all agents, whatever the graph."""


class Algorithm(Kind):
    learns: ClassVar[bool] = True
    uses_graph: ClassVar[bool] = True
    hears_everyone: ClassVar[bool] = False  # in every round, whatever the graph
    uses_weights: ClassVar[bool] = True
    uses_model: ClassVar[bool] = True
    needs_comparable_models: ClassVar[bool] = True
    exchanges_outputs: ClassVar[bool] = False  # so parameters are never compared, averaged or adopted
    aggregates: ClassVar[bool] = True  # one vector a round meets the aggregator, so attacks and the audit apply
    batches_trials: ClassVar[bool] = True
    takes_local_steps: ClassVar[bool] = False
    conserves_a_sum: ClassVar[bool] = False  # which a message that is sent but not used would change
    asynchronous: ClassVar[bool] = False
    runs_on_gpu: ClassVar[bool] = True
    sends: ClassVar[str] = "messages that its author has not described"  # what leaves an agent, in words

    @property
    def disclosure(self) -> str:
        """`sends`, for algorithms whose keys change it."""
        return self.sends

    @property
    def gain(self) -> float:
        """The share of the aggregator's pull that an agent follows."""
        return 1.0

    @property
    def milestones(self) -> tuple[int, ...]:
        """For a forecast: the rounds from which an edge carries something else. They may be tried out of turn."""
        return ()

    def check(self, task: Task) -> None:
        """Raise a `ValueError` if it cannot work on this task."""

    def check_optimizer(self, optimizer: Optimizer) -> None:
        """Raise a `ValueError` if it would ignore some of the optimizer's settings."""

    def learner(self, task: Task, block: Block) -> Learner:
        return task.load(block)

    def resolve(self, facts: Facts, rounds: int) -> Self:
        """Fill in the defaults that depend on the model or on the length of the run."""
        return self

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        """All that the algorithm remembers between rounds, as `peermix.state` can save it."""
        return {}

    @abstractmethod
    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        """One round."""

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        """Called in all blocks before the same round, after a fault. A `restarted` block has a neighbour's model."""

    def evaluate(self, agents: Agents, state: Memory) -> Tensors:
        """A number for each agent. Its mean becomes a metric of the same name."""
        return {}

    def surcharge(self, agents: Agents) -> Surcharge | None:
        """For a forecast, where what an edge carries differs between rounds. `agents` are all of the run's."""
        return None

    def disagreement(self, outputs: Tensor, others: Tensor) -> Tensor:
        """For algorithms that exchange outputs: how far two agents' are apart, as the mean over a batch."""
        return (outputs - others).square().sum(1).mean() / 2
