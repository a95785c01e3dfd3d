"""The round loop."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

import torch

from peermix.arrays import Tensors
from peermix.devices import device_for
from peermix.engine.agents import BlockAgents
from peermix.engine.courier import MEASURING, REGROUPING, TRAINING, Courier
from peermix.engine.exchange import BlockExchange
from peermix.engine.horizon import Change, Horizon, Regrouping
from peermix.engine.links import Links, NoLinks
from peermix.engine.meter import Meter
from peermix.engine.pace import Pace
from peermix.engine.readings import Reading
from peermix.engine.rejoining import adopt_models
from peermix.placement import Block
from peermix.plugin_files import digests
from peermix.primitives import add_scaled, all_finite
from peermix.schedule import check_schedule
from peermix.spec import Spec
from peermix.state import Stateful, thaw

AfterRound = Callable[[bool], None]  # told whether a stop ends the run with this round


class Engine(Stateful):
    """Runs one block of a spec's agents. Building it loads the data, and so finds what is wrong with the input."""

    saved = ("seconds", "agents", "exchange", "memory")

    def __init__(self, spec: Spec, block: Block, links: Links) -> None:
        torch.set_num_threads(spec.threads)
        check_schedule(spec)
        block = replace(block, device=device_for(spec.device, block.rank))
        learner = spec.algorithm.learner(spec.task, block)
        self.facts = learner.facts.replace(plugins=digests(spec.replace(amendments=())))
        self.spec = spec = spec.resolve(self.facts)
        self.seconds = 0.0
        self.courier = Courier(links, block, spec.round_deadline)
        self.agents = BlockAgents(spec, block, learner)
        self.agents.follow(spec, block)
        self.exchange = BlockExchange(spec, self.agents, self.courier)
        self.memory = spec.algorithm.start(self.agents, self.exchange)
        self._meter = Meter(spec, self.agents, self.exchange)
        slow = self.agents.slowness.max() > 1 and not spec.algorithm.asynchronous
        self._paced = Pace(self.agents, self.courier, spec.round_deadline).round if slow else nullcontext
        self._amended = 0  # how many of the amendments are in force
        self._load_compiled_loops()

    @classmethod
    def alone(cls, spec: Spec, seeds: Sequence[int] | None = None) -> Engine:
        """An engine that hosts every agent."""
        engine = cls(spec, Block(tuple(seeds or [spec.seed]), spec.placement(workers=1)), NoLinks())
        engine.trust(engine.public_keys())
        return engine

    @property
    def block(self) -> Block:
        return self.agents.block

    def public_keys(self) -> dict[int, bytes]:
        """The block's agents' keys for the audit. Before a run, every engine must `trust` those of all blocks."""
        return self.exchange.audit.keys.own_public() if self.exchange.audit else {}

    def trust(self, public_keys: Mapping[int, bytes]) -> None:
        if self.exchange.audit:
            self.exchange.audit.keys.trust(public_keys)

    def run(self, horizon: Horizon, after_round: AfterRound | None = None, join_at: int = 0) -> Iterator[Reading]:
        """Goes on from the agents' round, and measures that first. A block that rejoins starts at `join_at`."""
        spec, start = self.spec, self.agents.round
        if not join_at:
            yield from self._measure(last=False)
        began = time.perf_counter() - self.seconds
        for round in range(join_at or start + 1, spec.rounds + 1):
            # The last round waits for agents that are missing, so that they are in the result.
            change = horizon.enter(round, wait_for_change=round == spec.rounds and not self.courier.is_whole)
            if change:
                self._change(round, change)
            self.step(round)
            self.seconds = time.perf_counter() - began
            stopping = change is not None and change.last
            if after_round and round < spec.rounds:
                after_round(stopping)
            yield from self._measure(stopping or round == spec.rounds)
            if stopping:
                return

    def step(self, round: int) -> None:
        agents, algorithm, steps = self.agents, self.spec.algorithm, self.spec.local_steps
        self.turn_to(round)
        self.courier.begin(round, TRAINING)
        agents.tick = round * steps
        if round <= self.courier.left_behind_until:
            return
        for row in agents.resting:
            self.exchange.screen.name_straggler(self.block.agents[row], round)
        with self._paced():
            for agents.tick in range((round - 1) * steps + 1, round * steps):
                agents.learn()
            agents.tick = round * steps
            algorithm.step(agents, self.exchange, self.memory)
        while self.courier.stragglers:
            for agent in self.block.placement.hosted_by(self.courier.stragglers.pop()):
                self.exchange.screen.name_straggler(agent, round)

    def turn_to(self, round: int) -> None:
        """Put the amendments and the graph of a round in force."""
        self.agents.round, amendments = round, self.spec.amendments
        while self._amended < len(amendments) and amendments[self._amended].round <= round:
            self._amended += 1
            era = self.spec.amended(self._amended)
            self.agents.follow(era, replace(self.block, placement=era.placement(self.block.placement.workers)))
            self.exchange.follow(era, round)
        self.exchange.turn_to(round)

    def restore(self, frozen: Tensors, round: int) -> None:
        """Go back to what `peermix.state.freeze` made of an engine like this one after that round."""
        self.turn_to(round)
        thaw(self, frozen, self.block.device)

    def count_on_from(self, seconds: float, bytes_sent: int) -> None:
        """For a block that rejoins: its predecessor went on after the checkpoint."""
        self.seconds, self.exchange.bytes_sent[:], self.exchange.mailroom.bytes_sent = seconds, bytes_sent, 0

    def final_states(self) -> Iterator[Tensors]:
        """Each honest agent's state in the first trial, keyed `<agent>/<name>`."""
        learner = self.agents.learner
        left_out = learner.frozen_names if self.spec.has_average else ()  # the average model holds them, once
        for agent, state in zip(self.block.agents, learner.whole_state(self.agents.x), strict=False):
            if self.block.placement.honest[agent]:
                parts = learner.state_dict(state, agent)
                yield {f"{agent}/{name}": part for name, part in parts.items() if name not in left_out}

    def average_model(self) -> Tensors | None:
        """The first trial's average model at the last evaluation, where there is one and this block measures it."""
        average = self._meter.average
        return None if average is None else self.agents.learner.state_dict(average[0], agent=0)

    def _change(self, round: int, change: Change) -> None:
        if change.spec:
            self.spec = self.spec.replace(amendments=change.spec.amendments)
        if change.regrouping:
            self._regroup(round, change.regrouping)

    def _regroup(self, round: int, regrouping: Regrouping) -> None:
        self.courier.links.finish()
        self.courier.relink(regrouping.links, regrouping.present)
        if regrouping.public_keys:
            self.trust(regrouping.public_keys)
        self.turn_to(round)
        self.courier.begin(round, REGROUPING)
        if self.spec.algorithm.needs_comparable_models:
            adopt_models(self.agents, self.exchange, regrouping.restarted)
        self.spec.algorithm.repair(self.agents, self.exchange, self.memory, self.block.rank in regrouping.restarted)

    def _measure(self, last: bool) -> Iterator[Reading]:
        round = self.agents.round
        evaluate = last or round % self.spec.evaluate_every == 0
        if evaluate or round % self.spec.sample_every == 0:
            self.courier.begin(round, MEASURING)
            yield self._meter.read(self.seconds, evaluate, self.memory)

    def _load_compiled_loops(self) -> None:
        """The first call after installation takes seconds, which would otherwise count as training time."""
        inbox = self.exchange.blank_inbox(like=self.agents.x)
        add_scaled(inbox.own, self.spec.aggregator.pull(inbox, {}), 1.0)
        inbox.add_weighted_pull(inbox.own.clone(), 1.0)
        all_finite(inbox.table)
