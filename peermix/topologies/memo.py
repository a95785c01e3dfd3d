"""Results that are kept for as long as their topology lives."""

import weakref
from collections.abc import Hashable
from typing import Any

from peermix.topologies.base import Topology

# By identity: hashing a long list of edges would cost as much as building its graph.
_memos: dict[int, dict[Hashable, Any]] = {}


def memo_of(topology: Topology) -> dict[Hashable, Any]:
    if id(topology) not in _memos:
        weakref.finalize(topology, _memos.pop, id(topology), None)
    return _memos.setdefault(id(topology), {})
