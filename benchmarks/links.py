"""The ring workload over TLS on throttled links.

    python benchmarks/links.py [model] [race]

`model` compares round times with what `predicted` says, with a worker for each agent.
`race` times `choco` and `allreduce` to 0.85 at 100 Mbit/s.
"""

import argparse
from collections.abc import Iterator
from contextlib import contextmanager

import interfaces
from interfaces import by_rest, fashion_ring, rate, row, table, timed
from throttle import Link, throttled

from tests.cluster import Service

TARGET = 0.85
LINKS = [(100, 0.0), (100, 0.05), (20, 0.02), (400, 0.01)]  # Mbit/s and seconds
SECONDS_A_TIMING = 3


@contextmanager
def behind(link: Link, workers: int) -> Iterator[Service]:
    with throttled(link, workers) as relays, interfaces.service(workers=0) as service:
        for number, options in enumerate(relays):
            service.start_workers(f"w{number}", data_root="/", options=options)
        yield service


def predicted(algorithm: str, work: float, bytes_an_agent: float, link: Link) -> float:
    """`work` is a round's seconds on a free link. Only `dpsgd` computes while it sends."""
    travel = bytes_an_agent * 8e-6 / link.megabits + link.delay * (2 if algorithm == "allreduce" else 1)
    return max(work, travel) if algorithm == "dpsgd" else work + travel


def model() -> None:
    table("agents", "algorithm", "Mbit/s", "delay, ms", "ms a round", "predicted")
    for agents in (4, 8):
        with behind(link := Link(), agents) as service:
            for algorithm in ("choco", "dpsgd", "allreduce"):
                document = fashion_ring(agents=agents, algorithm=algorithm, sample_every=1)
                link.megabits, link.delay = Link.megabits, 0
                rows = by_rest(service, timed(document, 40))
                work, size = 1 / rate(rows), rows[-1]["bytes_sent"] / 40 / agents
                row(agents, f"`{algorithm}`", "free", 0, f"{work * 1000:.0f}", "")
                for link.megabits, link.delay in LINKS:
                    expected = predicted(algorithm, work, size, link)
                    found = 1 / rate(by_rest(service, timed(document, max(4, int(SECONDS_A_TIMING / expected)))))
                    times = (f"{each * 1000:.0f}" for each in (link.delay, found, expected))
                    row(agents, f"`{algorithm}`", link.megabits, *times)


def race() -> None:
    """Placement changes no result, so a free run finds the round, and the throttled one needs no evaluations."""
    table("algorithm", "workers", f"round of {TARGET}", "seconds", "accuracy")
    for algorithm in ("choco", "allreduce"):
        document = fashion_ring(algorithm=algorithm)
        rows = interfaces.by_command(document | {"evaluate_every": 40})
        round = next(each["round"] for each in rows if each.get("accuracy", 0) >= TARGET)
        for workers in (2, 8):
            with behind(Link(megabits=100), workers) as service:
                last = by_rest(service, timed(document, round))[-1]
            row(f"`{algorithm}`", workers, round, f"{last['seconds']:.1f}", f"{last['accuracy']:.4f}")


def main() -> None:
    parts = {part.__name__: part for part in (model, race)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts))
    for name in parser.parse_args().parts:
        parts[name]()


if __name__ == "__main__":
    main()
