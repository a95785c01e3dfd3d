"""The bytes that a run will send: a few real rounds price an edge, and a dry run of the schedule does the rest."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from peermix.engine.arrears import Arrears
from peermix.engine.engine import Engine
from peermix.engine.replicas import Replicas
from peermix.engine.routes import Routes, Timetable
from peermix.spec import ResolvedSpec, Spec
from peermix.topologies.ring import Ring

REGULAR, ONCE, CATCH_UP = "regular", "once", "catch-up"
FEWEST_DRY_ROUNDS = 4
DRY_WORK = 1_000_000  # this and the next three are roughly in microseconds
WORK_OF_A_ROUND, WORK_OF_A_GRAPH, WORK_OF_AN_EDGE = 5, 800, 1


@dataclass(frozen=True)
class Traffic:
    parts: dict[str, int]  # REGULAR, and whichever of ONCE, CATCH_UP and the algorithm's surcharge are not 0
    varies: bool  # whether the regular bytes differ between rounds
    extrapolated: bool
    kept: int  # the bytes that receivers come to hold in caches

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def trial_engine(spec: Spec) -> Engine:
    """For rounds that are alike: a fixed graph that has edges, and nobody corrupt or slow."""
    topology = Ring() if spec.topology.changes else spec.topology
    plain = spec.replace(topology=topology, adversary=None, amendments=(), audit=False, slow={}, device="cpu")
    return Engine.alone(plain)


def predict_traffic(spec: ResolvedSpec, trial: Engine) -> Traffic:
    """Takes some rounds of the spec's `trial_engine`."""
    prices, once = _try_rounds(trial)
    dry_run = DryRun(spec, trial)
    stretches = list(_stretches(spec))
    for era, rounds in stretches:
        price = prices[max(start for start in prices if start <= rounds.start)]
        dry_run.go_through(era, rounds, price, work=DRY_WORK // len(stretches))
    parts = {REGULAR: 0} | {name: size for name, size in (dry_run.totals | {ONCE: once}).items() if size}
    kept = dry_run.surcharge.kept if dry_run.surcharge else 0
    return Traffic(parts, len(dry_run.regular_sizes) > 1, dry_run.extrapolated, kept)


class DryRun:
    """Adds up each round's bytes from its graph alone."""

    def __init__(self, spec: ResolvedSpec, trial: Engine) -> None:
        self._spec, self._block = spec, trial.block
        self.surcharge = spec.algorithm.surcharge(trial.agents)
        self._snapshot = sum(each.own[0].nbytes for each in trial.memory.values() if isinstance(each, Replicas))
        self._arrears = Arrears()
        self.totals, self.regular_sizes, self.extrapolated = dict[str, int](), set[int](), False

    def go_through(self, era: Spec, rounds: range, price: float, work: int) -> None:
        """The rounds that do not fit in `work` are taken to be like those that did."""
        alike = not (era.algorithm.uses_graph and era.topology.changes) and self.surcharge is None
        bills = [self._bill(*each, price) for each in self._routes(era, rounds, 0 if alike else work)]
        left = len(rounds) - len(bills)
        self.extrapolated |= left > 0 and not alike
        for name in bills[0]:
            sizes = np.array([bill[name] for bill in bills], dtype=np.float64)
            # Catch-up and caches take time to settle.
            rest = left * float((sizes if name == REGULAR else sizes[len(sizes) * 3 // 4 :]).mean())
            if self.surcharge and name == self.surcharge.name and rest > 0:
                rest = _saturated(rest, self.surcharge.outstanding)
            self.totals[name] = self.totals.get(name, 0) + round(sizes.sum() + rest)
        self.regular_sizes |= {bill[REGULAR] for bill in bills}

    def _routes(self, era: Spec, rounds: range, work: int) -> Iterator[tuple[int, Routes]]:
        timetable, routes = Timetable(era, replace(self._block, placement=era.placement(workers=1))), None
        for round in rounds:
            if work <= 0 and round >= rounds.start + FEWEST_DRY_ROUNDS:
                return
            before, routes = routes, timetable.routes(round)
            work -= WORK_OF_A_ROUND + WORK_OF_A_GRAPH * (routes is not before)
            if routes is not before or self.surcharge:
                work -= WORK_OF_AN_EDGE * len(routes.senders)
            yield round, routes

    def _bill(self, number: int, routes: Routes, price: float) -> dict[str, int]:
        bill = {REGULAR: round(price * _payers(self._spec, routes))}
        if self._snapshot and price:
            bill[CATCH_UP] = int(np.sum(self._arrears.settle(routes, number - 1, round(price), self._snapshot)))
        if self.surcharge:
            bill[self.surcharge.name] = self.surcharge.of_round(number, routes.out_senders, routes.out_receivers)
        return bill


def _try_rounds(trial: Engine) -> tuple[dict[int, float], int]:
    """The price for each payer from round 1 and from each milestone on, and the bytes that are sent only once."""
    exchange, routes, algorithm = trial.exchange, trial.exchange.routes, trial.spec.algorithm
    surcharge, payers = algorithm.surcharge(trial.agents), max(1, _payers(trial.spec, routes))

    def bytes_in(round: int) -> int:
        before = exchange.bytes_sent[0] + exchange.mailroom.bytes_sent
        trial.step(round)
        extra = surcharge.of_round(round, routes.out_senders, routes.out_receivers) if surcharge else 0
        return int(exchange.bytes_sent[0] + exchange.mailroom.bytes_sent - before) - extra

    prices, once, steady, starts = {}, 0, 0, sorted({1, *algorithm.milestones})
    for start in starts:
        first = bytes_in(start)
        if start + 1 not in starts:  # a lone round is taken to add something to the one before
            steady = bytes_in(start + 1)
        prices[start], once = steady / payers, once + first - steady
    return prices, once


def _payers(spec: Spec, routes: Routes) -> int:
    """What a round's regular bytes grow with: the edges, or the agents that can pick a partner, or nothing."""
    if spec.algorithm.asynchronous:
        return sum(map(bool, routes.neighbours.values()))
    return len(routes.out_senders) if spec.algorithm.uses_graph else 1


def _stretches(spec: ResolvedSpec) -> Iterator[tuple[Spec, range]]:
    """The rounds from each amendment, start of an attack or milestone, to the next."""
    for era, rounds in spec.eras_with_rounds():
        start, stop = rounds.start, rounds.stop
        cuts = {start, stop, *spec.algorithm.milestones, era.adversary.from_round if era.adversary else start}
        yield from ((era, range(*ends)) for ends in pairwise(sorted(cut for cut in cuts if start <= cut <= stop)))


def _saturated(linear: float, most: float) -> float:
    """A sum whose rate falls with what is left of `most`."""
    return linear if math.isinf(most) else -most * math.expm1(-linear / most) if most else 0.0
