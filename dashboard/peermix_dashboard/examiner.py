"""The process in which specs are checked. It limits its own time and memory, and reads and downloads no data."""

import json
import os
import resource
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from peermix.errors import InputError, describe
from peermix.findings import Lines, describe_costs, describe_disclosure, describe_plan
from peermix.forecast import forecast
from peermix.kinds import is_built_in, kinds_in
from peermix.limits import NotEnoughMemory
from peermix.plugin_files import load_once
from peermix.schedule import check_schedule
from peermix.spec import Spec, parse
from peermix.tasks.base import Task
from peermix.tasks.data.base import Data

MOST_SECONDS, MOST_BYTES, IDLE_SECONDS = 30, 2 * 2**30, 300
DATA_WITHOUT_FILES = ("digits", "gaussian-mixture")

Message = dict[str, Any]


def examine(spec: Spec) -> Iterator[Message]:
    """Cheap findings come first, so that they are kept if time or memory runs out."""
    if not spec.reads_graph_files:
        check_schedule(spec)
    yield from _findings(describe_plan(spec))
    yield from _findings(describe_disclosure(spec))
    if spec.reads_graph_files:
        yield {"omitted": "the graph is in a file, which only workers read"}
    elif not _is_self_contained(spec.task):
        yield {"omitted": "bytes and memory depend on data or a model that only workers load"}
    else:
        yield from _findings(describe_costs(forecast(spec.replace(threads=1))))


def _findings(lines: Lines) -> Iterator[Message]:
    return ({"name": name, "text": text} for name, text in lines)


def _is_self_contained(task: Task) -> bool:
    """A user's own kind might read anything."""
    kinds = list(kinds_in(task))
    has_no_files = all(each.kind in DATA_WITHOUT_FILES for each in kinds if isinstance(each, Data))
    return has_no_files and all(is_built_in(type(each)) for each in kinds)


def _answers(document: Any) -> Iterator[Message]:
    try:
        yield from examine(parse(Spec, document))
    except Exception as error:
        if isinstance(error, MemoryError | NotEnoughMemory) or "allocate memory" in str(error):
            yield {"omitted": f"the rest needs more than {MOST_BYTES >> 30} GiB"}
        else:
            yield {"error": str(error)} if isinstance(error, InputError) else {"omitted": describe(error)}


def _give_way() -> None:
    os.nice(10)
    with suppress(ValueError):  # the limit may be lower already
        resource.setrlimit(resource.RLIMIT_DATA, (MOST_BYTES, MOST_BYTES))
    with suppress(OSError):  # where memory runs short, Linux then ends this process before any other
        Path("/proc/self/oom_score_adj").write_text("1000")


def serve(connection: Connection) -> None:
    _give_way()
    with suppress(EOFError, ConnectionError):
        connection.send_bytes(b"{}")
        while connection.poll(IDLE_SECONDS):
            document = json.loads(connection.recv_bytes())
            signal.alarm(MOST_SECONDS + 5)  # ends it even if the coordinator has gone
            for message in _answers(document):
                connection.send_bytes(json.dumps(message).encode())
            signal.alarm(0)
            connection.send_bytes(b"{}")


if __name__ == "__main__":
    load_once(map(Path, sys.argv[2:]))
    serve(Connection(int(sys.argv[1])))
