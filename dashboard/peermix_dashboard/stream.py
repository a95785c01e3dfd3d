"""A run as server-sent events."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable

from peermix.results.folder import EVENTS, METRICS, ResultFolder
from peermix.results.recorder import ONGOING, Summary

POLL_SECONDS = 0.2
KEEP_ALIVE_SECONDS = 10
EVENT_NAMES = {METRICS: b"metrics", EVENTS: b"event"}


async def follow(
    folder: ResultFolder, summary_now: Callable[[], Summary], closing: Callable[[], bool]
) -> AsyncIterator[bytes]:
    """Tails the result files from their start, so a slow reader costs no memory and misses no row.

    It ends early if the run goes back to a checkpoint, since rows that were sent are then void.
    """
    offsets = dict.fromkeys(EVENT_NAMES, 0)
    sent: Summary | None = None
    last_spoke = time.monotonic()
    while True:
        # Read before the rows: if it says that the run has ended, they are complete.
        last, summary, frames = closing(), summary_now(), []
        for file, event in EVENT_NAMES.items():
            lines = await asyncio.to_thread(folder.lines, file, offsets[file])
            offsets[file] += sum(map(len, lines))
            frames += [b"event: %b\ndata: %b\n" % (event, line) for line in lines]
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
        await asyncio.sleep(POLL_SECONDS)
