"""Which worker hosts each block of a run. It is stored, so that a coordinator can take up where another left off."""

import secrets
import time
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field, PrivateAttr

from peermix.sites.permissions import Introduction
from peermix.sites.survey import Agreement
from peermix.tasks.base import Facts
from peermix_coordinator.membership import Member
from peermix_coordinator.tokens import new_secret
from peermix_proto import peermix_pb2 as wire


class Seat(BaseModel):
    """One job: a block on a worker."""

    rank: int
    name: str
    address: str
    key: str = ""  # the worker's public one, by which the others know it
    allowed: tuple[str, ...] | None = None  # by a site, which may be away when an amendment comes
    job: str = Field(default_factory=lambda: secrets.token_hex(8))
    first_round: int = 0  # that it reports
    absent: bool = False  # the others have been told to go on without it
    bytes_before: int = 0  # what its predecessors sent
    bytes_sent: int = 0  # those included
    _member: Member | None = PrivateAttr(None)
    _left: float = PrivateAttr(default_factory=time.monotonic)

    @classmethod
    def on(cls, member: Member, rank: int) -> Seat:
        seat = cls(rank=rank, name=member.name, address=member.address, key=member.key, allowed=allowed_by(member))
        seat.member = member
        return seat

    @property
    def member(self) -> Member | None:
        return self._member

    @member.setter
    def member(self, member: Member | None) -> None:
        self._member, self._left = member, time.monotonic()

    @property
    def seconds_away(self) -> float:
        return 0.0 if self._member else time.monotonic() - self._left

    @property
    def cannot_dial(self) -> list[str]:
        return list(self._member.cannot_dial) if self._member else []

    def tell(self, run: str, order: wire.Order) -> None:
        if self._member:
            addressed = wire.Order(run=run, job=self.job)
            addressed.MergeFrom(order)
            self._member.tell(addressed)


class Roster(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    seats: list[Seat] = []
    key: str = Field(default_factory=new_secret)
    facts: Facts | None = None
    agreement: Agreement | None = None
    public_keys: dict[int, bytes] = {}
    view: int = 0  # counts proposed changes
    linked: int = 0  # the view whose links are the newest
    first_round: int = 1  # of this launch
    last_round: int | None = None  # once a stop is agreed
    commit: bytes = b""  # the last one that changed something, serialized

    @property
    def present(self) -> list[Seat]:
        return [seat for seat in self.seats if not seat.absent]

    def members(self, restarted: Sequence[int] = ()) -> list[wire.Member]:
        described = {"name", "address", "key", "absent", "bytes_sent"}
        return [
            wire.Member(
                restarted=seat.rank in restarted, cannot_dial=seat.cannot_dial, **seat.model_dump(include=described)
            )
            for seat in self.seats
        ]


def allowed_by(member: Member) -> tuple[str, ...] | None:
    """`None` unless it is a site."""
    return Introduction.model_validate_json(member.site).allowed if member.site else None
