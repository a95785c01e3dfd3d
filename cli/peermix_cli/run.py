"""`peermix run`."""

import itertools
import re
import threading
from contextlib import closing
from pathlib import Path

import numpy as np

from peermix.documents import load_spec
from peermix.errors import InputError, PeermixError
from peermix.results.folder import REPORT, ResultFolder
from peermix.results.recorder import Summary
from peermix.spec import Spec
from peermix.topologies.graph import name_agents
from peermix_cli import process
from peermix_cli.progress import console, figures, follow


def run_spec(
    source: str, settings: list[str], out: Path | None, workers: int | None, simulate: bool, on: str | None, port: int
) -> int:
    """Returns the exit status."""
    spec = load_spec(source, settings, remote=on is not None)
    spec.graph()
    folder = ResultFolder(out or new_folder(spec.name))
    folder.check_free()
    with process.counting_interrupts() as interrupts:
        if simulate:
            summary = _simulate(spec, folder, interrupts)
        elif on is not None:
            summary = _run_remotely(spec, folder, interrupts, on)
        else:
            summary = _run_locally(spec, folder, interrupts, workers, port)
    return _conclude(summary, folder)


def new_folder(name: str | None) -> Path:
    stem = re.sub(r"[^\w-]+", "-", name or "")[:60].strip("-") or "run"
    return next(path for n in itertools.count(1) if not (path := Path("runs", f"{stem}-{n}")).exists())


def _simulate(spec: Spec, folder: ResultFolder, interrupts: process.Interrupts) -> Summary:
    from peermix.simulation import Simulation

    _introduce(spec, "in one process")
    simulation = Simulation(spec, folder)
    threading.Thread(target=simulation.run, name="simulation").start()
    try:
        return follow(simulation, interrupts)
    finally:
        simulation.abort()


def _run_remotely(spec: Spec, folder: ResultFolder, interrupts: process.Interrupts, url: str) -> Summary:
    from peermix_cli.remote import RemoteRun

    with closing(RemoteRun(url, spec)) as run:
        _introduce(spec, f"as run {run.id} on {run.url}")
        summary = follow(run, interrupts)
        run.fetch(folder)
    return summary


def _run_locally(
    spec: Spec, folder: ResultFolder, interrupts: process.Interrupts, workers: int | None, port: int
) -> Summary:
    from peermix_cli.cluster import local_cluster
    from peermix_proto.channels import MOST_WORKERS

    if workers and workers > MOST_WORKERS:
        raise InputError(f"--workers {workers}: a coordinator takes at most {MOST_WORKERS}")
    workers = min(workers or max(1, process.cores() // spec.threads), spec.agents, MOST_WORKERS)
    with local_cluster(spec, folder, workers, port) as (run, link):
        _introduce(spec, f"on {workers} worker process{'es' * (workers > 1)}")
        console.print(f"Dashboard: {link}")
        return follow(run, interrupts)


def _introduce(spec: Spec, where: str) -> None:
    graph = f", {spec.topology.kind} topology" if spec.algorithm.uses_graph else ""
    console.print(f"{spec.algorithm.kind} with {spec.agents} agents{graph}, {where}.")
    console.print(f"Each agent sends {spec.algorithm.sends}.")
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
        console.print(f"Results: {folder.path}, with the figures in {REPORT}")
    elif status == "stopped":
        console.print("Stopped before the first round.")
    if summary.get("error"):
        raise (InputError if summary["bad_input"] else PeermixError)(summary["error"])
    return 0 if status == "finished" else 1
