"""Slow links on loopback: a relay in front of each worker limits and delays all that reaches it."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass

from tests.proxy import free_port

PIECE = 2**16  # bytes
MOST_AHEAD = 0.005  # seconds of traffic that may queue for the link

_connections = []  # a loop does not keep its tasks alive


@dataclass
class Link:
    """May be changed between runs."""

    megabits: float = 1e6
    delay: float = 0.0  # seconds, one way


class Relay:
    def __init__(self, link: Link, target_port: int) -> None:
        self._link, self._target_port, self._busy_until = link, target_port, 0.0

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        _connections.append(asyncio.current_task())
        with suppress(OSError), closing(writer):
            answers, onwards = await asyncio.open_connection("127.0.0.1", self._target_port)
            with closing(onwards):
                await asyncio.gather(self._carry(reader, onwards, True), self._carry(answers, writer, False))
                await asyncio.sleep(self._link.delay + MOST_AHEAD)  # for what is still on its way

    async def _carry(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, limited: bool) -> None:
        loop, due = asyncio.get_running_loop(), 0.0
        while piece := await reader.read(PIECE):
            sent = now = loop.time()
            if limited:
                sent = self._busy_until = max(now, self._busy_until) + len(piece) * 8e-6 / self._link.megabits
            loop.call_at(due := max(sent + self._link.delay, due + 1e-7), writer.write, piece)
            await asyncio.sleep(sent - now - MOST_AHEAD)
        loop.call_at(due + 1e-7, writer.close)


@contextmanager
def throttled(link: Link, workers: int) -> Iterator[list[list[str]]]:
    """The options that put each worker behind a relay."""
    loop, options, servers = asyncio.new_event_loop(), [], []
    for _ in range(workers):
        port = free_port()
        servers.append(loop.run_until_complete(asyncio.start_server(Relay(link, port).serve, "127.0.0.1", 0)))
        relay_port = servers[-1].sockets[0].getsockname()[1]
        options.append([f"--listen=127.0.0.1:{port}", f"--advertise=127.0.0.1:{relay_port}"])
    threading.Thread(target=loop.run_forever, daemon=True).start()
    try:
        yield options
    finally:
        for server in servers:
            loop.call_soon_threadsafe(server.close)
