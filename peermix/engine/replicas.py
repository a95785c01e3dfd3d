"""Public copies that follow compressed deltas, and stay exact however edges come and go."""

from collections import defaultdict, deque
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Indices, Mask, Tensors, alike, all_alike
from peermix.compressors.base import Compressor
from peermix.engine.arrears import Arrears
from peermix.engine.broadcast import Broadcast
from peermix.inbox import Inbox
from peermix.letters import Behind, Delta, Letter, Snapshot, bytes_of
from peermix.state import Stateful
lazy from peermix.engine.exchange import BlockExchange

INCARNATION = 2**31  # versions; more than a block lives rounds, while its square still fits in 64 bits
NO_VERSION = 2**63 - 1


class Replicas(Stateful):
    """Implements `peermix.algorithms.base.PublicCopies`.

    A delta is applied only to the version before its own, so it counts whole and once. A sender knows what it last
    sent each worker, and encloses what that worker has missed since. A receiver that still finds a gap does without
    that neighbour, and says which version it holds.
    """

    saved = ("version", "held", "_table", "_remote", "_parked", "_log", "_told", "_stuck", "_arrears")

    def __init__(self, exchange: BlockExchange, initial: Tensor, compressor: Compressor) -> None:
        self._exchange, self._initial, self._compressor = exchange, initial, compressor
        self._rows = len(exchange.block)
        self.version = 0  # of the block's own copies
        self.held = np.zeros(exchange.block.placement.agents, dtype=np.int64)  # each replica's version
        self._table = initial.repeat(self._rows, 1)  # the own copies, then the replicas of `_remote`
        self._remote: Indices = np.empty(0, dtype=np.int64)
        self._parked: dict[int, Tensor] = {}  # the replicas of agents that are no neighbours now
        self._log = deque[Tensors]()  # the latest deltas; never larger than a snapshot
        self._told: dict[int, Indices] = {}  # for each worker, the version that it should have of each own row
        self._stuck: set[int] = set()  # agents whose replica has a gap
        self._arrears = Arrears()

    @property
    def own(self) -> Tensor:
        return self._table[: self._rows]

    def replica(self, agent: int) -> Tensor:
        (rows,) = np.nonzero(self._remote == agent)
        return self._table[self._rows + int(rows[0])] if len(rows) else self._parked.get(agent, self._initial)

    def advance(self, deltas: Tensors) -> Inbox:
        exchange, size = self._exchange, sum(part[0].nbytes for part in deltas.values())
        self._lay_out(exchange.routes.remote)
        exchange.bytes_sent += self._arrears.settle(exchange.routes, self.version, size, self._initial.nbytes)
        broadcast = exchange.broadcast(deltas, self.version + 1, self._enclosures())
        self.version += 1
        self._log.append(deltas)
        if len(self._log) * size > self._initial.nbytes:
            self._log.popleft()
        self._apply(broadcast, exchange.collect())
        inbox = exchange.inbox(self._table)
        for row in exchange.unsigned_rows:  # its delta was taken in, so only a snapshot can mend the replica
            agent = int(self._remote[row - self._rows])
            self.held[agent] = NO_VERSION
            self._stuck.add(agent)
        return inbox

    def restart(self, x: Tensor, round: int) -> None:
        self.own.copy_(x)
        self.version = round * INCARNATION
        self._log.clear()

    def _lay_out(self, remote: Indices) -> None:
        if remote is not self._remote and not np.array_equal(remote, self._remote):
            known = self._parked | dict(zip(self._remote.tolist(), self._table[self._rows :], strict=True))
            self._table = torch.cat([self.own, *(known.pop(agent, self._initial)[None] for agent in remote.tolist())])
            self._parked = {agent: row if agent in self._parked else row.clone() for agent, row in known.items()}
        self._remote = remote

    def _enclosures(self) -> dict[int, list[Letter]]:
        routes, placement = self._exchange.routes, self._exchange.block.placement
        letters: dict[int, list[Letter]] = defaultdict(list)
        for rank, needed in routes.rows_to.items():
            if self._exchange.courier.reaches(rank):
                told, rows = self._told_to(rank), np.array(needed)
                for row in rows[told[rows] != self.version].tolist():
                    letters[rank] += self._catch_up(row, int(told[row]))
                told[rows] = self.version + 1
        for agent in sorted(self._stuck):
            letters[placement.rank_of(agent)].append(Letter(agent, (), Behind(int(self.held[agent]))))
        return letters

    def _told_to(self, rank: int) -> Indices:
        if rank not in self._told:
            self._told[rank] = np.zeros(self._rows, dtype=np.int64)
        return self._told[rank]

    def _catch_up(self, row: int, version: int) -> list[Letter]:
        """What takes a replica from `version` to the present."""
        agent, missed = self._exchange.block.agents[row], self.version - version
        if not 0 <= missed <= len(self._log):
            return [Letter(agent, (), Snapshot(self.version, self.own[row]))]
        deltas = enumerate(list(self._log)[len(self._log) - missed :], start=version + 1)
        return [Letter(agent, (), Delta(number, _rows(delta, row, row + 1))) for number, delta in deltas]

    def _apply(self, broadcast: Broadcast, deltas: Tensors) -> None:
        routes = self._exchange.routes
        in_step = np.arange(len(self._table)) < self._rows
        for rank, (first, *enclosed) in broadcast.received.items():
            self._read_enclosed(rank, enclosed, deltas)
            if rank in routes.rows_from and isinstance(first.payload, Delta):
                rows = routes.rows_from[rank]
                agents = self._remote[rows - self._rows]
                in_step[rows] = follows = self.held[agents] == first.payload.version - 1
                self.held[agents[follows]] = first.payload.version
                if self._stuck or not follows.all():
                    self._stuck = (self._stuck | set(agents.tolist())) - set(agents[follows].tolist())
                    broadcast.unheard.append(rows[~follows])
        for start, stop in _stretches(in_step):
            self._compressor.add_decoded(self._table[start:stop], _rows(deltas, start, stop))

    def _read_enclosed(self, rank: int, letters: Sequence[Letter], deltas: Tensors) -> None:
        block = self._exchange.block
        for letter in letters:
            agent, heard = (
                letter.sender,
                block.placement.rank_of(letter.sender) == rank and letter.sender in self._remote,
            )
            match letter.payload:
                case Snapshot(version, values) if heard and alike(values, self._initial):
                    self.replica(agent).copy_(values)
                    self.held[agent] = version
                case Delta(version, parts) if (
                    heard and self.held[agent] == version - 1 and all_alike(parts, _rows(deltas, 0, 1))
                ):
                    self._compressor.add_decoded(self.replica(agent)[None], parts)
                    self.held[agent] = version
                case Behind(version) if agent in block.agents:
                    row = agent - block.agents.start
                    self._told_to(rank)[row] = version
                    self._exchange.bytes_sent += sum(bytes_of(each.payload) for each in self._catch_up(row, version))


def _rows(message: Tensors, start: int, stop: int) -> Tensors:
    return {name: part[start:stop] for name, part in message.items()}


def _stretches(chosen: Mask) -> list[list[int]]:
    """The start and stop of each run of chosen rows."""
    if chosen.all():
        return [[0, len(chosen)]]
    bounds: list[list[int]] = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2).tolist()
    return bounds
