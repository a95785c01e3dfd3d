"""The ways in which users start a run. Each takes a spec as a dict, and gives the run's rows of metrics."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
lazy import docker

from peermix.results.folder import METRICS, ResultFolder
from tests.cluster import Api, Service
lazy import peermix
lazy from peermix.documents import read_document
lazy from tests.containers.stack import Stack

FASHION_MNIST = Path(os.environ.get("PEERMIX_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
PEERMIX = [sys.executable, "-m", "peermix_cli"]
WARM_UP = 0.1  # of a run's rounds

Document = dict[str, Any]
Rows = list[dict[str, Any]]
Interface = Callable[[Document], Rows]


def fashion_ring(**changes: Any) -> Document:
    document = read_document("fashion-ring")[0]
    document["task"]["data"]["path"] = str(FASHION_MNIST)
    return document | changes


def timed(document: Document, rounds: int) -> Document:
    """The spec with its evaluations and checkpoints off the clock, as a baseline's are."""
    return document | {"rounds": rounds, "evaluate_every": rounds, "checkpoint_every": 0}


def rate(rows: Rows) -> float:
    """Rounds a second after the warm-up."""
    first = next(row for row in rows if row["round"] >= WARM_UP * rows[-1]["round"])
    return (rows[-1]["round"] - first["round"]) / (rows[-1]["seconds"] - first["seconds"])


@contextmanager
def command_for(document: Document, *options: str) -> Iterator[tuple[list[str], Path]]:
    """`peermix run`'s command line, and its result folder."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "spec.json").write_text(json.dumps(document))
        yield [*PEERMIX, "run", f"{folder}/spec.json", f"--out={folder}/out", *options], Path(folder, "out")


def by_command(document: Document, *options: str) -> Rows:
    with command_for(document, *options) as (command, out):
        done = subprocess.run(command, capture_output=True, text=True, timeout=3600)
        assert done.returncode == 0, done.stderr
        return ResultFolder(out).rows(METRICS)


def by_library(document: Document) -> Rows:
    result = peermix.simulate(document)
    return result.metrics


def by_rest(api: Api, document: Document) -> Rows:
    summary = api.wait(api.start(document), 3600)
    assert summary["status"] == "finished", summary["error"]
    return api.get(f"runs/{summary['id']}/metrics")


@contextmanager
def service(workers: int) -> Iterator[Service]:
    """A coordinator and workers on loopback, which may read any path."""
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), workers=0) as started:
        started.add_workers(workers, data_root="/")
        yield started


@contextmanager
def containers(workers: int, *folders: Path) -> Iterator[Api]:
    """The compose stack. Its workers find each folder under the same path as this process does."""
    with tempfile.NamedTemporaryFile("w", suffix=".json") as override:
        worker = {"volumes": [f"{folder}:{folder}:ro" for folder in folders], "deploy": {"replicas": workers}}
        worker["command"] = ["worker", "--coordinator=coordinator:7070", "--listen=0.0.0.0:7070", "--data-root=/"]
        worker["command"].append("--join-token-file=/join/token")
        json.dump({"services": {"worker": worker}}, override)
        override.flush()
        os.environ["COMPOSE_FILE"] = f"docker-compose.yml:{override.name}"
        stack = Stack(docker.from_env())
        try:
            stack.up("--build", workers=workers)
            yield stack.api
        finally:
            stack.compose("down", "--volumes", "--rmi", "local", "--timeout", "5")


@contextmanager
def opened(name: str, *folders: Path) -> Iterator[Interface]:
    """`simulator`, `cluster`, `rest` or `containers`; or a number of local workers. The default is one a core."""
    cores = len(os.sched_getaffinity(0))
    if name in ("rest", "containers"):
        with service(cores) if name == "rest" else containers(cores, *folders) as api:
            yield partial(by_rest, api)
    elif name == "simulator":
        yield by_library
    else:
        yield lambda document: by_command(document, *([] if name == "cluster" else [f"--workers={name}"]))


def peak_memory(command: list[str]) -> float:
    """MiB of PSS, summed over a command's processes."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_full_info().pss for each in [process, *process.children(True)]))
            time.sleep(0.25)
    assert process.returncode == 0
    return peak / 2**20


def table(*columns: str) -> None:
    print(f"\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|", flush=True)


def row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)
