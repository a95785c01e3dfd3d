"""A run as server-sent events."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from peermix.results.folder import AGENT_METRICS, ResultFolder
from peermix.results.recorder import ONGOING, Summary
from peermix.results.thinning import round_of, thinned

POLL_SECONDS = 0.2
THINNED_POLL_SECONDS = 0.7  # a page redraws after each, so this trades delay against the CPU that it takes
KEEP_ALIVE_SECONDS = 10
MOST_NEW_POINTS = 200
MOST_AGENT_ROWS = 2000  # more than the file ever has


class Tail(Protocol):
    event: bytes

    def news(self) -> list[bytes]:
        """The lines since the last call."""


@dataclass
class WholeTail:
    event: bytes
    folder: ResultFolder
    file: str
    offset: int = 0

    def news(self) -> list[bytes]:
        lines = self.folder.lines(self.file, self.offset)
        self.offset += sum(map(len, lines))
        return lines


@dataclass
class ThinnedTail:
    event: bytes
    folder: ResultFolder
    file: str
    points: int
    evaluate_every: Callable[[], int]
    next_round: int = 0

    def news(self) -> list[bytes]:
        lines = thinned(self.folder.path / self.file, self.points, self.evaluate_every, self.next_round)
        if lines:
            self.next_round, self.points = round_of(lines[-1]) + 1, min(self.points, MOST_NEW_POINTS)
        return lines


class AgentTail:
    """The file skips most rounds of a long run, so the newest one comes from memory."""

    event = b"agents"

    def __init__(self, folder: ResultFolder, newest: Callable[[], bytes | None]) -> None:
        self._path, self._newest, self._next_round = folder.path / AGENT_METRICS, newest, 0

    def news(self) -> list[bytes]:
        newest = self._newest()  # first, so that the file has all that came before it
        lines = thinned(self._path, MOST_AGENT_ROWS, lambda: 1, self._next_round)
        if newest and round_of(newest) >= (round_of(lines[-1]) + 1 if lines else self._next_round):
            lines.append(newest)
        if lines:
            self._next_round = round_of(lines[-1]) + 1
        return lines


async def follow(
    tails: Sequence[Tail], summary_now: Callable[[], Summary], closing: Callable[[], bool], pause: float
) -> AsyncIterator[bytes]:
    """Tails the result files from their start, so a slow reader costs no memory and misses no row.

    It ends early if the run goes back to a checkpoint, since rows that were sent are then void.
    """

    def read_frames() -> list[bytes]:
        return [b"event: %b\ndata: %b\n" % (tail.event, line) for tail in tails for line in tail.news()]

    sent: Summary | None = None
    last_spoke = time.monotonic()
    while True:
        # Read before the rows: if it says that the run has ended, they are complete.
        last, summary = closing(), summary_now()
        frames = await asyncio.to_thread(read_frames)
        if sent and sent["resumes"] != summary_now()["resumes"]:
            return
        if summary != sent:
            sent = summary
            frames.append(b"event: summary\ndata: %b\n\n" % json.dumps(summary).encode())
        if frames or time.monotonic() - last_spoke > KEEP_ALIVE_SECONDS:
            last_spoke = time.monotonic()
            yield b"".join(frames) or b": keep-alive\n\n"
        if last or summary["status"] not in ONGOING:
            return
        await asyncio.sleep(pause)
