"""Every algorithm, compressor and aggregator, through each interface, beside its floor.

    python benchmarks/suite.py --cifar10 DIR [--inputs digits resnet20] [--interfaces simulator rest] [--only choco]

The floor is `local` through the same interface: the same gradients and steps, with no exchange. It is run before and
after each case, and a case's share is the median over the repeats. DIR is CIFAR-10 as an `image-folder`.
"""

import argparse
import shutil
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from statistics import mean, median

import interfaces
from interfaces import Document, Interface, rate, row, table, timed

from peermix.aggregators.base import Aggregator
from peermix.algorithms.base import Algorithm
from peermix.compressors.base import Compressor
from peermix_cli.process import tune_allocation

IMAGES_A_CLASS = {"train": 200, "test": 2}  # a round costs the same on a part, and evaluations are off the clock
KEYS = {"top-k": {"fraction": 0.01}, "rand-k": {"fraction": 0.01}, "clipped": {"radius": 1.0}}
KEYS["lottery"] = {"search_rounds": 1}
PASSES = {"inex": 2, "gossip": 0, "kernel": 0}  # through an agent's network in a round, where that is not one


def inputs(images: Path) -> dict[str, Document]:
    def workload(data: Document, model: object, agents: int, degree: int, rounds: int) -> Document:
        task = {"kind": "classification", "data": data, "model": model, "batch_size": 32}
        topology = {"kind": "circulant", "offsets": list(range(1, degree // 2 + 1))}
        document = {"agents": agents, "task": task, "topology": topology, "optimizer": {"lr": 0.01}}
        return timed(document, rounds) | {"sample_every": max(1, rounds // 10)}

    cifar10 = {"kind": "image-folder", "path": str(images)}
    return {
        "digits": workload({"kind": "digits"}, "linear", agents=12, degree=4, rounds=300),
        "dense": workload({"kind": "digits"}, {"kind": "mlp", "widths": [256]}, agents=48, degree=10, rounds=30),
        "resnet20": workload(cifar10, "resnet20", agents=6, degree=4, rounds=5),
        "25M": workload(cifar10, {"kind": "mlp", "widths": [8112]}, agents=4, degree=2, rounds=5),
    }


def cases() -> Iterator[tuple[str, Document, int]]:
    """Each one's name, keys and passes."""

    def named(kind: str) -> Document:
        return {"kind": kind} | KEYS.get(kind, {})

    for kind in sorted(Algorithm.kinds.keys() - {"local"}):
        yield f"`{kind}`", {"algorithm": named(kind)}, PASSES.get(kind, 1)
    for kind in sorted(Compressor.kinds.keys() - {"top-k"}):
        yield f"`choco`, `{kind}`", {"algorithm": {"kind": "choco", "compressor": named(kind)}}, 1
    for kind in sorted(Aggregator.kinds.keys() - {"mean"}):
        yield f"`dpsgd`, `{kind}`", {"aggregator": named(kind)}, 1


def compare(run: Interface, workload: Document, options: argparse.Namespace) -> dict[str, str]:
    def floor() -> float:
        return rate(run(workload | {"algorithm": "local"}))

    cells, floors = {}, [floor()]
    for name, keys, passes in cases():
        if not options.only or name.split("`")[-2] in options.only:
            rates, shares = [], []
            for _ in range(options.repeats):
                rates.append(rate(run(workload | keys)))
                floors.append(floor())
                shares.append(passes * rates[-1] / mean(floors[-2:]))
            cells[name] = f"{median(rates):.3g}" + (f" ({median(shares):.0%})" if passes else "")
    return {"floor": f"{median(floors):.3g}"} | cells


def copy_a_part(source: Path, target: Path) -> None:
    target.chmod(0o755)  # for the containers' user
    for split, count in IMAGES_A_CLASS.items():
        for folder in (source / split).iterdir():
            (place := target / split / folder.name).mkdir(parents=True)
            for image in islice(sorted(folder.iterdir()), count):
                shutil.copyfile(image, place / image.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cifar10", type=Path, required=True)
    parser.add_argument("--inputs", nargs="+", default=list(inputs(Path())), choices=inputs(Path()))
    parser.add_argument("--interfaces", nargs="+", default=["simulator", "cluster", "rest", "containers"])
    parser.add_argument("--only", nargs="+", help="algorithms, compressors or aggregators")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    tune_allocation()
    with tempfile.TemporaryDirectory() as folder:
        copy_a_part(options.cifar10, images := Path(folder))
        for name in options.inputs:
            columns = []
            for interface in options.interfaces:
                with interfaces.opened(interface, images) as run:
                    columns.append(compare(run, inputs(images)[name], options))
            table(f"{name}: rounds a second (share of the floor's)", *options.interfaces)
            for case in columns[0]:
                row(case, *(column[case] for column in columns))


if __name__ == "__main__":
    main()
