"""The `fashion-ring` workload through `peermix run`, beside a torch.distributed script that does the same training.

    python benchmarks/ring.py --baseline PATH/gloo_baseline.py [--data DIR] [--repeats 3] [--modes default 8 simulate]

Runs alternate, and medians are printed as a Markdown table. peermix's time holds its warm-up, its metrics and three
evaluations; the baseline's holds none of those.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

ALGORITHMS = ("dpsgd", "choco")


def baseline(script: Path, algorithm: str, data: Path) -> dict[str, float]:
    command = [sys.executable, script, algorithm, "--data", data, "--rounds", "500"]
    return json.loads(subprocess.run(command, check=True, capture_output=True, timeout=1800).stdout)


def peermix(mode: str, algorithm: str, data: Path) -> dict[str, float]:
    placement = {"default": [], "simulate": ["--simulate"]}.get(mode, ["--workers", mode])
    settings = ["--set", f"task.data.path={data.resolve()}", "--set", f"algorithm.kind={algorithm}"]
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "peermix_cli", "run", "fashion-ring", "--out", out, *placement, *settings]
        subprocess.run(command, check=True, capture_output=True, timeout=1800)
        summary = json.loads(Path(out, "summary.json").read_text())
    return summary | {"rounds_per_second": summary["round"] / summary["seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=os.environ.get("PEERMIX_FASHION_MNIST"))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--modes", nargs="+", default=["default"], help="default, simulate, or a number of workers")
    arguments = parser.parse_args()
    data = arguments.data or Path("/usr/share/datasets/fashion-mnist")

    results = defaultdict(list)
    for _ in range(arguments.repeats):
        for algorithm in ALGORITHMS:
            results[algorithm, "baseline"].append(baseline(arguments.baseline, algorithm, data))
            for mode in arguments.modes:
                results[algorithm, mode].append(peermix(mode, algorithm, data))

    rates = {key: [run["rounds_per_second"] for run in runs] for key, runs in results.items()}
    print("| algorithm | workers | rounds/s | range | against the baseline | accuracy | bytes sent |")
    print("|---" * 7 + "|")
    for (algorithm, mode), each in rates.items():
        last, ratio = results[algorithm, mode][-1], median(each) / median(rates[algorithm, "baseline"])
        outcome = " | " if mode == "baseline" else f"{last['accuracy']:.4f} | {last['bytes_sent']:,}"
        spread = f"{min(each):.0f}–{max(each):.0f}"
        print(f"| `{algorithm}` | {mode} | {median(each):.1f} | {spread} | {ratio:.2f}x | {outcome} |")


if __name__ == "__main__":
    main()
