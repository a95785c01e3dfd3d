"""Runs as TensorBoard's event files."""

import json
import math
import textwrap
from collections.abc import Iterator, Sequence
from contextlib import closing
from datetime import datetime
from pathlib import Path

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.plugins.text.summary_v2 import text_pb
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from peermix.comparison.runs import Run, is_sweep, read_run, result_folders, short_names
from peermix.errors import InputError
from peermix.results.folder import SPEC
from peermix.results.metrics import is_finite, measured


def export(given: Sequence[Path], logdir: Path) -> None:
    """Each run gets a folder in `logdir`, named as its result folder is."""
    folders = result_folders(given)
    if sweep := next(filter(is_sweep, folders), None):
        raise InputError(f"{sweep} is a sweep, which keeps only its runs' last rows; `peermix report` shows those")
    runs = {logdir / name: read_run(folder) for folder, name in zip(folders, short_names(folders), strict=True)}
    for target in runs:
        if any(target.glob("*tfevents*")):  # a second file would draw every curve twice
            raise InputError(f"{target} already holds an export; remove it, or choose another --out")
    for target, run in runs.items():
        events = list(_events(run))
        try:
            with closing(EventFileWriter(str(target), max_queue_size=len(events) + 1)) as writer:
                for event in events:
                    writer.add_event(event)
        except OSError as error:
            raise InputError(f"cannot write {target}: {error.strerror}") from None


def _events(run: Run) -> Iterator[Event]:
    began = datetime.fromisoformat(run.summary["created"]).timestamp()

    def text(tag: str, content: str, round: int) -> Event:
        # Indented, it is a code block, in which Markdown and HTML stay text.
        return Event(wall_time=began, step=round, summary=text_pb(tag, textwrap.indent(content, "    ")))

    yield text("spec", (run.folder / SPEC).read_text(encoding="utf-8"), 0)
    keys = [*measured(run.rows), "bytes_sent", "seconds"]
    for row in run.rows:
        numbers = {key: row[key] if is_finite(row[key]) else math.nan for key in keys if key in row}
        values = [Summary.Value(tag=key, simple_value=number) for key, number in numbers.items()]
        yield Event(wall_time=began + (row.get("seconds") or 0), step=row["round"], summary=Summary(value=values))
    by_round: dict[int, list[str]] = {}
    for event in run.events():
        by_round.setdefault(event["round"], []).append(json.dumps(event, ensure_ascii=False))
    for round, lines in sorted(by_round.items()):
        yield text("events", "\n".join(lines), round)
    ending = run.status + ", degraded" * bool(run.faults) + (f": {run.error}" if run.error else "")
    yield text("status", ending, run.last.get("round", 0))
