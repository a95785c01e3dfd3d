"""Follows a run to its end, wherever it runs."""

import io
import time
from typing import Any, Protocol

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from peermix.results.formats import format_bytes, format_number
from peermix.results.metrics import headline, measured
from peermix.results.recorder import ONGOING, Summary
from peermix_cli.process import Interrupts

POLL_SECONDS = 0.1
PLAIN_LINE_SECONDS = 10  # between lines of progress where there is no terminal
BAR_COLUMNS = 36  # of a terminal, for the bar, the count and the time left


class ForgivingOutput(io.FileIO):
    """A closed pipe or terminal must not end a run, nor keep it from saving its results."""

    def write(self, content: Any) -> int:
        try:
            return super().write(content)
        except OSError:
            return len(content)


output = io.TextIOWrapper(ForgivingOutput(1, "w", closefd=False), errors="replace", write_through=True)
console = Console(file=output, markup=False, highlight=False, emoji=False, soft_wrap=True)


class Run(Protocol):
    def summary(self) -> Summary: ...

    def stop(self) -> None: ...

    def abort(self) -> None: ...


def progress_bar() -> Progress:
    columns = BarColumn(12), MofNCompleteColumn(), TimeRemainingColumn(), TextColumn("{task.description}", markup=False)
    return Progress(*columns, console=console, transient=True, auto_refresh=False, disable=not console.is_terminal)


def follow(run: Run, interrupts: Interrupts) -> Summary:
    """The first interrupt stops the run in order, and the second at once."""
    latest: Summary = {}  # evaluations are rarer than rows, so each metric keeps its last value
    obeyed, last_line = 0, time.monotonic()
    with progress_bar() as bar:
        task = bar.add_task("starting", total=None)
        while (summary := run.summary())["status"] in ONGOING:
            if interrupts.count > obeyed:
                obeyed += 1
                if obeyed == 1:
                    console.print("Stopping, to evaluate and save the models. Press Ctrl-C again to skip that.")
                    run.stop()
                else:
                    run.abort()
            latest |= summary | {"measured": {*latest.get("measured", ()), *summary.get("measured", ())}}
            room = console.width - BAR_COLUMNS if console.is_terminal else None
            text = figures(latest, room) or "waiting for the workers and the data"
            bar.update(task, total=latest.get("rounds"), completed=latest.get("round", 0), description=text)
            bar.refresh()
            if not console.is_terminal and time.monotonic() - last_line > PLAIN_LINE_SECONDS:
                last_line = time.monotonic()
                console.print(f"round {latest.get('round', 0)}: {text}")
            time.sleep(POLL_SECONDS)
    return summary


def figures(summary: Summary, room: int | None = None) -> str:
    """The metrics that this run has. The last ones give way where they would take more than `room` characters."""
    keys = headline(measured([{key: summary.get(key) for key in summary.get("measured", ())}]))
    parts = [f"{key} {format_number(summary[key])}" for key in keys]
    sent = [f"sent {format_bytes(summary['bytes_sent'])}"] if "bytes_sent" in summary else []
    while room is not None and len(parts) > 1 and len("  ".join(parts + sent)) > room:
        parts.pop()
    return "  ".join(parts + sent)
