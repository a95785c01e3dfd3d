"""What catching up would cost if every agent had its own worker, and so its own replicas."""

import numpy as np

from peermix.arrays import Indices
from peermix.engine.routes import Routes, edge_keys
from peermix.state import Stateful


class Arrears(Stateful):
    """Remembers when each edge last carried a delta, for as long as the missed ones are smaller than a snapshot."""

    saved = ("_active", "_keys", "_versions")

    def __init__(self) -> None:
        self._routes: Routes | None = None
        self._active: Indices = np.empty(0, dtype=np.int64)  # the edges of the last round
        self._keys, self._versions = self._active.copy(), self._active.copy()  # of the others, in ascending order

    def settle(self, routes: Routes, version: int, delta: int, snapshot: int) -> Indices | int:
        """Each trial's bytes that bring this round's receivers up to `version`. The last two arguments are sizes."""
        if routes is self._routes:
            return 0
        keys, first = np.unique(np.concatenate([self._active, self._keys, [-1]]), return_index=True)
        versions = np.concatenate([np.full(len(self._active), version), self._versions, [0]])[first]
        self._routes, self._active = routes, edge_keys(routes.out_trials, routes.out_senders, routes.out_receivers)
        places = keys.searchsorted(self._active, side="right") - 1
        missed = version - np.where(keys[places] == self._active, versions[places], 0)
        recent = version - versions <= snapshot // delta
        self._keys, self._versions = keys[recent], versions[recent]
        costs = np.where(missed <= snapshot // delta, missed * delta, snapshot)
        return np.bincount(routes.out_trials, costs, len(routes.edges_out)).astype(np.int64)
