"""Letters from one agent to chosen others."""

from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import torch

from peermix.arrays import all_alike
from peermix.engine.courier import Courier, Phase
from peermix.engine.links import Parcel
from peermix.engine.screen import NOT_FINITE, Screen
from peermix.letters import Letter, Payload, bytes_of, parts_of
from peermix.placement import Block
from peermix.primitives import all_finite
from peermix.state import Stateful


class Post:
    """Letters that belong to a phase of a round. One for several agents of a worker travels there once."""

    def __init__(self, block: Block, courier: Courier, screen: Screen) -> None:
        self._block, self._courier, self._screen = block, courier, screen
        self._open = deque[tuple[Phase, Sequence[int], list[Letter]]]()

    def send(self, letters: Iterable[Letter], partners: Sequence[int], resting: Sequence[int]) -> int:
        """Returns the bytes sent."""
        phase, by_rank, size = self._courier.phase("letters"), defaultdict[int, list[Letter]](list), 0
        for letter in letters:
            for rank, receivers in self._by_rank(letter.receivers).items():
                if letter.sender not in resting and self._courier.reaches(rank):
                    by_rank[rank].append(replace(letter, receivers=tuple(receivers)))
                    size += len(receivers) * bytes_of(letter.payload)
        for rank in partners:
            phase.send([rank], letters=by_rank[rank])
        self._open.append((phase, partners, by_rank[self._block.rank]))
        return size

    def receive(self, resting: Sequence[int]) -> dict[int, dict[int, Payload]]:
        phase, partners, letters = self._open.popleft()
        for rank in partners:
            if parcel := phase.receive(rank):
                letters += (each for each in parcel.letters if self._block.placement.rank_of(each.sender) == rank)
        mail: dict[int, dict[int, Payload]] = {agent: {} for agent in self._block.agents}
        for letter in sorted(letters, key=lambda each: each.sender):
            if _is_sound(letter, self._screen, phase.round):
                for receiver in letter.receivers:
                    if receiver in mail and receiver not in resting:
                        mail[receiver][letter.sender] = letter.payload
        return mail

    def _by_rank(self, receivers: Iterable[int]) -> dict[int, list[int]]:
        groups = defaultdict(list)
        for receiver in receivers:
            groups[self._block.placement.rank_of(receiver)].append(receiver)
        return groups


class BlockMailroom(Stateful):
    """Implements `peermix.algorithms.base.Mailroom`. Every parcel carries all the counts of steps that it knows."""

    saved = ("_steps", "bytes_sent")

    def __init__(self, block: Block, courier: Courier) -> None:
        self._block, self._courier = block, courier
        self._steps = np.zeros(block.placement.workers, dtype=np.int64)
        self._local: list[Letter] = []
        self.bytes_sent = 0

    @property
    def steps(self) -> int:
        return int(self._steps.sum())

    def count_step(self) -> None:
        self._steps[self._block.rank] += 1

    def send(self, letter: Letter) -> None:
        (receiver,) = letter.receivers
        self.bytes_sent += bytes_of(letter.payload)
        if receiver in self._block.agents:
            self._local.append(letter)
        else:
            self._send([self._block.placement.rank_of(receiver)], [letter])

    def announce(self) -> None:
        """Before this block stops to wait for the others, so that they learn that the round is over."""
        self._send(self._courier.others, [])

    def arrived(self) -> list[Letter]:
        letters, self._local = self._local, []
        for rank, parcel in self._courier.loose():
            if all_alike(parcel.tensors, {"steps": torch.from_numpy(self._steps)}):
                np.maximum(self._steps, parcel.tensors["steps"].numpy(force=True), out=self._steps)
            letters += (each for each in parcel.letters if self._is_well_addressed(each, rank))
        return letters

    def reaches(self, agent: int) -> bool:
        return self._courier.reaches(self._block.placement.rank_of(agent))

    def _is_well_addressed(self, letter: Letter, rank: int) -> bool:
        to_one_of_ours = len(letter.receivers) == 1 and letter.receivers[0] in self._block.agents
        return to_one_of_ours and self._block.placement.rank_of(letter.sender) == rank

    def _send(self, ranks: Sequence[int], letters: list[Letter]) -> None:
        steps = {"steps": torch.from_numpy(self._steps)}
        self._courier.send(ranks, Parcel(self._courier.round, "letters", steps, letters))


def _is_sound(letter: Letter, screen: Screen, round: int) -> bool:
    if all(all_finite(part) for part in parts_of(letter.payload) if part.is_floating_point()):
        return True
    screen.reject(np.array([0]), np.array([letter.sender]), NOT_FINITE, round)
    return False
