"""`peermix sweep` and `peermix resume`."""

import os
import signal
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from peermix.errors import InputError, PeermixError
from peermix.results.folder import WriteError
from peermix.results.formats import format_duration
from peermix.sweeps.batches import make_batches
from peermix.sweeps.folder import RESULTS, STUDY, SweepFolder
from peermix.sweeps.plan import make_plan
from peermix.sweeps.pool import Pool
from peermix.sweeps.reader import load_study
from peermix.sweeps.sweep import Sweep
from peermix_cli import process
from peermix_cli.commands import resume_command
from peermix_cli.progress import PLAIN_LINE_SECONDS, POLL_SECONDS, console, progress_bar


def start_sweep(source: str, settings: list[str], short: bool, out: Path, jobs: int | None) -> int:
    """Returns the exit status."""
    study, folder = load_study(source, settings, short), SweepFolder(out)
    folder.check_free()
    plan = make_plan(study)
    with folder.locked():
        folder.check_free()  # another sweep may have come and gone meanwhile
        sweep = Sweep(plan, folder)
        sweep.begin()
        return _carry_out(sweep, jobs, fresh=True)


def resume_sweep(path: Path, jobs: int | None) -> int:
    folder = SweepFolder(path)
    folder.check_resumable()
    with folder.locked():
        return _carry_out(Sweep(make_plan(load_study(str(path / STUDY))), folder), jobs, fresh=False)


def _carry_out(sweep: Sweep, jobs: int | None, fresh: bool) -> int:
    began, folder = time.monotonic(), sweep.folder
    resume = f"`{resume_command(folder.path)}`"
    with process.counting_interrupts() as interrupts:
        try:
            if not sweep.complete:
                _run_pending(sweep, jobs, interrupts)
        except WriteError as error:
            raise PeermixError(f"{error}; once that is mended, {resume} goes on") from None
        except PeermixError as error:
            if isinstance(error, InputError) and fresh and not sweep.counts:
                folder.vacate()
                raise
            if not interrupts.count:  # which may have reached the processes too
                sweep.write_table()
                advice = f"Correct it, in {folder.path / STUDY} if need be; then " * isinstance(error, InputError)
                raise type(error)(f"{error}\n{advice}{resume} does the rest.") from None
        sweep.write_table()
    tally = f"{_tally(sweep)}, after {format_duration(time.monotonic() - began)}"
    if not sweep.complete:
        console.print(f"Stopped at {tally}. They are in {folder.path / RESULTS}; {resume} does the rest.")
        return 1
    console.print(f"Done: {tally}.")
    _draw(sweep)
    if sweep.counts["failed"]:
        errors = (trial.error for trials in sweep.results.values() for trial in trials if trial.status == "failed")
        raise PeermixError(f"some runs failed, and {resume} tries them again. The first error: {next(errors)}")
    return 0


def _run_pending(sweep: Sweep, jobs: int | None, interrupts: process.Interrupts) -> None:
    jobs = jobs or max(1, process.cores() // max(cell.spec.threads for cell in sweep.plan.cells))
    batches = make_batches(sweep.pending(), jobs)
    jobs = min(jobs, len(batches))
    with _children_ignoring_ctrl_c():
        pool = Pool(batches, jobs, _prepare_process)
    with closing(pool), progress_bar() as bar:
        done, last_line = sweep.counts.total(), time.monotonic()
        console.print(
            f"{sweep.plan.runs - done:,} of {sweep.plan.runs:,} runs to do, in {jobs} process{'es' * (jobs > 1)}."
        )
        task = bar.add_task("", total=sweep.plan.runs, completed=done)
        while pool.busy and not interrupts.count:
            if ended := pool.take(POLL_SECONDS):
                sweep.add(*ended)
            bar.update(task, completed=sweep.counts.total(), description=_losses(sweep), refresh=True)
            if not console.is_terminal and time.monotonic() - last_line > PLAIN_LINE_SECONDS:
                last_line = time.monotonic()
                console.print(_tally(sweep))


@contextmanager
def _children_ignoring_ctrl_c() -> Iterator[None]:
    """A terminal sends it to them all. Those started in here inherit the deafness, even while they import torch."""
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)


def _prepare_process() -> None:
    process.set_up(verbose=bool(os.environ.get("PEERMIX_VERBOSE")))


def _draw(sweep: Sweep) -> None:
    problems = sweep.draw()
    drawn = ", ".join(name for name, problem in problems.items() if not problem)
    console.print(f"Results: {sweep.folder.path / RESULTS}" + f", and as PNG and PDF: {drawn}" * bool(drawn))
    for name, problem in problems.items():
        if problem:
            console.print(f"The figure `{name}` was not drawn: {problem}")


def _tally(sweep: Sweep) -> str:
    losses = _losses(sweep)
    return f"{sweep.counts.total():,} of {sweep.plan.runs:,} runs" + f" ({losses})" * bool(losses)


def _losses(sweep: Sweep) -> str:
    return ", ".join(f"{sweep.counts[status]:,} {status}" for status in ("diverged", "failed") if sweep.counts[status])
