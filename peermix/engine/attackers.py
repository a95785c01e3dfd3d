"""Carries out an adversary's attack: forges this block's lies, and takes delivery of those told to it."""

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Memory
from peermix.engine.broadcast import Broadcast
from peermix.engine.courier import Courier
from peermix.engine.routes import Routes, grouped
from peermix.engine.scene import AttackScene
from peermix.engine.screen import Screen, spoil
from peermix.placement import Block
from peermix.spec import ResolvedSpec
from peermix.state import Stateful


class Attackers(Stateful):
    """Every worker that hosts an attacker works out all lies alike and sends its own, so none waits for another."""

    saved = ("_scene", "_memory")

    def __init__(self, spec: ResolvedSpec, block: Block, courier: Courier, screen: Screen) -> None:
        assert spec.adversary is not None
        self._attack, self._courier, self._screen = spec.adversary.attack, courier, screen
        self._block, self._shares_steps = block, self._attack.adapts and spec.aggregator.reads_steps
        self._scene = AttackScene(spec, block)
        self._memory: Memory = {}
        self._hosts = block.placement.attackers_ranks
        self._routes: Routes | None = None
        self.told: Tensor | None = None  # this round's lies, a row for each lying edge of the whole graph

    def with_lies(self, table: Tensor, routes: Routes, broadcast: Broadcast, own_steps: Floats) -> Tensor:
        """The table, followed by a row for each lying edge into the block."""
        scene, rank, steps = self._scene, self._block.rank, self._everyones_steps(own_steps)
        if routes is not self._routes:
            self._address(routes)
        if rank in self._hosts:
            scene.observe(table, steps, self._courier.round)
            self.told = self._attack.forge(scene, self._memory) if scene.lies else None
            scene.conclude(self.told)
        if not scene.lies:
            return table
        if self._block.placement.workers == 1 and self.told is not None:
            return torch.cat([table, self.told])
        phase = self._courier.phase("lies")
        lies = {to: {} if self.told is None else {"x": self.told[rows]} for to, rows in self._lies_to.items()}
        for to in lies.keys() - {rank}:
            phase.send([to], lies[to])
        heard = table.new_empty(int(routes.lying.sum()), table.shape[1])
        for origin, rows in self._rows_from.items():
            if origin == rank:
                self._screen.admit({"x": heard}, rows, lies[rank], first_row=len(table))
            elif parcel := phase.receive(origin):
                self._screen.admit({"x": heard}, rows, parcel.tensors, first_row=len(table))
            else:
                spoil({"x": heard}, rows)
                broadcast.unheard.append(len(table) + rows)
        return torch.cat([table, heard])

    def _address(self, routes: Routes) -> None:
        self._routes, scene, block = routes, self._scene, self._block
        scene.move_to(routes)
        origins, destinations = (block.placement.ranks_of(agents) for agents in (scene.senders, scene.receivers))
        told, heard = np.flatnonzero(origins == block.rank), np.flatnonzero(destinations == block.rank)
        self._lies_to = grouped(told, destinations[told])
        self._rows_from = grouped(np.arange(len(heard)), origins[heard])

    def _everyones_steps(self, own: Floats) -> Floats:
        """An attacker that copies its victims' rule is even told the private numbers that the rule reads."""
        rank, placement = self._block.rank, self._block.placement
        if not self._shares_steps or placement.workers == 1:
            return own
        phase, steps = self._courier.phase("steps"), np.zeros(placement.agents)
        phase.send(self._hosts, {"steps": torch.from_numpy(own)})
        steps[self._block.agents] = own
        for other in self._courier.others if rank in self._hosts else ():
            if heard := phase.tensors_from(other, {"steps": torch.from_numpy(steps[placement.hosted_by(other)])}):
                steps[placement.hosted_by(other)] = heard["steps"].cpu()
        return steps
