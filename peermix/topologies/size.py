"""The bound on a graph's size, which a topology checks before it allocates its edges."""

from peermix.errors import InputError
from peermix.limits import require_memory

MAX_DIRECTED_EDGES = 20_000_000
BYTES_FOR_AN_EDGE = 64  # while a graph is built


def refuse_too_many_edges(directed_edges: float) -> None:
    if directed_edges > MAX_DIRECTED_EDGES:
        raise InputError(
            f"the graph would have {directed_edges:,.0f} directed edges, and the limit is {MAX_DIRECTED_EDGES:,}; "
            "use fewer agents or a sparser graph"
        )
    require_memory(BYTES_FOR_AN_EDGE * directed_edges, "a graph with so many edges")
