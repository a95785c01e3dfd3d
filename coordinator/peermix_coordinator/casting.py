"""Which workers may host a run's blocks. Sites decide for themselves; this spares them runs that they would refuse."""

from collections import Counter
from collections.abc import Sequence

from peermix.errors import InputError
from peermix.sites.fit import owned_data
from peermix.sites.permissions import refusal
from peermix.spec import Spec
from peermix_coordinator.membership import Member
from peermix_coordinator.roster import Seat, allowed_by


class Understaffed(InputError):
    """The workers that a run needs are not here, or not yet."""


def cast(spec: Spec, members: Sequence[Member], former: Sequence[str]) -> list[Seat]:
    """`former` names who had each block before, if the run cannot do without that order."""
    if data := owned_data(spec):
        return _on_sites(spec.agents, members, former or data.sites)
    if not (hosts := hosts_for(spec, members)):
        reasons = (f"site {each.name} refuses: {refusal(spec, 0, 1, allowed_by(each) or ())}" for each in members)
        raise Understaffed(f"no worker takes this run; {next(reasons, 'they have all left')}")
    return _spread(hosts, former or [each.name for each in hosts[: spec.agents]])


def hosts_for(spec: Spec, members: Sequence[Member]) -> list[Member]:
    """For a run that is not about sites' data. It goes to sites only where there is no other worker."""
    ordinary = [each for each in members if not each.site]
    return ordinary or [each for each in members if not refusal(spec, 0, 1, allowed_by(each) or ())]


def _spread(members: Sequence[Member], names: Sequence[str]) -> list[Seat]:
    """Each block goes to the worker of its name, which has its checkpoint, or else to the one with the fewest."""
    named = {member.name: member for member in members}
    load = Counter(name for name in names if name in named)
    seats = []
    for rank, name in enumerate(names):
        if name not in named:
            name = min(named, key=lambda each: load[each])
            load[name] += 1
        seats.append(Seat.on(named[name], rank))
    return seats


def _on_sites(agents: int, members: Sequence[Member], names: Sequence[str] | None) -> list[Seat]:
    sites = {member.name: member for member in members if member.site}
    here = f"the workers with --data are {', '.join(sites)}" if sites else "no worker has --data"
    if names is None and len(sites) > agents:
        raise InputError(f"agents: is {agents}, but {here}; count them all, or name some under `task.data.sites`")
    if names is None and len(sites) < agents:
        raise Understaffed(f"agents: is {agents}, and each needs a site, but {here}")
    if missing := [name for name in names or () if name not in sites]:
        raise Understaffed(f"the run needs the site {', '.join(missing)}, but {here}")
    return [Seat.on(sites[name], rank) for rank, name in enumerate(names or sites)]
