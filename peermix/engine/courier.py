"""Stamps parcels with their round and phase, and sorts those that arrive into due, late and early ones."""

import time
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass

from peermix.arrays import Tensors, all_alike
from peermix.engine.links import Links, Parcel
from peermix.letters import Letter
from peermix.placement import CPU, Block

REGROUPING, TRAINING, MEASURING = 0, 100, 2**20  # where each part of a round starts to number its phases
WAITING, MOVED_ON = "waiting", "moved on"
MOST_EARLY = 64  # parcels from one worker
MOST_LOOSE = 2**18  # an offer and an answer for every agent


class Courier:
    """With a `deadline`, a training phase waits that many seconds for a straggler, and then tells it to skip ahead.

    A worker that is itself held up says so to the others, which then wait on: only the cause is left behind.
    """

    def __init__(self, links: Links, block: Block, deadline: float | None = None) -> None:
        self.rank, self._workers, self._deadline = block.rank, block.placement.workers, deadline
        self._device = block.device
        self.round = self.left_behind_until = 0
        self.waited = 0.0  # seconds, in all
        self.stragglers: set[int] = set()
        self.relink(links, range(self._workers))

    def relink(self, links: Links, present: Sequence[int]) -> None:
        self.links, self.present = links, list(present)
        self.others = [rank for rank in present if rank != self.rank]
        self._early: dict[int, deque[Parcel]] = defaultdict(deque)
        self._loose = deque[tuple[int, Parcel]](maxlen=MOST_LOOSE)
        self._contacts: set[int] = set()

    def begin(self, round: int, part: int) -> None:
        self.round, self._phases, self._hurried = round, part, part == TRAINING and self._deadline is not None
        if self._hurried:
            self._take_in_all()

    def phase(self, label: str, patient: bool = False) -> Phase:
        """All workers open the same phases in the same order, whether or not they have anything to say."""
        self._phases += 1
        return Phase(self, self.round, self._phases, label, self._deadline if self._hurried and not patient else None)

    def reaches(self, rank: int) -> bool:
        return rank == self.rank or (rank in self.others and self.links.is_up(rank))

    @property
    def is_whole(self) -> bool:
        return all(map(self.reaches, range(self._workers)))

    def send(self, ranks: Sequence[int], parcel: Parcel, patience: float | None = None) -> None:
        if ranks := [rank for rank in ranks if rank in self.others]:
            self._contacts.update(ranks)
            self.links.send(ranks, parcel if self._device == CPU else parcel.to(CPU), patience)

    def receive(self, rank: int, phase: Phase) -> Parcel | None:
        """`None` if the parcel is lost or late, or its sender cannot be reached."""
        if rank not in self.others:
            return None
        self._contacts.add(rank)
        began, stamp, early = time.perf_counter(), (phase.round, phase.number), self._early[rank]
        while early and (early[0].round, early[0].phase) < stamp:
            early.popleft()
        while not early and (parcel := self._next(rank, phase)):
            if not parcel.phase or (parcel.round, parcel.phase) >= stamp:
                self._sort(rank, parcel)
        self.waited += time.perf_counter() - began
        return early.popleft() if early and (early[0].round, early[0].phase) == stamp else None

    def loose(self) -> list[tuple[int, Parcel]]:
        """The parcels without a phase that have arrived, each with its sender's rank. Never waits."""
        self._take_in_all()
        loose = list(self._loose)
        self._loose.clear()
        return loose

    def idle(self, seconds: float) -> None:
        """Wait for a straggler within this block."""
        self._notify(sorted(self._contacts), WAITING)
        time.sleep(seconds)

    def _next(self, rank: int, phase: Phase) -> Parcel | None:
        if phase.deadline is None:
            return self.links.receive(rank)
        phase.until = phase.until or time.monotonic() + phase.deadline
        phase.notice_at = phase.notice_at or time.monotonic() + phase.deadline / 3
        while True:
            if time.monotonic() >= phase.notice_at:  # by the clock, or others' notices would keep putting ours off
                self._notify(sorted(self._contacts - {rank}), WAITING)
                phase.notice_at = time.monotonic() + phase.deadline / 3
            if parcel := self.links.receive(rank, max(0, min(phase.notice_at, phase.until) - time.monotonic())):
                if parcel.label == WAITING and phase.extensions < 4 * self._workers:
                    phase.until, phase.extensions = time.monotonic() + phase.deadline, phase.extensions + 1
                return parcel
            if not self.links.is_up(rank):
                return None
            if time.monotonic() >= phase.until:
                self.stragglers.add(rank)
                self._notify([rank], MOVED_ON)
                return None

    def _take_in_all(self) -> None:
        for rank in self.others:
            early = self._early[rank]
            while len(early) < MOST_EARLY and (parcel := self.links.receive(rank, 0)):
                self._sort(rank, parcel)
                while early and early[0].round < max(self.round, self.left_behind_until) and early[0].phase < MEASURING:
                    early.popleft()

    def _sort(self, rank: int, parcel: Parcel) -> None:
        parcel = parcel if self._device == CPU else parcel.to(self._device)
        if parcel.phase:
            self._early[rank].append(parcel)
        elif parcel.label == MOVED_ON and self._deadline is not None:
            self.left_behind_until = max(self.left_behind_until, parcel.round)
        elif parcel.label != WAITING:
            self._loose.append((rank, parcel))

    def _notify(self, ranks: Sequence[int], label: str) -> None:
        self.send(ranks, Parcel(self.round, label), patience=0)


@dataclass
class Phase:
    courier: Courier
    round: int
    number: int
    label: str
    deadline: float | None
    until: float = 0.0
    notice_at: float = 0.0
    extensions: int = 0

    def send(
        self,
        ranks: Sequence[int],
        tensors: Tensors | None = None,
        letters: Sequence[Letter] = (),
        resting: tuple[int, ...] = (),
    ) -> None:
        parcel = Parcel(self.round, self.label, tensors or {}, letters, self.number, resting)
        self.courier.send(ranks, parcel, None if self.deadline is None else 0)

    def receive(self, rank: int) -> Parcel | None:
        return self.courier.receive(rank, self)

    def tensors_from(self, rank: int, like: Tensors | None) -> Tensors:
        """Empty if nothing came, or something that is not `like` these. With `None`, the caller must check."""
        parcel = self.receive(rank)
        return parcel.tensors if parcel and (like is None or all_alike(parcel.tensors, like)) else {}
