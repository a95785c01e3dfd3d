from typing import Literal, Self

from pydantic import model_validator
from torch import Tensor

from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.algorithms.lottery.pruning import Pruned, Pruning
from peermix.algorithms.lottery.roll_call import first_volunteer, wait_for
from peermix.algorithms.lottery.searchers import Searchers
from peermix.algorithms.lottery.searches import EdgePopup, Learned, Search
from peermix.arrays import Memory, all_alike
from peermix.compressors.packing import pack_bits, unpack_bits
from peermix.errors import InputError, PeermixError
from peermix.kinds import Natural, Share
from peermix.placement import Block
from peermix.tasks.base import Facts, Learner, Task
from peermix.tasks.holdings import Holdings
from peermix.tasks.supervised import Supervised

USUAL_SEARCH_ROUNDS, MOST_PERCENT_OF_RUN = 300, 30


class Lottery(Algorithm):
    """Finds a sparse subnetwork, and trains only that.

    The first rounds search for one mask m, which is handed to all. The rest are `dpsgd` on what it keeps:

    x_i ← m · (Σ_j W_ij x_j − η g_i)
    """

    aggregates = batches_trials = False

    kind: str = "lottery"
    density: Share = 0.1
    search: Search = EdgePopup()
    searchers: Literal["one", "all"] = "one"
    search_rounds: Natural | None = None

    @model_validator(mode="after")
    def _random_does_not_search(self) -> Self:
        if self.search_rounds and not isinstance(self.search, Learned):
            raise ValueError(f"`search_rounds` is for masks that are learned, and `{self.search.kind}` learns none")
        return self

    @property
    def disclosure(self) -> str:
        training = "the parameters that the mask keeps, to its neighbours"
        if self.search_rounds == 0 or not isinstance(self.search, Learned):
            return training
        if self.searchers == "all":
            return f"a score for every parameter, then {training}; agent 0 also sends the mask to all"
        return f"{training}; agent 0 also sends the mask that it found on its own data, to all"

    @property
    def milestones(self) -> tuple[int, ...]:
        """The last round of the search also carries the mask, and training follows it."""
        return (self.search_rounds, self.search_rounds + 1) if self.search_rounds else ()

    def check(self, task: Task) -> None:
        if not isinstance(task, Supervised):
            raise ValueError(f"algorithm: `lottery` prunes the layers of a network, which `{task.kind}` does not have")

    def learner(self, task: Task, block: Block) -> Learner:
        assert isinstance(task, Supervised)
        return Pruned(task, block, Holdings(task, block))

    def resolve(self, facts: Facts, rounds: int) -> Self:
        length = self.search_rounds
        if length is None:
            learned = isinstance(self.search, Learned)
            length = min(USUAL_SEARCH_ROUNDS, rounds * MOST_PERCENT_OF_RUN // 100) if learned else 0
        if length > rounds:
            raise InputError(f"algorithm.search_rounds: is {length}, but the whole run has only {rounds} rounds")
        return self.replace(search=self.search.resolve(facts), search_rounds=length)

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        (network, *_), hosted = _pruned(agents).networks, agents.block.agents
        count = len(hosted) if self.searchers == "all" else int(0 in hosted)
        pruning = Pruning(network.initial, network.layers(), self.density)
        state: Memory = {"searchers": (searchers := Searchers(self.search, pruning, agents, count, self._last))}
        agents.x[:] = searchers.weights * searchers.first_mask
        if not self._last:  # the seed gives every agent this mask
            _adopt(searchers.first_mask, agents, state)
        return state

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        if agents.round > self._last:
            self._train(agents, exchange, state["kept"])
        elif agents.round < self._last:
            self._search(agents, exchange, state["searchers"])
        else:
            searchers = state["searchers"]
            giver = first_volunteer(agents, exchange, willing=searchers.count > 0)
            self._search(agents, exchange, searchers)
            found = searchers.mask() if searchers.count else None
            agents.x[:] = searchers.weights
            _adopt(_shared_mask(agents, exchange, giver, found), agents, state)

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        searchers, mask = state["searchers"], _pruned(agents).mask
        if agents.round <= self._last and self.searchers == "one":
            for missed in range(searchers.round + 1, agents.round):  # its batches depend on the round alone
                searchers.learn(missed)
        elif agents.round <= self._last:
            _catch_up(searchers, agents, exchange, restarted)
        elif self._last:
            giver = first_volunteer(agents, exchange, willing=mask is not None)
            _adopt(_shared_mask(agents, exchange, giver, mask), agents, state)

    @property
    def _last(self) -> int:
        """The last round of the search."""
        assert self.search_rounds is not None, "the spec is not resolved"
        return self.search_rounds

    def _search(self, agents: Agents, exchange: Exchange, searchers: Searchers) -> None:
        if self.searchers == "all":
            searchers.learn_together(exchange)
        else:
            wait_for(0, exchange)  # or idle blocks would run off, and a stop would have to wait for the whole search
            searchers.learn(agents.round)

    def _train(self, agents: Agents, exchange: Exchange, kept: Tensor) -> None:
        exchange.post({"x": agents.x.gather(1, columns := kept.expand(len(agents.x), -1))})
        agents.learn()
        agents.x.scatter_add_(1, columns, agents.pull(exchange.inbox(exchange.collect()["x"])))


def _pruned(agents: Agents) -> Pruned:
    assert isinstance(agents.learner, Pruned)
    return agents.learner


def _shared_mask(agents: Agents, exchange: Exchange, giver: int | None, own: Tensor | None) -> Tensor:
    message = {} if own is None else {"mask": pack_bits(own.bool())}
    heard = None if giver is None else exchange.spread(message, giver)
    if not heard or not all_alike(heard, {"mask": pack_bits(agents.x[0].bool())}):
        raise PeermixError(
            f"in round {agents.round}, no worker that has the result of the lottery's search could be reached; "
            "resume the run to go on from its last checkpoint"
        )
    return unpack_bits(heard["mask"], agents.x.shape[1]).to(agents.x.dtype)


def _adopt(mask: Tensor, agents: Agents, state: Memory) -> None:
    _pruned(agents).mask, state["kept"], state["searchers"].state = mask, mask.nonzero()[:, 0], {}
    agents.x.masked_fill_(mask == 0, 0)


def _catch_up(searchers: Searchers, agents: Agents, exchange: Exchange, restarted: bool) -> None:
    """A restarted block's scores are stale, and would hold all back."""
    if first_volunteer(agents, exchange, willing=restarted) is not None:
        giver = first_volunteer(agents, exchange, willing=not restarted)
        heard = None if giver is None else exchange.spread(searchers.own(0), giver)
        if restarted and heard and all_alike(heard, searchers.own(0)):
            for name, part in searchers.state.items():
                part[:] = heard[name]
