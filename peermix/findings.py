"""What `peermix check` and the dashboard say about a spec."""

from collections.abc import Iterator

from peermix.amendment import Amendment
from peermix.engine.signatures import LAYOUT
from peermix.forecast import Era, Forecast, eras_of, forecast
from peermix.results.formats import format_bytes
from peermix.schedule import check_schedule
from peermix.sites.fit import owned_data, site_data
from peermix.sites.permissions import needs
from peermix.spec import Spec
from peermix.tasks.data.site import SiteData
from peermix.traffic import CATCH_UP, ONCE, REGULAR

Lines = Iterator[tuple[str, str]]

MOST_AMENDMENTS_LISTED = 10
PURPOSES = {ONCE: "that is sent a single time", CATCH_UP: "for neighbours that missed deltas while their edge was away"}


def examine(spec: Spec) -> Lines:
    """All that can be found out on this machine."""
    if not owned_data(spec):
        yield from describe(forecast(spec))
        return
    check_schedule(spec)
    yield from describe_plan(spec)
    yield "bytes, memory", "depend on the sites' data; `task.data.rehearse` names files that stand in for it"
    yield from describe_disclosure(spec)


def describe(found: Forecast) -> Lines:
    yield from describe_plan(found.spec)
    yield from describe_costs(found)
    yield from describe_disclosure(found.spec)


def describe_plan(spec: Spec) -> Lines:
    """Needs no data. It leaves out graphs that are still in their files."""
    first, *later = eras_of(spec)
    length = f"{spec.rounds:,} rounds" if spec.rounds else f"{spec.epochs:g} epochs"
    yield "run", f"{spec.algorithm.kind}, {spec.agents:,} agents, {length}"
    yield from _network(first, graph=True)
    for amendment, era in zip(spec.amendments[:MOST_AMENDMENTS_LISTED], later, strict=False):
        yield f"from round {amendment.round:,}", _changes(amendment)
        yield from ((f"  {name}", text) for name, text in _network(era, graph=amendment.topology is not None))
    if len(later) > MOST_AMENDMENTS_LISTED:
        yield "later", f"{len(later) - MOST_AMENDMENTS_LISTED:,} more amendments, which the bytes include"
    if spec.unused_keys():
        yield "unused", f"{spec.algorithm.kind} takes no notice of {', '.join(spec.unused_keys())}"


def describe_costs(found: Forecast) -> Lines:
    exact = found.spec.task.comparable and found.spec.algorithm.uses_model
    yield "parameters", f"{found.parameters:,} an agent" + ("" if exact else ", at most")
    yield from _bytes(found)
    yield "memory", f"about {format_bytes(found.memory)} for all agents' state, beside the data and torch itself"


def describe_disclosure(spec: Spec) -> Lines:
    """Needs no data."""
    yield "leaves an agent", spec.algorithm.disclosure
    yield "for the results", _measured(spec)
    if any(era.adversary and era.adversary.listens for era in spec.eras()):
        yield "overheard", "the corrupt agents hear every agent's messages, neighbour or not"
    if data := site_data(spec):
        yield "before training", "a site tells its number of samples, its columns, common categories and rough scales"
        yield from _permissions(spec, data)


def _permissions(spec: Spec, data: SiteData) -> Lines:
    """What the real sites would have to allow."""
    spec = spec.replace(task=spec.task.replace(data=data.replace(rehearse=None)))
    ranks = {0, *(agent for era in spec.eras() if era.adversary for agent in (era.adversary.agents or ())[:1])}
    found = {permission: deed for rank in sorted(ranks) for permission, deed in needs(spec, rank, spec.agents)}
    yield from ((f"--allow {permission}", f"is needed to {deed}") for permission, deed in found.items())
    if not found:
        yield "--allow", "is not needed on any site"


def _network(era: Era, graph: bool) -> Lines:
    spec = era.spec
    if spec.topology.reads_files:
        return
    if spec.algorithm.uses_graph and graph:
        edges = _span([len(each.senders) for each in era.graphs])
        degree = _span([int(end) for each in era.graphs for end in (each.degrees.min(), each.degrees.max())])
        each_round = " a round" if spec.topology.changes else ""
        yield "graph", f"{spec.topology.kind}, {edges} directed edges{each_round}, degree {degree}"
        yield "spectral gap", f"{era.mixing_rate:.6g}{each_round} with {spec.weighting} weights"
    if spec.algorithm.aggregates:
        verdict = era.verdict
        yield "defence", f"{'possible, which promises no accuracy' if verdict.carries else 'none'}: {verdict.reason}"


def _changes(amendment: Amendment) -> str:
    def name(part: object) -> str:
        return str(getattr(getattr(part, "attack", part), "kind", "none"))

    return ", ".join(f"{key} {name(part)}" for key, part in amendment.keys().items())


def _bytes(found: Forecast) -> Lines:
    spec, traffic = found.spec, found.traffic
    regular = round(traffic.parts[REGULAR] / spec.rounds)
    yield "bytes a round", f"{regular:,} over all agents" + (", on average" if traffic.varies else "")
    for name, size in traffic.parts.items():
        if name != REGULAR:
            yield name, f"{format_bytes(size)} more {PURPOSES.get(name, 'over the run')}"
    yield "bytes in all", format_bytes(traffic.total) + (", extrapolated" if traffic.extrapolated else "")
    if spec.audit:
        edges = max(len(graph.senders) for graph in found.eras[0].graphs)
        yield "audit", f"adds about {format_bytes(LAYOUT.size * spec.agents * edges)} of signatures a round to those"


def _measured(spec: Spec) -> str:
    """What leaves an agent beside its training messages."""
    if (data := site_data(spec)) and not data.export_state:
        if spec.has_average:
            return (
                "its metrics leave it; the sites sum their models among themselves, and only the average is collected"
            )
        return "its metrics and its outputs on the test set leave it; its model stays on its site"
    if spec.has_average:
        return "its metrics and its model leave it, to be averaged at evaluations and saved"
    model = "its model" if spec.algorithm.uses_model else "its model, which may hold PRIVATE INPUTS"
    return f"its metrics and its outputs on the test set leave it, and at the end {model}, to be saved"


def _span(values: list[int]) -> str:
    least, most = min(values), max(values)
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"
