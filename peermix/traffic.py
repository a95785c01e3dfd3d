"""The bytes that a run will send: two real rounds set the price of an edge, and a dry run of the schedule the rest."""

import math
from collections import Counter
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

    @property
    def total(self) -> int:
        return sum(self.parts.values())


def trial_engine(spec: Spec) -> Engine:
    """For rounds that are alike: a fixed graph that has edges, and nobody corrupt or slow."""
    topology = Ring() if spec.topology.changes else spec.topology
    return Engine.alone(spec.replace(topology=topology, adversary=None, amendments=(), audit=False, slow={}))


def predict_traffic(spec: ResolvedSpec, trial: Engine) -> Traffic:
    """Takes the first rounds of the spec's `trial_engine`."""
    first, second = _try_two_rounds(trial)
    dry_run = DryRun(spec, trial, price=second / max(1, _payers(spec, trial.exchange.routes)))
    stretches = list(_stretches(spec))
    for era, rounds in stretches:
        dry_run.go_through(era, rounds, work=DRY_WORK // len(stretches))
    parts = {name: round(size) for name, size in (dry_run.totals | Counter({ONCE: first - second})).items()}
    return Traffic({REGULAR: 0} | parts, varies=len(dry_run.regular_sizes) > 1, extrapolated=dry_run.extrapolated)


class DryRun:
    """Adds up each round's bytes from its graph alone."""

    def __init__(self, spec: ResolvedSpec, trial: Engine, price: float) -> None:
        self._spec, self._block, self._price = spec, trial.block, price
        self._surcharge = spec.algorithm.surcharge(trial.agents)
        self._snapshot = sum(each.own[0].nbytes for each in trial.memory.values() if isinstance(each, Replicas))
        self._arrears = Arrears()
        self.totals, self.regular_sizes, self.extrapolated = Counter[str](), set[int](), False

    def go_through(self, era: Spec, rounds: range, work: int) -> None:
        """The rounds that do not fit in `work` are taken to be like those that did."""
        alike = not (era.algorithm.uses_graph and era.topology.changes) and self._surcharge is None
        bills = list(self._bills(era, rounds, 0 if alike else work))
        left = len(rounds) - len(bills)
        self.extrapolated |= left > 0 and not alike
        for name in bills[0]:
            sizes = np.array([bill[name] for bill in bills], dtype=np.float64)
            # Catch-up and caches take time to settle.
            rest = left * (sizes if name == REGULAR else sizes[len(sizes) * 3 // 4 :]).mean()
            if self._surcharge and name == self._surcharge.name and rest > 0:
                rest = _saturated(rest, self._surcharge.outstanding)
            self.totals[name] += round(sizes.sum() + rest)
        self.regular_sizes |= {bill[REGULAR] for bill in bills}

    def _bills(self, era: Spec, rounds: range, work: int) -> Iterator[dict[str, int]]:
        timetable, routes = Timetable(era, replace(self._block, placement=era.placement(workers=1))), None
        for round in rounds:
            if work <= 0 and round >= rounds.start + FEWEST_DRY_ROUNDS:
                return
            before, routes = routes, timetable.routes(round)
            work -= WORK_OF_A_ROUND + WORK_OF_A_GRAPH * (routes is not before)
            if routes is not before or self._surcharge:
                work -= WORK_OF_AN_EDGE * len(routes.senders)
            yield self._bill(round, routes)

    def _bill(self, number: int, routes: Routes) -> dict[str, int]:
        bill = {REGULAR: round(self._price * _payers(self._spec, routes))}
        if self._snapshot and self._price:
            bill[CATCH_UP] = int(np.sum(self._arrears.settle(routes, number - 1, round(self._price), self._snapshot)))
        if self._surcharge:
            bill[self._surcharge.name] = self._surcharge.of_round(number, routes.out_senders, routes.out_receivers)
        return bill


def _try_two_rounds(trial: Engine) -> tuple[int, int]:
    """Their bytes, less the surcharge. The first may include what is sent only once."""
    exchange, surcharge, sent = trial.exchange, trial.spec.algorithm.surcharge(trial.agents), []
    surcharged = 0
    for round in (1, 2):
        trial.step(round)
        if surcharge:
            surcharged += surcharge.of_round(round, exchange.routes.out_senders, exchange.routes.out_receivers)
        sent.append(int(exchange.bytes_sent[0]) + exchange.mailroom.bytes_sent - surcharged)
    return sent[0], sent[1] - sent[0]


def _payers(spec: Spec, routes: Routes) -> int:
    """What a round's regular bytes grow with: the edges, or the agents that can pick a partner, or nothing."""
    if spec.algorithm.asynchronous:
        return sum(map(bool, routes.neighbours.values()))
    return len(routes.out_senders) if spec.algorithm.uses_graph else 1


def _stretches(spec: ResolvedSpec) -> Iterator[tuple[Spec, range]]:
    """The rounds from each amendment, or start of an attack, to the next."""
    starts = [1, *(amendment.round for amendment in spec.amendments), spec.rounds + 1]
    for era, (start, stop) in zip(spec.eras(), pairwise(starts), strict=True):
        attack = min(max(era.adversary.from_round, start), stop) if era.adversary else start
        yield from ((era, rounds) for rounds in (range(start, attack), range(attack, stop)) if rounds)


def _saturated(linear: float, most: float) -> float:
    """A sum whose rate falls with what is left of `most`."""
    return linear if math.isinf(most) else -most * math.expm1(-linear / most) if most else 0.0
