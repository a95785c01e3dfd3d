"""The bound on a graph's size, which a topology checks before it allocates its edges."""

from peermix.errors import InputError

MAX_DIRECTED_EDGES = 20_000_000


def refuse_too_many_edges(directed_edges: float) -> None:
    if directed_edges > MAX_DIRECTED_EDGES:
        raise InputError(
            f"the graph would have {directed_edges:,.0f} directed edges, and the limit is {MAX_DIRECTED_EDGES:,}; "
            "use fewer agents or a sparser graph"
        )
