from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory


class GradientTracking(Algorithm):
    """Agents step along y, a running estimate of the mean gradient, and so reach the optimum at a constant step.

    y_i ← y_i + g_i − g_i(last round), which is g_i at first
    x_i ← Σ_j W_ij (x_j − η y_j)
    y_i ← Σ_j W_ij y_j
    """

    aggregates = False
    conserves_a_sum = True
    sends = "its parameters and its estimate of the mean gradient, to its neighbours"

    kind: str = "gradient-tracking"

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return {"y": agents.x.new_zeros(agents.x.shape), "gradient": agents.x.new_zeros(agents.x.shape)}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        x, y, gradient = agents.x, state["y"], agents.gradient()
        y.add_(gradient).sub_(state["gradient"])
        state["gradient"] = gradient
        agents.descend(y.clone())
        exchange.post({"x": x, "y": y})
        heard = exchange.collect()
        agents.mix(exchange.inbox(heard["x"]), 1.0)
        exchange.inbox(heard["y"]).add_weighted_pull(y, 1.0)

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        """A message that only one end used has changed Σ y_i, so tracking begins anew."""
        state |= self.start(agents, exchange)
