"""What slow agents, crashes and long lives cost, with real processes.

python benchmarks/networks.py [--data DIR] [straggler] [crash] [memory]
"""

import argparse
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from interfaces import FASHION_MNIST, PEERMIX

from peermix.results.folder import ResultFolder
from tests.cluster import Service, eventually

TARGET = 0.83


@contextmanager
def fashion_ring(data: Path, *arguments: str) -> Iterator[tuple[psutil.Popen, ResultFolder]]:
    with tempfile.TemporaryDirectory() as out:
        command = [*PEERMIX, "run", "fashion-ring", f"--set=task.data.path={data}"]
        with psutil.Popen([*command, *arguments, "--out", out], stdout=subprocess.DEVNULL) as launcher:
            try:
                yield launcher, ResultFolder(Path(out))
            finally:
                if launcher.poll() is None:
                    launcher.terminate()


def straggler(data: Path) -> None:
    """Seconds to the target accuracy, with one of eight agents ten times slower. Evaluations are on the clock."""
    for placement in ("--workers=8", "--workers=2"):
        reached = {}
        for kind in ("dpsgd", "adpsgd"):
            settings = [f"--set=algorithm={kind}", "--set=slow={0: 10}", "--set=evaluate_every=100", placement]
            with fashion_ring(data, *settings) as (_, out):

                def good_rows(out: ResultFolder = out) -> list[dict[str, float]]:
                    return [row for row in out.rows("metrics.jsonl") if row.get("accuracy", 0) >= TARGET]

                reached[kind] = eventually(good_rows, 900)[0]
        times = ", ".join(f"{kind} {row['seconds']:.1f} s (round {row['round']})" for kind, row in reached.items())
        print(f"{placement}: {times}: {reached['dpsgd']['seconds'] / reached['adpsgd']['seconds']:.1f}x", flush=True)


def crash(data: Path) -> None:
    """kill -9 of one of four workers at round 300, which the local cluster then restarts."""
    for kill in (False, True):
        with fashion_ring(data, "--workers=4") as (launcher, out):

            def round_now(out: ResultFolder = out) -> int:
                return max((row["round"] for row in out.rows("metrics.jsonl")), default=0)

            if kill:
                eventually(lambda: round_now() >= 300, 900)
                launcher.children()[1].kill()
                killed, round = time.monotonic(), round_now()
                eventually(lambda round=round: round_now() >= round + 15)  # three rows, so that none predates the kill
                print(f"the survivors had recorded 15 more rounds {time.monotonic() - killed:.1f} s after the kill")
            launcher.wait(900)
            summary = out.read_json("summary.json")
        print(json.dumps({key: summary[key] for key in ("status", "accuracy", "worst_accuracy", "seconds", "faults")}))


def memory(data: Path) -> None:
    """Resident MiB of the coordinator and two workers, under `choco` on a graph that changes every round."""
    task = {"kind": "classification", "data": {"kind": "digits"}, "model": {"kind": "mlp", "widths": [16]}}
    spec = {"agents": 4, "task": task, "algorithm": "choco", "topology": "matchings", "sample_every": 10}
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), workers=2) as service:

        def show(when: str) -> None:
            sizes = [psutil.Process(each.pid).memory_info().rss / 2**20 for each in service.processes]
            print(f"{when}: {', '.join(f'{size:.0f}' for size in sizes)}", flush=True)

        id = service.start(spec | {"rounds": 20_100})
        for round in (2000, 10_000, 20_000):
            eventually(lambda round=round: service.get(f"runs/{id}").get("round", 0) >= round, 900)
            show(f"round {round:,}")
        service.wait(id)
        for count in range(1, 101):
            service.finish(spec | {"rounds": 20})
            if count in (10, 40, 70, 100):
                show(f"run {count}")


def main() -> None:
    parts = {part.__name__: part for part in (straggler, crash, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--data", type=Path, default=FASHION_MNIST)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options.data.resolve())


if __name__ == "__main__":
    main()
