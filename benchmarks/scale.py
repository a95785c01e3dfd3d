"""Many agents and many workers.

python benchmarks/scale.py [loop] [agents] [workers] [--device cuda]
"""

import argparse
import copy
import time
from functools import partial
from statistics import median

import interfaces
import torch
from interfaces import Document, by_library, fashion_ring, rate, row, table, timed
from torch import nn

from peermix.results.folder import METRICS, ResultFolder
from peermix_cli.process import tune_allocation


def digits(agents: int, rounds: int, **changes: object) -> Document:
    task = {"kind": "classification", "data": {"kind": "digits"}, "model": {"kind": "mlp", "widths": [32]}}
    return timed({"agents": agents, "task": task, "sample_every": rounds // 10}, rounds) | changes


def plain_loop(agents: int, shape: tuple[int, int], batch: int, rounds: int, device: str) -> float:
    """Rounds a second of D-PSGD on a ring, with a module for each agent. Only the mixing is one operation for all."""
    model = nn.Sequential(nn.Linear(*shape), nn.ReLU(), nn.Linear(shape[1], 10)).to(device)
    x = nn.utils.parameters_to_vector(model.parameters()).detach().repeat(agents, 1)
    gradients, modules = torch.zeros_like(x), [copy.deepcopy(model) for _ in range(agents)]
    sizes = [each.numel() for each in model.parameters()]
    for module, weights, gradient in zip(modules, x, gradients, strict=True):
        for each, values, slopes in zip(module.parameters(), weights.split(sizes), gradient.split(sizes), strict=True):
            each.data, each.grad = values.view_as(each), slopes.view_as(each)
    inputs, labels = torch.randn(1500, shape[0], device=device), torch.randint(10, (1500,), device=device)
    ends = []
    for _ in range(1 + rounds):
        gradients.zero_()
        for module in modules:
            chosen = torch.randint(len(labels), (batch,), device=device)
            nn.functional.cross_entropy(module(inputs[chosen]), labels[chosen]).backward()
        x.add_(x.roll(1, 0).add_(x.roll(-1, 0))).div_(3).sub_(gradients, alpha=0.1)
        x[0, 0].item()  # waits for a GPU
        ends.append(time.perf_counter())
    return rounds / (ends[-1] - ends[0])


def loop(options: argparse.Namespace) -> None:
    torch.set_num_threads(1)
    if options.device == "cpu":
        document = digits(1000, rounds=100)
        plain = partial(plain_loop, 1000, shape=(64, 32), batch=32, rounds=20, device="cpu")
    else:
        document = timed(fashion_ring(agents=64, algorithm="dpsgd", device="cuda"), rounds=500)
        plain = partial(plain_loop, 64, shape=(784, 512), batch=128, rounds=100, device="cuda")
    pairs = [(rate(by_library(document)), plain()) for _ in range(options.repeats)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    table("agents", "rounds a second", "a per-agent loop's", "ratio")
    row(document["agents"], f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.1f}x")


def measure(document: Document, *placement: str) -> list[str]:
    with interfaces.command_for(document, *placement) as (command, out):
        began = time.perf_counter()
        memory = interfaces.peak_memory(command)
        seconds = time.perf_counter() - began
        rows = ResultFolder(out).rows(METRICS)
    return [f"{1000 / rate(rows):.1f}", f"{seconds:.1f}", f"{memory:.0f}"]


def agents(_: argparse.Namespace) -> None:
    """On a synthetic set, since digits has fewer samples than agents."""
    table("graph", "agents", "ms a round", "seconds in all", "peak MiB")
    for name, topology in {"ring": "ring", "`regular`, degree 8": {"kind": "regular", "degree": 8}}.items():
        for count in (2500, 5000, 10_000):
            document = digits(count, rounds=50, topology=topology)
            document["task"]["data"] = {"kind": "gaussian-mixture", "samples": 8 * count, "test_samples": 200}
            row(name, count, *measure(document, "--simulate"))


def workers(_: argparse.Namespace) -> None:
    table("workers, with 4 agents each", "ms a round", "seconds in all", "peak MiB")
    for count in (8, 16, 32):
        row(count, *measure(digits(4 * count, rounds=200), f"--workers={count}"))


def main() -> None:
    parts = {part.__name__: part for part in (loop, agents, workers)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="for `loop`")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    tune_allocation()
    for name in options.parts:
        parts[name](options)


if __name__ == "__main__":
    main()
