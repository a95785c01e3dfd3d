from peermix.plugin import Agents, Algorithm, Exchange, Memory


class ExactDiffusion(Algorithm):
    """Exact diffusion, which reaches the optimum at a constant step where `dpsgd` keeps a bias.

    ψ_i ← x_i − η g_i
    φ_i ← ψ_i + x_i − ψ_i(last round)
    x_i ← (φ_i + Σ_j W_ij φ_j) / 2
    """

    sends = "its corrected parameters, to its neighbours"
    conserves_a_sum = True

    kind: str = "exact-diffusion"

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return {"psi": agents.x.clone()}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        correction = agents.x - state["psi"]
        agents.descend(agents.gradient())
        state["psi"] = agents.x.clone()
        agents.x += correction
        exchange.post({"phi": agents.x})
        inbox = exchange.inbox(exchange.collect()["phi"])
        agents.x += agents.pull(inbox) / 2

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        """After a lost worker, the corrections no longer sum to zero, so they begin anew."""
        state["psi"] = agents.x.clone()
