import numpy as np

from peermix.plugin import Indices, InputError, Topology


class Hypercube(Topology):
    """Links the agents whose numbers differ in one bit."""

    kind: str = "hypercube"

    def links(self, agents: int, rng: np.random.Generator) -> Indices:
        if agents.bit_count() != 1:
            raise InputError(f"a hypercube needs a power of two of agents, not {agents}")
        bits = [1 << place for place in range(agents.bit_length() - 1)]
        pairs = [(agent, agent | bit) for agent in range(agents) for bit in bits if not agent & bit]
        return np.array(pairs, dtype=np.int64).reshape(-1, 2)
