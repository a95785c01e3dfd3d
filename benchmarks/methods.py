"""Each method's round time in the simulator, beside the forward and backward passes that it cannot do without.

    python benchmarks/methods.py [--data DIR] [--width 512] [--repeats 5]

The workload is `fashion-ring`. The passes are plain PyTorch on batches that are ready in memory, with a model for each
agent and no update. Timings alternate, and medians are printed as a Markdown table.
"""

import argparse
import copy
import itertools
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median

import torch
from interfaces import FASHION_MNIST
from torch import nn

from peermix.documents import load_spec
from peermix.engine.engine import Engine
from peermix.tasks.data.loading import keep_loaded
from peermix_cli.process import tune_allocation

AGENTS, BATCH, ROUNDS = 8, 128, 10
# With the passes that each agent needs in a round on a ring.
METHODS = {
    "local": 1,
    "dpsgd": 1,
    "choco": 1,
    "deepsqueeze": 1,
    "adpsgd": 1,
    "gradient-tracking": 1,
    "quasi-global": 1,
    "push-sum": 1,
    "{kind: inex, send: probe}": 2,
    "{kind: inex, send: probe, penalty: logits}": 2,
    "{kind: inex, send: index}": 3,
    "{kind: inex, send: batch, penalty: logits}": 3,
    "{kind: lottery, search_rounds: 1}": 1,
    "{kind: lottery, search_rounds: 1000, searchers: one}": 1 / AGENTS,
    "{kind: lottery, search_rounds: 1000, searchers: all}": 1,
    "kernel": None,
}


def bare_passes(width: int) -> Callable[[], None]:
    model = nn.Sequential(nn.Linear(784, width), nn.ReLU(), nn.Linear(width, 10))
    work = [(copy.deepcopy(model), torch.randn(BATCH, 784), torch.randint(10, (BATCH,))) for _ in range(AGENTS)]

    def one_each() -> None:
        for module, inputs, labels in work:
            module.zero_grad()
            nn.functional.cross_entropy(module(inputs), labels).backward()

    return one_each


def milliseconds(round: Callable[[], None]) -> float:
    began = time.perf_counter()
    for _ in range(ROUNDS):
        round()
    return (time.perf_counter() - began) / ROUNDS * 1000


def compare(method: str, options: argparse.Namespace) -> tuple[float, float]:
    settings = [f"algorithm={method}", f"task.data.path={options.data}", f"task.model.widths=[{options.width}]"]
    engine, rounds = Engine.alone(load_spec("fashion-ring", settings)), itertools.count(1)
    contenders = (lambda: engine.step(next(rounds))), bare_passes(options.width)
    _, *timings = [list(map(milliseconds, contenders)) for _ in range(1 + options.repeats)]
    ours, bare = map(median, zip(*timings, strict=True))
    return ours, bare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=FASHION_MNIST)
    parser.add_argument("--width", type=int, default=512)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--only", default="", help="a part of a method's name")
    options = parser.parse_args()
    tune_allocation()
    keep_loaded()
    print("| algorithm | ms a round | passes an agent | their ms | ratio |\n" + "|---" * 5 + "|")
    for method, passes in METHODS.items():
        if options.only in method:
            ours, bare = compare(method, options)
            floor = f"{passes:.3g} | {passes * bare:.1f} | {ours / (passes * bare):.2f}" if passes else " | | "
            print(f"| `{method}` | {ours:.1f} | {floor} |", flush=True)


if __name__ == "__main__":
    main()
