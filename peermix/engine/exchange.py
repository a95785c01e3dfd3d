"""Moves messages between agents: in memory within a block, and through a `Courier` between blocks."""

from collections.abc import Iterable, Mapping

import numpy as np
from torch import Tensor

from peermix.algorithms.base import Mail
from peermix.arrays import Indices, Mask, Tensors
from peermix.compressors.base import Compressor
from peermix.engine import collectives
from peermix.engine.agents import BlockAgents
from peermix.engine.attackers import Attackers
from peermix.engine.audit import Audit
from peermix.engine.broadcast import Broadcast, Enclosures
from peermix.engine.courier import Courier
from peermix.engine.post import BlockMailroom, Post
from peermix.engine.replicas import Replicas
from peermix.engine.routes import Timetable
from peermix.engine.screen import Screen, without
from peermix.inbox import Inbox
from peermix.letters import Letter
from peermix.placement import Block
from peermix.spec import ResolvedSpec
from peermix.state import Stateful


class BlockExchange(Stateful):
    """Implements `peermix.algorithms.base.Exchange`.

    Honest agents broadcast first. Corrupt agents then address each victim, and last come the audit's signatures.
    """

    saved = ("bytes_sent", "screen", "audit", "mailroom", "_attackers")

    def __init__(self, spec: ResolvedSpec, agents: BlockAgents, courier: Courier) -> None:
        block, self._agents, self.courier = agents.block, agents, courier
        self.bytes_sent = np.zeros(block.trials, dtype=np.int64)  # as if every agent had its own worker
        self.screen = Screen(block.trials)
        self.audit = Audit(spec, block, courier, self.screen) if spec.audit else None
        self.mailroom = BlockMailroom(block, courier)
        self.letters = Post(block, courier, self.screen)
        self.unsigned_rows: list[int] = []
        self.follow(spec, round=1)

    @property
    def block(self) -> Block:
        return self._agents.block

    def follow(self, spec: ResolvedSpec, round: int) -> None:
        """Take up a spec's topology and adversary."""
        self._timetable = Timetable(spec, self.block)
        self._attackers = spec.adversary and Attackers(spec, self.block, self.courier, self.screen)
        if self.audit:
            self.audit.follow(spec, self.block)
        self.turn_to(round)

    def turn_to(self, round: int) -> None:
        self.routes = self._timetable.routes(round)

    @property
    def neighbours(self) -> Mapping[int, tuple[int, ...]]:
        return self.routes.neighbours

    @property
    def audience(self) -> Indices:
        routes, reached = self.routes, self._reached()
        rows = routes.rows_of(routes.out_trials, routes.out_senders)
        return np.bincount(rows if reached is None else rows[reached], minlength=len(self.block))

    def post(self, message: Tensors) -> None:
        self.broadcast(message)

    def broadcast(self, message: Tensors, version: int | None = None, enclosed: Enclosures | None = None) -> Broadcast:
        reached = self._reached()
        edges = self.routes.edges_out if reached is None else np.count_nonzero(reached)
        self.bytes_sent += edges * sum(part.nbytes // part.shape[0] for part in message.values())
        phase, self._steps = self.courier.phase("broadcast"), self._agents.steps.copy()  # those that led to the message
        self._broadcast = Broadcast(phase, self.routes, message, self._resting(), version, enclosed)
        return self._broadcast

    def collect(self) -> Tensors:
        return self._broadcast.collect(self.screen)

    def inbox(self, table: Tensor) -> Inbox:
        routes, broadcast, edges = self.routes, self._broadcast, self.routes.edges
        heard = self._attackers.with_lies(table, routes, broadcast, self._steps) if self._attackers else table
        if (silent := broadcast.silent_edges()) is not None:
            edges = without(edges, silent)
        edges = self.screen.sound_edges(heard, edges, routes, self.courier.round)
        if self.audit:
            lies_told = self._attackers.told if self._attackers else None
            edges, unsigned = self.audit.check(edges, routes, broadcast.table, heard, lies_told)
            self.unsigned_rows = unsigned[(unsigned >= len(self.block)) & (unsigned < len(table))].tolist()
            self.bytes_sent += self.audit.bytes_last_round
        broadcast.table = {}
        return Inbox(heard, edges, self._steps)

    def blank_inbox(self, like: Tensor) -> Inbox:
        """A narrow inbox of zeros, which involves no neighbour."""
        edges = self.routes.edges
        table = like.new_zeros(max(self.routes.broadcasts, int(edges.rows.max(initial=0)) + 1), 2)
        return Inbox(table, edges, self._agents.steps)

    def public_copies(self, initial: Tensor, compressor: Compressor) -> Replicas:
        return Replicas(self, initial, compressor)

    def send(self, letters: Iterable[Letter]) -> None:
        self.bytes_sent += self.letters.send(letters, self.routes.partners, self._resting())

    def receive(self) -> Mail:
        return self.letters.receive(self._resting())

    def spread(self, message: Tensors, origin: int) -> Tensors | None:
        phase, placement = self.courier.phase("spread", patient=True), self.block.placement
        if origin not in self.block.agents:
            return phase.tensors_from(placement.rank_of(origin), like=None) or None
        phase.send(self.courier.others, message)
        self.bytes_sent += (placement.agents - 1) * sum(part.nbytes for part in message.values())
        return message

    def allreduce(self, vectors: Tensor) -> None:
        self.bytes_sent += collectives.allreduce(vectors, self.block, self.courier)

    def _reached(self) -> Mask | None:
        """Which of the edges out of the block lead to a worker that can be reached. `None` if all do."""
        lost = [rank for rank in self.routes.partners if not self.courier.reaches(rank)]
        return ~np.isin(self.routes.out_ranks, lost) if lost else None

    def _resting(self) -> tuple[int, ...]:
        return tuple(self.block.agents[row] for row in self._agents.resting)
