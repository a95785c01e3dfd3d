"""Moves messages between agents: in memory within a block, and over `Links` between blocks."""

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Tensors
from peermix.engine.links import Links, Parcel
from peermix.engine.routes import Routes
from peermix.errors import PeermixError
from peermix.inbox import Inbox
from peermix.placement import Block
from peermix.primitives import add_in_order


class BlockExchange:
    """Implements `peermix.algorithms.base.Exchange`."""

    def __init__(self, block: Block, routes: Routes, links: Links) -> None:
        self._block, self._routes, self._links = block, routes, links
        self._posted: Tensors = {}
        self.round = 0
        self.bytes_sent = np.zeros(block.trials, dtype=np.int64)  # as if every agent had its own worker

    @property
    def senders(self) -> int:
        return self._routes.senders

    def post(self, message: Tensors) -> None:
        self._posted = message
        self.bytes_sent += self._routes.edges_out * sum(part.nbytes // len(part) for part in message.values())
        for rows, ranks in self._routes.ranks_by_rows.items():
            self._send(ranks, "broadcast", {name: _select(part, rows) for name, part in message.items()})

    def collect(self) -> Tensors:
        own, self._posted = self._posted, {}
        remote = [self._receive(rank, "broadcast") for rank in self._routes.rows_from]
        return {name: torch.cat([own[name], *(part[name] for part in remote)]) for name in own} if remote else own

    def inbox(self, table: Tensor) -> Inbox:
        return Inbox(table, self._routes.starts, self._routes.rows, self._routes.weights)

    def allreduce(self, vectors: Tensor) -> None:
        """Each agent sums one slice of all vectors (reduce-scatter), then hands it to all (all-gather)."""
        block, placement = self._block, self._block.placement
        rows = vectors.unflatten(0, (block.trials, -1))
        columns = [self._columns(rank, vectors.shape[1]) for rank in range(placement.workers)]
        others = [rank for rank in range(placement.workers) if rank != block.rank]
        own = rows[..., columns[block.rank]]
        for rank in others:
            self._send([rank], "scatter", {"rows": rows[..., columns[rank]]})
        total = torch.zeros(block.trials, own.shape[2], dtype=torch.float64)
        for rank in range(placement.workers):
            add_in_order(total, own if rank == block.rank else self._receive(rank, "scatter")["rows"])
        mean = total.div_(placement.agents).to(vectors.dtype)[:, None]
        if others:
            self._send(others, "gather", {"mean": mean})
        own.copy_(mean)
        for rank in others:
            rows[..., columns[rank]] = self._receive(rank, "gather")["mean"]
        values = len(block.agents) * vectors.shape[1] + (placement.agents - 2) * own.shape[2]
        self.bytes_sent += values * vectors.element_size()

    def average(self, states: Tensor) -> Tensor:
        """Each trial's exact mean, for measurement. A running sum passes up the ranks, and the mean back down."""
        block, before, after = self._block, self._block.rank - 1, self._block.rank + 1
        total = torch.zeros(block.trials, states.shape[1], dtype=torch.float64)
        if before >= 0:
            total = self._receive(before, "sum")["total"]
        add_in_order(total, states.unflatten(0, (block.trials, -1)))
        if block.is_last:
            mean = total.div_(block.placement.agents)
        else:
            self._send([after], "sum", {"total": total})
            mean = self._receive(after, "mean")["mean"]
        if before >= 0:
            self._send([before], "mean", {"mean": mean})
        return mean

    def _columns(self, rank: int, width: int) -> slice:
        owners, agents = self._block.placement.hosted_by(rank), self._block.placement.agents
        return slice(owners.start * width // agents, owners.stop * width // agents)

    def _send(self, ranks: list[int], label: str, tensors: Tensors) -> None:
        self._links.send(ranks, Parcel(self.round, label, tensors))

    def _receive(self, rank: int, label: str) -> Tensors:
        parcel = self._links.receive(rank)
        if (parcel.round, parcel.label) != (self.round, label):
            raise PeermixError(
                f"worker {rank} is out of step: it sent {parcel.label} of round {parcel.round} "
                f"instead of {label} of round {self.round}"
            )
        return parcel.tensors


def _select(part: Tensor, rows: tuple[int, ...]) -> Tensor:
    return part if len(rows) == len(part) else part.index_select(0, torch.tensor(rows))
