"""The `fashion-ring` workload through `peermix run`, beside a torch.distributed script that does the same training.

    python benchmarks/ring.py --baseline PATH/gloo_baseline.py [--data DIR] [--repeats 3] [--modes default 8 URL]

Runs alternate, and medians are printed as a Markdown table. peermix's time holds its warm-up, its metrics and three
evaluations; the baseline's holds none of those. A URL is a coordinator's, whose workers have `fashion-mnist` in their
data root.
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
DEBIAN_DATA = "/usr/share/datasets/fashion-mnist"


def baseline(algorithm: str, options: argparse.Namespace) -> dict[str, float]:
    shape = [f"--agents={options.agents}", f"--width={options.width}"]
    command = [sys.executable, options.baseline, algorithm, "--data", options.data, *shape]
    return json.loads(subprocess.run(command, check=True, capture_output=True, timeout=1800).stdout)


def peermix(algorithm: str, mode: str, options: argparse.Namespace) -> dict[str, float]:
    remote = mode.startswith("http")
    placement = {"default": [], "simulate": ["--simulate"]}.get(mode, ["--on" if remote else "--workers", mode])
    keys = {"algorithm.kind": algorithm, "agents": options.agents, "task.model.widths": [options.width]}
    keys["task.data.path"] = "fashion-mnist" if remote else options.data.resolve()
    settings = [f"--set={key}={value}" for key, value in keys.items()]
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "peermix_cli", "run", "fashion-ring", "--out", out, *placement, *settings]
        subprocess.run(command, check=True, capture_output=True, timeout=1800)
        summary = json.loads(Path(out, "summary.json").read_text())
    return summary | {"rounds_per_second": summary["round"] / summary["seconds"]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--baseline", type=Path, required=True)
    parser.add_argument("--data", type=Path, default=os.environ.get("PEERMIX_FASHION_MNIST", DEBIAN_DATA))
    parser.add_argument("--agents", type=int, default=8)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--modes", nargs="+", default=["default"], help="default, simulate, a worker count or a URL")
    arguments = parser.parse_args()

    results = defaultdict(list)
    for _ in range(arguments.repeats):
        for algorithm in ALGORITHMS:
            results[algorithm, "baseline"].append(baseline(algorithm, arguments))
            for mode in arguments.modes:
                results[algorithm, mode].append(peermix(algorithm, mode, arguments))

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
