"""A block speaks only for its own agents."""

from dataclasses import replace

from peermix.engine.links import Parcel
from peermix.letters import Behind, Letter


def without_posers(parcel: Parcel, agents: range) -> tuple[Parcel, list[int]]:
    """A parcel from the block with these `agents`, less what it says in others' names, and those names."""
    # A broadcast's rows bear no names: the receiver places them by the block that they came from.
    rows = 1 if parcel.phase and parcel.label == "broadcast" else 0

    def is_own(letter: Letter) -> bool:
        # A request to catch up names the agent that is asked.
        return letter.sender in agents or (isinstance(letter.payload, Behind) and not letter.receivers)

    posed_as = [letter.sender for letter in parcel.letters[rows:] if not is_own(letter)]
    posed_as += [agent for agent in parcel.resting if agent not in agents]
    if not posed_as:
        return parcel, []
    letters = [*parcel.letters[:rows], *filter(is_own, parcel.letters[rows:])]
    resting = tuple(agent for agent in parcel.resting if agent in agents)
    return replace(parcel, letters=letters, resting=resting), posed_as
