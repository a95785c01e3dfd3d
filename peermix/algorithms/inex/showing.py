"""How batches reach the neighbours, who remember them."""

from collections.abc import Mapping

from torch import Tensor

from peermix.algorithms.base import Exchange
from peermix.letters import Batch, BatchIndex, Letter, batches_like
from peermix.state import Stateful

BySender = dict[int, dict[int, Tensor]]  # for each of the block's agents, in ascending order of sender


class Shown(Stateful):
    """What each agent of a block has been shown. It keeps the `capacity` batches that arrived last."""

    saved = ("_kept", "_seen", "samples")

    def __init__(self, agents: range, capacity: int) -> None:
        self._capacity = capacity
        self._kept: dict[int, dict[tuple[int, int], Tensor]] = {agent: {} for agent in agents}
        self._seen: dict[int, set[tuple[int, int]]] = {agent: set() for agent in agents}
        self.samples = dict.fromkeys(agents, 0)  # distinct ones, of other agents

    @property
    def batches_kept(self) -> int:
        return sum(map(len, self._kept.values()))

    def swap(self, exchange: Exchange, batches: Mapping[int, Batch]) -> BySender:
        """Each neighbour's batch. Where batches are kept, one travels only to those that ask for it."""
        found: BySender = {j: {} for j in batches}
        wanted = self._announce(exchange, batches, found) if self._capacity else exchange.neighbours
        exchange.send(Letter(i, wanted[i], batch) for i, batch in batches.items())
        for j, mail in exchange.receive().items():
            for i, batch in batches_like(batches[j].inputs, mail).items():
                self.keep(j, i, batch)
                found[j][i] = batch.inputs
        return {j: dict(sorted(each.items())) for j, each in found.items()}

    def find(self, agent: int, sender: int, index: int) -> Tensor | None:
        return self._kept[agent].get((sender, index))

    def keep(self, agent: int, sender: int, batch: Batch) -> None:
        key, kept = (sender, batch.index), self._kept[agent]
        if key not in self._seen[agent]:
            self._seen[agent].add(key)
            self.samples[agent] += batch.samples
        kept[key] = batch.inputs
        if len(kept) > self._capacity:
            del kept[next(iter(kept))]

    def _announce(
        self, exchange: Exchange, batches: Mapping[int, Batch], found: BySender
    ) -> dict[int, tuple[int, ...]]:
        """Send indices, and put the batches that are known into `found`. Returns who asks for each own batch."""
        neighbours, requests = exchange.neighbours, []
        exchange.send(Letter(i, neighbours[i], BatchIndex(batch.index)) for i, batch in batches.items())
        for j, mail in exchange.receive().items():
            for i, said in mail.items():
                if isinstance(said, BatchIndex) and (inputs := self.find(j, i, said.index)) is not None:
                    found[j][i] = inputs
                elif isinstance(said, BatchIndex):
                    requests.append(Letter(j, (i,), said))
        exchange.send(requests)
        return {i: tuple(j for j in asking if j in neighbours[i]) for i, asking in exchange.receive().items()}
