"""Measures a block. What travels for that is not counted in `bytes_sent`."""

import torch
from torch import Tensor

from peermix.arrays import Memory, Tensors
from peermix.engine.agents import BlockAgents
from peermix.engine.collectives import honest_average, honest_part, wait_for_all
from peermix.engine.critical import CriticalDistance
from peermix.engine.exchange import BlockExchange
from peermix.engine.readings import MEAN, Reading
from peermix.engine.sketch import Sketch
from peermix.letters import Letter, Outputs, outputs_like
from peermix.primitives import square_norms
from peermix.spec import ResolvedSpec


class Meter:
    def __init__(self, spec: ResolvedSpec, agents: BlockAgents, exchange: BlockExchange) -> None:
        self._spec, self._agents, self._exchange, self._courier = spec, agents, exchange, exchange.courier
        self.average: Tensor | None = None  # at the last evaluation, in the block that measures it
        self._sketch = Sketch(agents.x.shape[1])
        if spec.has_average:
            self._sketch(agents.x[:1])  # compiles it, before the clock starts

    def read(self, seconds: float, evaluate: bool, state: Memory) -> Reading:
        spec, agents, exchange = self._spec, self._agents, self._exchange
        x, block, learner = agents.x, agents.block, agents.learner
        if evaluate and spec.algorithm.asynchronous:
            exchange.mailroom.announce()
        if not (spec.algorithm.uses_graph or spec.algorithm.hears_everyone):  # or a block would run off
            wait_for_all(block, self._courier)
        whole = learner.whole_state(x) if evaluate else x  # batch statistics can diverge too
        by_agent = {"loss": learner.loss(x, agents.tick), "square_norm": square_norms(whole)}
        by_trial = {
            "seconds": torch.full((block.trials,), seconds, dtype=torch.float64),
            "bytes_sent": torch.tensor(exchange.bytes_sent + exchange.mailroom.bytes_sent),
        }
        if spec.has_average:
            by_agent["sketch"] = self._sketch(x)
        if evaluate and spec.has_average:
            self._measure_average(whole, by_agent, by_trial)
            by_agent |= learner.evaluate(x)
        elif evaluate:
            self._measure_outputs(learner.test_outputs(x), by_agent, by_trial)
        if evaluate:
            by_agent |= {MEAN + name: each for name, each in spec.algorithm.evaluate(agents, state).items()}
        if evaluate and spec.round_deadline:  # or a block with more to evaluate would be late for the next round
            wait_for_all(block, self._courier)
        by_agent = {name: honest_part(part, block) for name, part in by_agent.items()}
        events, exchange.screen.events = exchange.screen.events, []
        return Reading(agents.round, by_agent, by_trial, events)

    @property
    def _is_last(self) -> bool:
        return self._courier.rank == self._courier.present[-1]

    def _measure_average(self, whole: Tensor, by_agent: Tensors, by_trial: Tensors) -> None:
        x, block = self._agents.x, self._agents.block
        self.average = None  # frees the last one
        average = honest_average(whole, block, self._courier, whole.dtype)
        self.average = average if self._is_last else None
        center = None if average is None else average[:, : x.shape[1]].to(x.dtype)
        if average is not None and center is not None:
            by_agent["spread"] = square_norms((x.unflatten(0, (block.trials, -1)) - center[:, None]).flatten(0, 1))
            if self._is_last:
                by_trial["average_square_norm"] = square_norms(center)
            if (learner := self._agents.learner).facts.own_tests:
                by_agent |= {MEAN + name: each for name, each in learner.evaluate_average(average).items()}
            elif self._is_last:
                by_trial |= learner.evaluate_average(average)
        if self._spec.critical_distance:
            self._measure_critical_distance(center, by_agent, by_trial)

    def _measure_critical_distance(self, center: Tensor | None, by_agent: Tensors, by_trial: Tensors) -> None:
        step_size = self._spec.optimizer.step_size(max(1, self._agents.round), self._spec.rounds)
        found = CriticalDistance(self._agents, self._courier, center).measure(step_size)
        if center is not None:
            by_agent[MEAN + "consensus_distance"] = by_agent["spread"]
        if self._is_last:
            by_trial |= found

    def _measure_outputs(self, outputs: Tensor, by_agent: Tensors, by_trial: Tensors) -> None:
        """For agents whose parameters cannot be compared. `outputs` is [agents, test inputs, classes]."""
        block, learner = self._agents.block, self._agents.learner
        by_agent |= learner.score(outputs)
        votes = honest_average(torch.stack([learner.vote(each).flatten() for each in outputs]), block, self._courier)
        if votes is not None and self._is_last:
            scores = learner.score(learner.outputs_for(votes.view_as(outputs[:1])))
            by_trial |= {f"ensemble_{name}": each for name, each in scores.items()}
        if self._spec.algorithm.exchanges_outputs:
            by_agent |= self._disagreement(dict(zip(block.agents, map(torch.clone, outputs), strict=True)))

    def _disagreement(self, outputs: dict[int, Tensor]) -> Tensors:
        exchange, between = self._exchange, self._spec.algorithm.disagreement
        letters = (Letter(agent, exchange.neighbours[agent], Outputs(own)) for agent, own in outputs.items())
        exchange.letters.send(letters, exchange.routes.partners, resting=())
        found = [
            [between(outputs[agent], each.cpu()).item() for each in outputs_like(outputs[agent], heard).values()]
            for agent, heard in exchange.letters.receive(resting=()).items()
        ]
        totals = torch.tensor([sum(each) for each in found], dtype=torch.float64)
        return {"disagreement": totals, "edges": torch.tensor([len(each) for each in found])}
