"""Carries out an adversary's attack: forges this block's lies, and takes delivery of those told to it."""

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Memory
from peermix.engine.links import Courier
from peermix.engine.routes import Routes, grouped
from peermix.engine.scene import AttackScene
from peermix.engine.screen import Screen
from peermix.placement import Block
from peermix.schedule import Stage
from peermix.spec import ResolvedSpec


class Attackers:
    """Every worker that hosts an attacker works out all lies alike and sends its own, so none waits for another."""

    def __init__(
        self, spec: ResolvedSpec, block: Block, stages: list[Stage], courier: Courier, screen: Screen, steps: Floats
    ) -> None:
        assert spec.adversary is not None
        self._attack, self._block, self._courier, self._screen = spec.adversary.attack, block, courier, screen
        self._steps, self._shares_steps = steps, self._attack.adapts and spec.aggregator.reads_steps
        self._scene = scene = AttackScene(spec, block, stages)
        self._memory: Memory = {}
        self._hosts = block.placement.attackers_ranks
        origins, destinations = (block.placement.ranks_of(agents) for agents in (scene.senders, scene.receivers))
        told, heard = np.flatnonzero(origins == block.rank), np.flatnonzero(destinations == block.rank)
        self._lies_to = grouped(told, destinations[told])
        self._rows_from = grouped(np.arange(len(heard)), origins[heard])
        self._heard = len(heard)
        self.told: Tensor | None = None  # this round's lies, a row for each lying edge of the whole graph

    def with_lies(self, table: Tensor, routes: Routes) -> Tensor:
        """The table, followed by a row for each lying edge into the block."""
        attacking, rank = routes.stage is self._scene.stage, self._block.rank
        steps = self._everyones_steps()
        if rank in self._hosts:
            self._scene.observe(table, routes, steps, self._courier.round)
            self.told = self._attack.forge(self._scene, self._memory) if attacking and self._scene.lies else None
            self._scene.conclude(self.told)
        if not attacking:
            return table
        if self._block.placement.workers == 1 and self.told is not None:
            return torch.cat([table, self.told])
        parcels = {to: {} if self.told is None else {"x": self.told[lies]} for to, lies in self._lies_to.items()}
        for to in parcels.keys() - {rank}:
            self._courier.send([to], "lies", parcels[to])
        heard = table.new_empty(self._heard, table.shape[1])
        for origin, rows in self._rows_from.items():
            parcel = parcels[rank] if origin == rank else self._courier.receive(origin, "lies")
            self._screen.admit({"x": heard}, rows, parcel, first_row=len(table))
        return torch.cat([table, heard])

    def _everyones_steps(self) -> Floats:
        """An attacker that copies its victims' rule is even told the private numbers that the rule reads."""
        rank, own = self._block.rank, self._steps
        if not self._shares_steps:
            return own
        self._courier.send([host for host in self._hosts if host != rank], "steps", {"steps": torch.from_numpy(own)})
        ranks = range(self._block.placement.workers) if rank in self._hosts else [rank]
        blocks = [own if each == rank else self._courier.receive(each, "steps")["steps"].numpy() for each in ranks]
        return np.concatenate(blocks)
