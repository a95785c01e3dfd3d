"""What attackers know."""

from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Indices, Mask, Memory
from peermix.engine.collectives import honest_mean
from peermix.engine.routes import Routes
from peermix.inbox import Inbox
from peermix.placement import Block
from peermix.randomness import generator
from peermix.schedule import stage_of
from peermix.spec import ResolvedSpec
from peermix.state import Stateful
from peermix.topologies.cut import fiedler_side


class AttackScene(Stateful):
    """Implements `peermix.attacks.base.Scene`, by seeing the run as a simulator would: all agents in one block."""

    saved = ("_rule_memory", "_expected_mean")

    def __init__(self, spec: ResolvedSpec, block: Block) -> None:
        assert spec.adversary is not None
        self._spec, self._adversary, self._split = spec, spec.adversary, block.placement.workers > 1
        self._whole = Block(block.seeds, replace(block.placement, workers=1))
        self._rule_memory: Memory = {}
        self._expected_mean: Tensor | None = None

    def move_to(self, routes: Routes) -> None:
        """Take up the stage that these routes of the worker's own belong to."""
        whole = Routes(self._whole, routes.stage, []) if self._split else routes
        self._routes, self._edges = routes, whole.edges
        self.senders, self.receivers = whole.senders[whole.lying], whole.receivers[whole.lying]
        self._trials, self.lies = whole.trials[whole.lying], len(self.senders)
        self._victim_rows = whole.rows_of(self._trials, self.receivers)
        self._sender_rows = whole.rows_of(self._trials, self.senders)

    def observe(self, table: Tensor, steps: Floats, round: int) -> None:
        """Take in the broadcasts that this worker heard."""
        self._table, self._steps, self._round = table, steps, round
        self._seen: dict[str, Tensor] = {}

    def conclude(self, told: Tensor | None) -> None:
        """Keep the copy of the victims' rule in step with theirs."""
        if self._adversary.attack.adapts:
            pull = self._pull(told, self._rule_memory)
            self._expected_mean = self._honest_mean(pull).mul_(self._spec.algorithm.gain).add_(self._mean())

    def blank(self) -> Tensor:
        return self._table.new_empty(self.lies, self._table.shape[1])

    def normal(self) -> Tensor:
        draws = [
            generator(seed, "noise", round=self._round).standard_normal((lies, self._table.shape[1]), dtype=np.float32)
            for seed, lies in zip(self._whole.seeds, np.bincount(self._trials), strict=False)
        ]
        return torch.from_numpy(np.concatenate(draws)).to(self._table)

    def recall(self, memory: Memory, name: str, default: float) -> Floats:
        if name not in memory:
            memory[name] = np.full(len(self._whole), default)
        return np.asarray(memory[name][self._victim_rows])

    def remember(self, memory: Memory, name: str, values: Floats) -> None:
        memory[name][self._victim_rows] = values

    def shuffled_receivers(self) -> Indices:
        return self._places.take(self._victim_rows)

    def fiedler_side(self) -> Mask:
        return np.asarray(self._sides[self._trials, self.receivers])

    def own(self) -> Tensor:
        added = self.senders[0] >= self._spec.agents
        return self.mean() if added else _select(self._everyone(), self._sender_rows)

    def victims(self) -> Tensor:
        return _select(self._everyone(), self._victim_rows)

    def mean(self) -> Tensor:
        return self._by_edge(self._mean())

    def std(self) -> Tensor:
        if "std" not in self._seen:
            offsets = self._everyone().unflatten(0, (self._whole.trials, -1)) - self._mean()[:, None]
            self._seen["std"] = self._honest_mean(offsets.mul_(offsets).flatten(0, 1)).sqrt_()
        return self._by_edge(self._seen["std"])

    def mean_update(self) -> Tensor:
        return self._by_edge(self._mean() - (self._mean() if self._expected_mean is None else self._expected_mean))

    def rehearse(self, messages: Tensor) -> Tensor:
        return _select(self._pull(messages, dict(self._rule_memory)), self._victim_rows)

    def _pull(self, messages: Tensor | None, memory: Memory) -> Tensor:
        table = self._everyone() if messages is None else torch.cat([self._everyone(), messages])
        return self._spec.aggregator.pull(Inbox(table, self._edges, self._steps), memory)

    @cached_property
    def _places(self) -> Indices:
        honest, places = self._whole.honest, np.zeros((self._whole.trials, self._spec.agents), dtype=np.int64)
        places[:, honest] = [generator(seed, "split").permutation(honest.sum()) for seed in self._whole.seeds]
        return places

    @cached_property
    def _sides(self) -> Mask:
        stage = stage_of(self._spec, self._whole.seeds, self._adversary.from_round)
        return np.array([fiedler_side(graph, ~stage.corrupt) for graph in stage.graphs])

    def _everyone(self) -> Tensor:
        if self._split and "everyone" not in self._seen:
            agents = np.arange(self._spec.agents)
            self._seen["everyone"] = self._table[self._routes.rows_of(np.zeros_like(agents), agents)]
        return self._seen.get("everyone", self._table)

    def _mean(self) -> Tensor:
        if "mean" not in self._seen:
            self._seen["mean"] = self._honest_mean(self._everyone())
        return self._seen["mean"]

    def _honest_mean(self, rows: Tensor) -> Tensor:
        return honest_mean(rows, self._whole)

    def _by_edge(self, by_trial: Tensor) -> Tensor:
        return _select(by_trial, self._trials)


def _select(table: Tensor, rows: Indices) -> Tensor:
    return table.index_select(0, torch.from_numpy(rows).to(table.device))
