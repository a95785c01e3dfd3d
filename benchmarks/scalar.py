"""Trials of the `topology` study through `peermix sweep`, beside a NumPy script that runs the same trial.

    python benchmarks/scalar.py --baseline PATH/numpy_dgd.py [--p 0.1 0.5 1] [--seeds 2000] [--repeats 3]

Both run 50 agents and one constant attacker for 10,000 rounds, trimming one value from each end. Runs alternate, and
medians are printed as a Markdown table. peermix's time is the whole command's on all cores, with its imports, table
and figure; the baseline's is its trials' alone, on one core. Memory is the peak PSS over all processes (Linux only).
"""

import argparse
import csv
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from statistics import mean, median

from interfaces import PEERMIX, peak_memory


def baseline(script: Path, p: float, trials: int) -> dict[str, float]:
    command = [sys.executable, script, "--p", str(p), "--trials", str(trials)]
    return json.loads(subprocess.run(command, check=True, capture_output=True, timeout=1800).stdout)


def peermix(p: float, seeds: int) -> dict[str, float]:
    attacked = "{adversary: {added: 1, attack: constant}, aggregator: trimmed-mean}"
    settings = [f"cases={{attacked: {attacked}}}", f"grid.topology.p={p}", "grid.optimizer.lr=0.001", f"seeds={seeds}"]
    settings += ["figures={sd: {kind: lines, x: topology.p, y: sd}}"]
    with tempfile.TemporaryDirectory() as out:
        command = [*PEERMIX, "sweep", "topology", "--out", out]
        began = time.perf_counter()
        peak = peak_memory([*command, *(f"--set={each}" for each in settings)])
        seconds = time.perf_counter() - began
        with Path(out, "results.csv").open(newline="") as file:
            errors = [float(row["sd"]) for row in csv.DictReader(file)]
    return {"trials_per_second": len(errors) / seconds, "sd": mean(errors), "memory": peak}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--p", type=float, nargs="+", default=[0.1, 0.5, 1])
    parser.add_argument("--seeds", type=int, default=2000, help="peermix's trials")
    parser.add_argument("--baseline-trials", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()

    results = defaultdict(list)
    for _ in range(arguments.repeats):
        for p in arguments.p:
            results[p, "baseline"].append(baseline(arguments.baseline, p, arguments.baseline_trials))
            results[p, "peermix"].append(peermix(p, arguments.seeds))

    rates = {key: [run["trials_per_second"] for run in runs] for key, runs in results.items()}
    print("| p | program | trials/s | range | against the baseline | mean sd | peak memory |")
    print("|---" * 7 + "|")
    for (p, program), each in rates.items():
        runs, ratio = results[p, program], median(each) / median(rates[p, "baseline"])
        memory = "" if program == "baseline" else f"{max(run['memory'] for run in runs):,.0f} MiB"
        spread = f"{min(each):.1f}–{max(each):.1f}"
        print(f"| {p:g} | {program} | {median(each):.1f} | {spread} | {ratio:.1f}x | {runs[-1]['sd']:.3g} | {memory} |")


if __name__ == "__main__":
    main()
