"""Letters, to and from their protobuf messages. Their tensors travel beside the header, in the parcel's data."""

from collections.abc import Sequence
from typing import Any, get_args

from torch import Tensor

from peermix.letters import Letter, Payload
from peermix_proto import peermix_pb2 as wire

_FIELDS = {field.message_type.name: field.name for field in wire.Letter.DESCRIPTOR.fields if field.message_type}
FIELD_OF = {kind: _FIELDS[kind.__name__] for kind in get_args(Payload)}
KIND_OF = {field: kind for kind, field in FIELD_OF.items()}
LAST_VERSION = 2**63 - 1  # replicas count in int64


def to_wire(letter: Letter, tensors: list[Tensor]) -> wire.Letter:
    """Appends the letter's tensors to `tensors`."""

    def place(tensor: Tensor) -> int:
        tensors.append(tensor)
        return len(tensors) - 1

    def encoded(value: Any) -> Any:
        if isinstance(value, dict):
            return [wire.Part(name=name, place=place(part)) for name, part in value.items()]
        return wire.TensorAt(place=place(value)) if isinstance(value, Tensor) else value

    payload: Any = {name: encoded(value) for name, value in vars(letter.payload).items()}
    return wire.Letter(sender=letter.sender, receivers=letter.receivers, **{FIELD_OF[type(letter.payload)]: payload})


def from_wire(letter: wire.Letter, tensors: Sequence[Tensor]) -> Letter:
    """Raises a `LookupError` if it has no payload, or refers to a tensor or a version that cannot be there."""

    def decoded(value: Any) -> Any:
        if isinstance(value, wire.TensorAt):
            return tensors[value.place]
        return value if isinstance(value, int) else {part.name: tensors[part.place] for part in value}

    field = letter.WhichOneof("payload") or ""
    kind, payload = KIND_OF[field], getattr(letter, field)
    fields = {each.name: decoded(getattr(payload, each.name)) for each in payload.DESCRIPTOR.fields}
    if fields.get("version", 0) > LAST_VERSION:
        raise LookupError(fields["version"])
    return Letter(letter.sender, tuple(letter.receivers), kind(**fields))
