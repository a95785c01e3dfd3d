"""The round loop."""

import time
from collections.abc import Iterator, Mapping, Sequence

import torch
from torch import Tensor

from peermix.arrays import Tensors
from peermix.engine.agents import BlockAgents
from peermix.engine.collectives import honest_average, honest_part, wait_for_all
from peermix.engine.exchange import BlockExchange
from peermix.engine.horizon import Horizon
from peermix.engine.links import Links, NoLinks
from peermix.engine.readings import Reading
from peermix.engine.sketch import Sketch
from peermix.placement import Block
from peermix.primitives import add_scaled, all_finite, square_norms
from peermix.schedule import stages
from peermix.spec import Spec


class Engine:
    """Runs one block of a spec's agents. Building it loads the data, and so finds what is wrong with the input."""

    def __init__(self, spec: Spec, block: Block, links: Links) -> None:
        torch.set_num_threads(spec.threads)
        self.block = block
        self.schedule = stages(spec, block.seeds)
        self._learner = spec.task.load(block)
        self.facts = self._learner.facts
        self.spec = spec.resolve(self.facts)
        self.agents = BlockAgents(self.spec, block, self._learner)
        self.exchange = BlockExchange(self.spec, block, self.schedule, links, self.agents.steps)
        if spec.adversary and spec.adversary.attack.flips_labels:
            self._learner.flip_labels(block.placement.corrupt, spec.adversary.from_round)
        self._state = self.spec.algorithm.start(self.agents, self.exchange)
        self._sketch = Sketch(self.facts.parameters)
        self._average: Tensor | None = None
        self._load_compiled_loops()

    @classmethod
    def alone(cls, spec: Spec, seeds: Sequence[int] | None = None) -> "Engine":
        """An engine that hosts every agent."""
        engine = cls(spec, Block(tuple(seeds or [spec.seed]), spec.placement(workers=1)), NoLinks())
        engine.trust(engine.public_keys())
        return engine

    def public_keys(self) -> dict[int, bytes]:
        """The block's agents' keys for the audit. Before a run, every engine must `trust` those of all blocks."""
        return self.exchange.audit.keys.own_public() if self.exchange.audit else {}

    def trust(self, public_keys: Mapping[int, bytes]) -> None:
        if self.exchange.audit:
            self.exchange.audit.keys.trust(public_keys)

    def run(self, horizon: Horizon) -> Iterator[Reading]:
        spec = self.spec
        yield self._read(seconds=0.0, evaluate=True)
        began = time.perf_counter()
        for round in range(1, spec.rounds + 1):
            last = horizon.enter(round) or round == spec.rounds
            self.step(round)
            evaluate = last or round % spec.evaluate_every == 0
            if evaluate or round % spec.sample_every == 0:
                yield self._read(time.perf_counter() - began, evaluate)
            if last:
                return

    def step(self, round: int) -> None:
        self.agents.round = round
        self.exchange.begin(round)
        self.spec.algorithm.step(self.agents, self.exchange, self._state)

    def state(self) -> list[Tensor]:
        """What the block keeps from round to round."""
        return [self.agents.x, *self.agents.optimizer_state.values(), *self._state.values()]

    def final_states(self) -> Iterator[Tensors]:
        """Each honest agent's state in the first trial, keyed `<agent>/<name>`."""
        for agent, state in zip(self.block.agents, self._learner.whole_state(self.agents.x), strict=False):
            if self.block.placement.honest[agent]:
                yield {f"{agent}/{name}": part for name, part in self._learner.state_dict(state, agent).items()}

    def average_model(self) -> Tensors | None:
        """The first trial's average model at the last evaluation, where there is one and this block measures it."""
        return None if self._average is None else self._learner.state_dict(self._average[0], agent=0)

    def _load_compiled_loops(self) -> None:
        """The first call after installation takes seconds, which would otherwise count as training time."""
        inbox = self.exchange.blank_inbox(like=self.agents.x)
        add_scaled(inbox.own, self.spec.aggregator.pull(inbox, {}), 1.0)
        all_finite(inbox.table)
        self._sketch(self.agents.x[:1])

    def _read(self, seconds: float, evaluate: bool) -> Reading:
        x, trials = self.agents.x, self.block.trials
        state = self._learner.whole_state(x) if evaluate else x  # batch statistics can diverge too
        if not self.spec.algorithm.uses_graph:  # no neighbour's message keeps this block from running ahead
            wait_for_all(self.block, self.exchange.courier)
        by_agent = {"loss": self._learner.loss(x, self.agents.round), "square_norm": square_norms(state)}
        by_trial = {
            "seconds": torch.full((trials,), seconds, dtype=torch.float64),
            "bytes_sent": torch.tensor(self.exchange.bytes_sent),
        }
        if self.spec.task.comparable and evaluate:
            average = honest_average(state, self.block, self.exchange.courier)
            center = average[:, : x.shape[1]].to(x.dtype)
            by_agent["spread"] = square_norms((x.unflatten(0, (trials, -1)) - center[:, None]).flatten(0, 1))
            if self.block.is_last:
                self._average = average
                by_trial |= {"average_square_norm": square_norms(center)} | self._learner.evaluate_average(average)
        elif self.spec.task.comparable:
            by_agent["sketch"] = self._sketch(x)
        if evaluate:
            by_agent |= self._learner.evaluate(x)
        by_agent = {name: honest_part(part, self.block) for name, part in by_agent.items()}
        events, self.exchange.events[:] = list(self.exchange.events), []
        return Reading(self.agents.round, by_agent, by_trial, events)
