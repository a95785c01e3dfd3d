from typing import Annotated

import torch
from pydantic import Field

from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory
from peermix.kinds import NonNegative
from peermix.primitives import add_scaled


class QuasiGlobal(Algorithm):
    """Quasi-global momentum (Lin et al. 2021), which follows where mixing takes an agent and not its own gradient.

    x_i⁺ = Σ_j W_ij (x_j − η (β m_j + g_j))
    m_i ← β m_i + (1 − β)(x_i − x_i⁺) / η
    """

    sends = "its parameters, to its neighbours"

    kind: str = "quasi-global"
    beta: Annotated[NonNegative, Field(lt=1)] = 0.9

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return {"momentum": torch.zeros_like(agents.x)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        x, momentum, before, direction = agents.x, state["momentum"], agents.x.clone(), agents.gradient()
        add_scaled(direction, momentum, self.beta)
        agents.descend(direction)
        exchange.post({"x": x})
        agents.mix(exchange.inbox(exchange.collect()["x"]), 1.0)
        if agents.step_size:
            add_scaled(momentum.mul_(self.beta), before.sub_(x), (1 - self.beta) / agents.step_size)
