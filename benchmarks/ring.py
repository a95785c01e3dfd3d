"""The `fashion-ring` workload, beside a torch.distributed script that does the same training.

    python benchmarks/ring.py --baseline PATH/gloo_baseline.py [speed] [memory] [bytes] [latency]

Runs alternate, and medians are printed. Neither side's time holds its warm-up or an evaluation; peermix's holds its
live metrics.
"""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import interfaces
from interfaces import FASHION_MNIST, PEERMIX, fashion_ring, rate, row, table, timed

lazy from peermix.documents import read_document

MODES = {"dpsgd": "dpsgd", "choco": "choco", "allreduce": "ddp", "local": "floor"}  # the baseline's name for each


def baseline(algorithm: str, options: argparse.Namespace) -> list[str]:
    shape = [f"--agents={options.agents}", f"--width={options.width}", f"--rounds={options.rounds}"]
    return [sys.executable, options.baseline, MODES[algorithm], f"--data={FASHION_MNIST}", *shape]


def speed(options: argparse.Namespace) -> None:
    rates = defaultdict(list)
    with ExitStack() as stack:
        ways = {name: stack.enter_context(interfaces.opened(name, FASHION_MNIST)) for name in options.interfaces}
        for _ in range(options.repeats):
            for algorithm in options.algorithms:
                done = subprocess.run(baseline(algorithm, options), check=True, capture_output=True, timeout=1800)
                rates[algorithm, "baseline"].append(json.loads(done.stdout)["rounds_per_second"])
                document = fashion_ring(algorithm=algorithm, agents=options.agents, sample_every=5)
                document["task"]["model"]["widths"] = [options.width]
                for name, run in ways.items():
                    rates[algorithm, name].append(rate(run(timed(document, options.rounds))))
    table("algorithm", "how", "rounds a second", "range", "against the baseline")
    for (algorithm, name), each in rates.items():
        ratio = median(each) / median(rates[algorithm, "baseline"])
        row(f"`{algorithm}`", name, f"{median(each):.1f}", f"{min(each):.0f}–{max(each):.0f}", f"{ratio:.2f}x")


def memory(options: argparse.Namespace) -> None:
    table("algorithm", "peak MiB", "the baseline's", "ratio")
    for algorithm in ("dpsgd", "choco"):
        with interfaces.command_for(fashion_ring(algorithm=algorithm, rounds=options.rounds)) as (command, _):
            ours, theirs = map(interfaces.peak_memory, (command, baseline(algorithm, options)))
        row(f"`{algorithm}`", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}")


def message_bytes(_: argparse.Namespace) -> None:
    kept = (785 * 512 + 513 * 10) // 100
    table("`values`", "accuracy", "bytes for each kept value")
    for values in ("float32", "int8"):
        compressor = {"kind": "top-k", "fraction": 0.01, "values": values}
        last = interfaces.by_command(fashion_ring(algorithm={"kind": "choco", "compressor": compressor}))[-1]
        row(values, f"{last['accuracy']:.4f}", f"{last['bytes_sent'] / (last['round'] * 16 * kept):.2f}")


def latency(options: argparse.Namespace) -> None:
    def seconds(command: list[str]) -> float:
        began = time.perf_counter()
        subprocess.run(command, check=True, capture_output=True, timeout=600)
        return time.perf_counter() - began

    def quickstart() -> float:
        with interfaces.command_for(document) as (command, _):
            return seconds(command)

    def first_round(spec: interfaces.Document) -> float:
        began = time.perf_counter()
        service.wait_for_round(id := service.start(spec | {"rounds": 20, "sample_every": 1, "evaluate_every": 20}))
        elapsed = time.perf_counter() - began
        service.wait(id)
        return elapsed

    document = read_document("quickstart")[0]
    table("what", "median seconds", "the first time")
    with interfaces.service(workers=2) as service:
        for name, measure in {
            "`peermix --help`": lambda: seconds([*PEERMIX, "--help"]),
            "`quickstart`, start to end": quickstart,
            "POST to first round: `quickstart`": lambda: first_round(document),
            "POST to first round: `fashion-ring`": lambda: first_round(fashion_ring()),
        }.items():
            times = [measure() for _ in range(options.repeats)]
            row(name, f"{median(times):.2f}", f"{times[0]:.2f}")


def main() -> None:
    parts = {"speed": speed, "memory": memory, "bytes": message_bytes, "latency": latency}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--agents", type=int, default=8)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--rounds", type=int, default=300)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--algorithms", nargs="+", default=list(MODES), choices=MODES)
    parser.add_argument("--interfaces", nargs="+", default=["cluster", "8"], help=interfaces.opened.__doc__)
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
