"""`peermix check`."""

from rich.table import Table

from peermix.documents import load_spec
from peermix.engine.signatures import LAYOUT
from peermix.forecast import forecast
from peermix.results.formats import format_bytes
from peermix_cli.progress import console


def check_spec(source: str, settings: list[str]) -> None:
    found = forecast(load_spec(source, settings))
    spec, degrees = found.spec, found.graph.degrees
    lines = {"run": f"{spec.algorithm.kind}, {spec.agents:,} agents, {spec.rounds:,} rounds"}
    if spec.algorithm.uses_graph:
        degree = f"{degrees.min()}" + (f" to {degrees.max()}" if degrees.max() > degrees.min() else "")
        lines["graph"] = f"{spec.topology.kind}, {len(found.graph.senders):,} directed edges, degree {degree}"
        lines["spectral gap"] = f"{found.graph.spectral_gap():.6g} with {spec.weights} weights"
        verdict = "possible, which promises no accuracy" if found.verdict.carries else "none"
        lines["defence"] = f"{verdict}: {found.verdict.reason}"
    if spec.unused_keys():
        lines["unused"] = f"{spec.algorithm.kind} takes no notice of {', '.join(spec.unused_keys())}"
    if spec.audit:
        most = LAYOUT.size * spec.agents * len(found.graph.senders)
        lines["audit"] = f"adds about {format_bytes(most)} of signatures a round to the bytes below"
    lines |= {
        "parameters": f"{found.parameters:,} an agent",
        "bytes a round": f"{found.bytes_per_round:,} over all agents; {format_bytes(found.total_bytes)} for the run",
        "memory": f"about {format_bytes(found.memory)} for all agents' state, beside the data and torch itself",
        "leaves an agent": f"{spec.algorithm.disclosure}; and, to be measured and saved, its metrics and its model",
    }
    if spec.adversary and spec.adversary.listens:
        lines["overheard"] = "the corrupt agents hear every agent's messages, neighbour or not"
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for name, text in lines.items():
        table.add_row(name, text)
    console.print(f"{source} is valid.")
    console.print(table)
