import time

import numpy as np
import torch
from torch import Tensor

from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory, alike
from peermix.letters import Answer, Letter, Offer
from peermix.primitives import all_finite
from peermix.randomness import generator
from peermix.state import Stateful

JITTER = 0.1  # of the length of a step, in virtual time
POLL_SECONDS = 0.001


class Adpsgd(Algorithm):
    """Asynchronous decentralized SGD (Lian et al. 2018).

    Each agent, at its own pace and again and again:

    takes g_i at x_i; meanwhile x_i, x_j ← (x_i + x_j) / 2 with one random neighbour; then x_i ← x_i − η g_i.

    A round is N steps, by whichever agents. Those of one block take their turns in virtual time.
    """

    uses_weights = aggregates = batches_trials = False
    asynchronous = True
    sends = "its parameters, to one neighbour at a time"

    kind: str = "adpsgd"

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        rows = len(agents.x)
        clocks = {"due": np.zeros(rows), "ticks": np.zeros(rows, dtype=np.int64)}
        return clocks | {"gradient": torch.zeros_like(agents.x), "pairs": Pairing(agents, exchange)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        due, ticks, pairs, block = state["due"], state["ticks"], state["pairs"], agents.block
        while exchange.mailroom.steps < agents.round * block.placement.agents:
            began, row = time.perf_counter(), int(due.argmin())
            agent, tick, rows = block.agents[row], int(ticks[row]), slice(row, row + 1)
            if tick:
                agents.descend_one(row, state["gradient"][rows], tick)
                exchange.mailroom.count_step()
            state["gradient"][rows] = agents.learner.gradient(agents.x, tick + 1, rows)
            rng = generator(block.seeds[0], "pairing", agent, tick)
            if neighbours := exchange.neighbours[agent]:
                pairs.offer(agent, neighbours[rng.integers(len(neighbours))])
            ticks[row] += 1
            due[row] += agents.slowness[row] * rng.uniform(1 - JITTER, 1 + JITTER)
            # In a block of slow agents alone, virtual time holds nobody back, so real time must.
            pairs.serve(seconds=(agents.slowness.min() - 1) * (time.perf_counter() - began) if tick else 0)

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        state["pairs"] = Pairing(agents, exchange)
        if restarted:
            state["gradient"].zero_()


class Pairing(Stateful):
    """An agent is in one average at a time, and goes on stepping while its offer is away.

    While it is, offers from lower numbers wait and the others are declined, so no cycle of waits can form.
    """

    def __init__(self, agents: Agents, exchange: Exchange) -> None:
        self._agents, self._mailroom = agents, exchange.mailroom
        self._partner: dict[int, int] = {}  # of each agent whose offer is away
        self._waiting: list[Letter] = []

    def offer(self, agent: int, partner: int) -> None:
        if agent not in self._partner and self._mailroom.reaches(partner):
            self._partner[agent] = partner
            self._mailroom.send(Letter(agent, (partner,), Offer(self._row(agent).clone())))

    def serve(self, seconds: float) -> None:
        until = time.perf_counter() + seconds
        self._partner = {agent: other for agent, other in self._partner.items() if self._mailroom.reaches(other)}
        while (letters := self._mailroom.arrived()) or time.perf_counter() < until:
            if not letters:
                time.sleep(POLL_SECONDS)
            self._waiting = [letter for letter in self._waiting + letters if not self._settle(letter)]
            self._waiting = [letter for letter in self._waiting if not self._settle(letter)]  # for those just freed

    def _settle(self, letter: Letter) -> bool:
        (agent,), other, x = letter.receivers, letter.sender, self._row(letter.receivers[0])
        match letter.payload:
            case Answer(moved) if self._partner.get(agent) == other:
                del self._partner[agent]
                if _usable(moved, x):
                    x -= moved
            case Offer(theirs) if agent not in self._partner and _usable(theirs, x):
                x += (moved := theirs.sub_(x).div_(2))
                self._mailroom.send(Letter(agent, (other,), Answer(moved)))
            case Offer() if agent in self._partner and other < agent:
                return False
            case Offer():
                self._mailroom.send(Letter(agent, (other,), Answer(x.new_empty(0))))
        return True

    def _row(self, agent: int) -> Tensor:
        return self._agents.x[agent - self._agents.block.agents.start]


def _usable(theirs: Tensor, x: Tensor) -> bool:
    return alike(theirs, x) and all_finite(theirs)
