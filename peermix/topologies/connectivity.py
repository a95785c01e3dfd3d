"""Whether every agent can reach every other."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from peermix.arrays import Indices
from peermix.errors import InputError


def cut_off_agents(agents: int, senders: Indices, receivers: Indices, one_way: bool) -> Indices:
    """The agents outside the largest group whose members all reach each other."""
    adjacency = sparse.csr_array((np.ones(len(senders)), (receivers, senders)), shape=(agents, agents))
    _, groups = connected_components(adjacency, directed=one_way, connection="strong")
    return np.flatnonzero(groups != np.bincount(groups).argmax())


def redraw_until_connected(agents: int, draw: Callable[[], Indices], draws: int, advice: str) -> Indices:
    for _ in range(draws):
        links = draw()
        # Most failed draws leave an agent with no link at all, which is far cheaper to find.
        all_linked = agents == 1 or np.bincount(links.ravel(), minlength=agents).all()
        if all_linked and not cut_off_agents(agents, links[:, 0], links[:, 1], one_way=False).size:
            return links
    raise InputError(f"none of {draws:,} draws connected all {agents} agents; {advice}")
