import numpy as np
import torch

from peermix.algorithms.base import Agents, Algorithm, Exchange
from peermix.arrays import Memory


class PushSum(Algorithm):
    """Stochastic gradient push (Assran et al. 2019), for directed graphs. An agent's model is z = u / w.

    u_i ← u_i − η g_i, with the gradient taken at z_i
    (u_i, w_i) ← Σ_j (u_j, w_j) / (1 + out-degree of j), over i itself and those that it hears

    Agents keep and send z and w, in which the second line is a mean of the z_j weighted by the shares of w_j.
    """

    uses_weights = aggregates = False
    conserves_a_sum = True
    sends = "its parameters and a weight, to its neighbours"

    kind: str = "push-sum"

    def start(self, agents: Agents, exchange: Exchange) -> Memory:
        return {"w": np.ones(len(agents.x))}

    def step(self, agents: Agents, exchange: Exchange, state: Memory) -> None:
        z, w = agents.x, state["w"]
        agents.descend(agents.gradient().div_(torch.from_numpy(w).to(z)[:, None]))
        share = w / (1 + exchange.audience)
        exchange.post({"z": z, "share": torch.from_numpy(share).to(z.device)})
        heard = exchange.collect()
        inbox = exchange.inbox(heard["z"])
        shares = np.where(inbox.edges.weights > 0, heard["share"].numpy(force=True)[inbox.edges.rows], 0)
        state["w"] = w = share + inbox.edges.total(shares)
        z += inbox.weighted_pull(shares / w[inbox.edges.receivers])

    def repair(self, agents: Agents, exchange: Exchange, state: Memory, restarted: bool) -> None:
        """Shares were lost on the way, so Σ w_i is put back to N."""
        state |= self.start(agents, exchange)
