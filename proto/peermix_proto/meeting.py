"""Who listens for a stream between two blocks. Both ends and the coordinator work it out alike."""

from collections.abc import Sequence

from peermix_proto.peermix_pb2 import Member


def meeting_point(members: Sequence[Member], sender: int, receiver: int) -> int | None:
    """The receiver if the sender can dial it, or else the sender, or else a third block that both can dial."""

    def dials(caller: int, host: int) -> bool:
        return members[host].key not in members[caller].cannot_dial

    if dials(sender, receiver):
        return receiver
    if dials(receiver, sender):
        return sender
    present = (rank for rank, member in enumerate(members) if not member.absent and rank not in (sender, receiver))
    relays = [rank for rank in present if dials(sender, rank) and dials(receiver, rank)]
    return relays[(sender + receiver) % len(relays)] if relays else None
