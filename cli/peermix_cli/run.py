"""`peermix run`, and `peermix resume` for a single run."""

import atexit
import itertools
import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from peermix.documents import load_spec
from peermix.errors import InputError, PeermixError
from peermix.results.folder import CHECKPOINT, REPORT, SPEC, SUMMARY, ResultFolder
from peermix.results.pages import describe_fault
from peermix.results.recorder import RESUMABLE, Recorder, Summary
from peermix.schedule import check_schedule
from peermix.sites.fit import owned_data
from peermix.sites.shares import NO_SITES_HERE
from peermix.spec import Spec
from peermix.topologies.graph import name_agents
from peermix_cli import process
from peermix_cli.commands import resume_command
from peermix_cli.progress import console, figures, follow
lazy from peermix.simulation import Simulation
lazy from peermix_cli.cluster import local_cluster
lazy from peermix_cli.remote import RemoteRun
lazy from peermix_client import Client
lazy from peermix_proto.channels import MOST_WORKERS

FAULTS_SHOWN = 6


def run_spec(
    source: str, settings: list[str], out: Path | None, workers: int | None, simulate: bool, on: str | None, port: int
) -> int:
    """Returns the exit status."""
    spec = load_spec(source, settings, remote=on is not None)
    check_schedule(spec)
    if on is None and owned_data(spec):
        raise InputError(NO_SITES_HERE)
    with _result_folder(out, spec.name) as folder, process.counting_interrupts() as interrupts:
        if simulate:
            summary = _simulate(spec, Recorder.queued(spec, folder), interrupts)
        elif on is not None:
            summary = _run_remotely(spec, folder, interrupts, on)
        else:
            summary = _run_locally(spec, Recorder.queued(spec, folder), interrupts, workers, port)
    return _conclude(summary, folder)


def resume_run(path: Path, on: str | None, port: int) -> int:
    folder = ResultFolder(path)
    summary = folder.read_json(SUMMARY)
    if (status := summary.get("status")) == "finished":
        console.print(f"{path} has finished already.")
        return 0
    if status == "diverged":
        raise InputError(f"{path} has diverged, and would again; change its spec and run that")
    if on is None and not (path / CHECKPOINT).exists():
        raise InputError(f"{path} has no {CHECKPOINT}; if a coordinator ran it, give that as --on URL")
    if on is not None and "id" not in summary:
        raise InputError(f"{path} was simulated; resume it without --on")
    spec = load_spec(str(path / SPEC), remote=on is not None)
    with process.counting_interrupts() as interrupts:
        if on is not None:
            return _conclude(_run_remotely(spec, folder, interrupts, on, summary["id"]), folder)
        with folder.locked():
            recorder = Recorder.reopened(folder, summary)
        console.print(f"Resuming after round {recorder.checkpoint.round:,}.")
        if workers := len(recorder.checkpoint.workers):
            return _conclude(_run_locally(spec, recorder, interrupts, workers, port), folder)
        return _conclude(_simulate(spec, recorder, interrupts), folder)


@contextmanager
def _result_folder(out: Path | None, name: str | None) -> Iterator[ResultFolder]:
    """A default folder is made at once, so that no other run takes it, and removed if it stays empty."""
    folder = ResultFolder(out or _new_folder(re.sub(r"[^\w-]+", "-", name or "")[:60].strip("-") or "run"))
    folder.check_free()
    try:
        yield folder
    finally:
        if out is None and not folder.files():
            with suppress(OSError):
                folder.path.rmdir()


def _new_folder(stem: str) -> Path:
    path = next(path for n in itertools.count(1) if not os.path.lexists(path := Path("runs", f"{stem}-{n}")))
    try:
        ResultFolder(path).check_free()
        path.mkdir(parents=True)
    except FileExistsError:
        return _new_folder(stem)
    return path


def _simulate(spec: Spec, recorder: Recorder, interrupts: process.Interrupts) -> Summary:
    _introduce(spec, "in one process")
    simulation = Simulation(spec, recorder)
    thread = threading.Thread(target=simulation.run, name="simulation", daemon=True)
    thread.start()
    try:
        return follow(simulation, interrupts)
    finally:
        simulation.abort()
        # Only a stopped run may still be computing; any other just frees its memory, and keeps its exit status.
        thread.join(1 if simulation.summary()["status"] == "stopped" else 60)
        if thread.is_alive():  # deep in native code, which crashes if the interpreter shuts down around it
            atexit.register(os._exit, 1)


def _run_remotely(
    spec: Spec, folder: ResultFolder, interrupts: process.Interrupts, url: str, resumed: str | None = None
) -> Summary:

    with Client(url) as client:
        run = client.run(resumed) if resumed else client.start(spec)
        if resumed:
            run.resume()
        _introduce(spec, f"as run {run.id} on {client.url}")
        summary = follow(RemoteRun(run), interrupts)
        if summary.get("files"):
            run.download(folder.path)
    return summary


def _run_locally(
    spec: Spec, recorder: Recorder, interrupts: process.Interrupts, workers: int | None, port: int
) -> Summary:

    if workers and workers > MOST_WORKERS:
        raise InputError(f"--workers {workers}: a coordinator takes at most {MOST_WORKERS}")
    workers = min(workers or max(1, process.cores() // spec.threads), spec.agents, MOST_WORKERS)
    with local_cluster(spec, recorder, workers, port) as (run, link):
        _introduce(spec, f"on {workers} worker process{'es' * (workers > 1)}")
        console.print(f"Dashboard: {link}")
        return follow(run, interrupts)


def _introduce(spec: Spec, where: str) -> None:
    graph = f", {spec.topology.kind} topology" if spec.algorithm.uses_graph else ""
    console.print(f"{spec.algorithm.kind} with {spec.agents} agents{graph}, {where}.")
    console.print(f"Each agent sends {spec.algorithm.disclosure}.")
    if spec.unused_keys():
        console.print(f"It takes no notice of {', '.join(spec.unused_keys())}.")
    if spec.adversary:
        corrupt = name_agents(np.array(spec.adversary.corrupt(spec.agents)))
        attack = f"{spec.adversary.attack.kind} from round {spec.adversary.from_round}"
        console.print(f"Corrupt: {corrupt}, with {attack}, against {spec.aggregator.kind}.")


def _conclude(summary: Summary, folder: ResultFolder) -> int:
    status = summary["status"]
    if "round" in summary:
        pace = f"{summary['round']:,} of {summary['rounds']:,} rounds in {summary['seconds']:.1f} s"
        console.print(f"{status.capitalize()} after {pace}: {figures(summary)}")
        if summary["expelled"]:
            console.print(f"Expelled for equivocation: {name_agents(np.array(summary['expelled']))}.")
        if summary["degraded"]:
            console.print(f"Degraded: {'; '.join(map(describe_fault, summary['faults'][:FAULTS_SHOWN]))}.")
        console.print(f"Results: {folder.path}" + f", with the figures in {REPORT}" * (REPORT in folder.files()))
        if status in RESUMABLE and (folder.path / CHECKPOINT).exists():
            console.print(f"`{resume_command(folder.path)}` goes on after round {summary['checkpoint']:,}.")
    elif status == "stopped":
        console.print("Stopped before the first round.")
    if summary.get("error"):
        raise (InputError if summary["bad_input"] else PeermixError)(summary["error"])
    return 0 if status == "finished" else 1
