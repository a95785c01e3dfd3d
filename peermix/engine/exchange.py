"""Moves messages between agents: in memory within a block, and over `Links` between blocks."""

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Tensors
from peermix.engine import collectives
from peermix.engine.attackers import Attackers
from peermix.engine.audit import Audit
from peermix.engine.links import Courier, Links
from peermix.engine.readings import Event
from peermix.engine.routes import Routes
from peermix.engine.screen import Screen, spoil
from peermix.inbox import Inbox
from peermix.placement import Block
from peermix.schedule import Stage
from peermix.spec import ResolvedSpec


class BlockExchange:
    """Implements `peermix.algorithms.base.Exchange`.

    Honest agents broadcast first. Corrupt agents then address each victim, and last come the audit's signatures.
    """

    def __init__(self, spec: ResolvedSpec, block: Block, stages: list[Stage], links: Links, steps: Floats) -> None:
        self._block, self._steps, self.courier = block, steps, Courier(links)
        self.events: list[Event] = []
        self.bytes_sent = np.zeros(block.trials, dtype=np.int64)  # as if every agent had its own worker
        listeners = block.placement.attackers_ranks if spec.adversary and spec.adversary.listens else []
        self._routes_from = {stage.first_round: Routes(block, stage, listeners) for stage in stages}
        self._routes = self._routes_from[1]
        self._screen = Screen(block.trials, len(stages[0].corrupt), self.events)
        self._attackers = spec.adversary and Attackers(spec, block, stages, self.courier, self._screen, steps)
        self.audit = Audit(spec, block, self.courier, self._screen, self.events) if spec.audit else None
        self._message: Tensors = {}

    @property
    def senders(self) -> int:
        return self._routes.broadcasts

    def begin(self, round: int) -> None:
        self.courier.round = round
        self._routes = self._routes_from.get(round, self._routes)

    def post(self, message: Tensors) -> None:
        self._message = message
        self.bytes_sent += self._routes.edges_out * sum(part.nbytes // part.shape[0] for part in message.values())
        for rows, ranks in self._routes.ranks_by_rows.items():
            self.courier.send(ranks, "broadcast", {name: _select(part, rows) for name, part in message.items()})

    def collect(self) -> Tensors:
        routes, own = self._routes, self._message
        if routes.broadcasts > len(self._block):
            self._message = {name: part.new_empty(routes.broadcasts, *part.shape[1:]) for name, part in own.items()}
            for name, part in own.items():
                self._message[name][: len(part)] = part
            if len(routes.mute_rows):
                spoil(self._message, routes.mute_rows)
            for rank, rows in routes.rows_from.items():
                self._screen.admit(self._message, rows, self.courier.receive(rank, "broadcast"))
        return self._message

    def inbox(self, table: Tensor) -> Inbox:
        routes, broadcasts, self._message = self._routes, self._message, {}
        heard = self._attackers.with_lies(table, routes) if self._attackers else table
        edges = self._screen.sound_edges(heard, routes, self.courier.round)
        if self.audit:
            lies_told = self._attackers.told if self._attackers else None
            edges, unsigned = self.audit.check(edges, routes, broadcasts, heard, lies_told)
            # A public copy that took in an unsigned delta must not be trusted in later rounds either.
            spoil({"x": table}, unsigned[(unsigned >= len(self._block)) & (unsigned < len(table))])
            self.bytes_sent += self.audit.bytes_last_round
        return Inbox(heard, edges, self._steps)

    def blank_inbox(self, like: Tensor) -> Inbox:
        """A narrow inbox of zeros, which involves no neighbour."""
        edges = self._routes.edges
        return Inbox(like.new_zeros(max(self.senders, edges.rows.max(initial=0) + 1), 2), edges, self._steps)

    def allreduce(self, vectors: Tensor) -> None:
        self.bytes_sent += collectives.allreduce(vectors, self._block, self.courier)


def _select(part: Tensor, rows: tuple[int, ...]) -> Tensor:
    """Evenly spaced rows, such as the two ends of a block on a ring, need no copy."""
    evenly = range(rows[0], rows[-1] + 1, rows[1] - rows[0] if len(rows) > 1 else 1)
    if tuple(evenly) == rows:
        return part[evenly.start : evenly.stop : evenly.step]
    return part.index_select(0, torch.tensor(rows))
