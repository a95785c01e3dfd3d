"""Refuses a run in which neither end of an edge can dial the other."""

from collections.abc import Iterator
from itertools import combinations, pairwise

import numpy as np

from peermix.errors import InputError
from peermix.schedule import stage_key, stage_of
from peermix.spec import ResolvedSpec
from peermix.topologies.graph import Graph
from peermix_coordinator.membership import Member
from peermix_coordinator.probes import ADVICE, Probes, failure
from peermix_coordinator.roster import Roster, Seat
from peermix_proto import peermix_pb2 as wire
from peermix_proto.meeting import meeting_point

ROUNDS_CHECKED = 256  # of a changing graph; an edge that first appears later is relayed


def probe_and_check(spec: ResolvedSpec, roster: Roster, probes: Probes) -> None:
    members = [seat.member for seat in roster.seats if seat.member]
    probes.between(members, members)
    probes.wait()
    check_reach(spec, roster)


def check_reach(spec: ResolvedSpec, roster: Roster, since: int = 1) -> None:
    members, seats = roster.members(), roster.seats
    apart = np.zeros((len(seats), len(seats)), dtype=np.bool_)
    for one, other in combinations((seat.rank for seat in roster.present), 2):
        apart[one, other] = apart[other, one] = meeting_point(members, one, other) not in (one, other)
    if not apart.any():
        return
    placement = spec.placement(len(seats))
    for round, graph in _graphs(spec, since):
        origins, destinations = placement.ranks_of(graph.senders), placement.ranks_of(graph.receivers)
        for edge in np.flatnonzero(apart[origins, destinations])[:1]:
            low, high = sorted((graph.senders[edge], graph.receivers[edge]))
            where = f"the edge {low}-{high}" + f" of round {round}" * (round > 1)
            cause = _describe(seats[origins[edge]], seats[destinations[edge]])
            raise InputError(f"topology: {where} has no reachable end: {cause}; or choose a graph without that edge")
    for before, after in pairwise(roster.present):
        if meeting_point(members, before.rank, after.rank) is None:
            raise InputError(f"measuring needs a worker that both of two can dial, but {_describe(before, after)}")


def can_take(member: Member, seat: Seat, roster: Roster) -> bool:
    """A stand-in that could not meet the other blocks would keep the run partitioned for good."""
    members = roster.members()
    members[seat.rank] = wire.Member(key=member.key, cannot_dial=member.cannot_dial)
    meetings = (meeting_point(members, seat.rank, other.rank) for other in roster.present)
    return member.key == seat.key or None not in meetings


def pass_on(run: str, roster: Roster, seat: Seat, trouble: wire.Trouble, probes: Probes) -> None:
    """An end that does not dial might never notice that a link has failed. And who can dial whom may have changed."""
    other = roster.seats[trouble.rank]
    other.tell(run, wire.Order(cut=wire.Trouble(view=trouble.view, rank=seat.rank)))
    if seat.member and other.member:
        probes.between([seat.member], [other.member])


def _graphs(spec: ResolvedSpec, since: int) -> Iterator[tuple[int, Graph]]:
    """Each with the first round that has it. Only workers read graph files."""
    for era, whole in spec.eras_with_rounds():
        if era.algorithm.uses_graph and not era.topology.reads_files:
            rounds = range(max(whole.start, since), whole.stop)
            attacked = range(max(rounds.start, era.adversary.from_round), rounds.stop) if era.adversary else ()
            checked = [*rounds[:ROUNDS_CHECKED], *attacked[:1]]
            for round in sorted({stage_key(era, each): each for each in reversed(checked)}.values()):
                yield round, stage_of(era, (spec.seed,), round).graphs[0]


def _describe(one: Seat, other: Seat) -> str:
    if not one.member or not other.member:
        return f"workers {one.name} and {other.name} cannot reach each other"
    return f"{failure(one.member, other.member)}, and {failure(other.member, one.member)}. For either one, {ADVICE}"
