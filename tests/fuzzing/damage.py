"""Ways to damage bytes, tensors, letters and parcels, each chosen by the next few bytes of a fuzzer's input."""

from dataclasses import replace

import torch

from peermix import letters
from peermix.engine.links import Parcel
from peermix_proto.parcels import DTYPES

SMALL_NUMBERS = [0, 1, 2, 3, 4, 5, 2**31, 2**32 - 1]
NUMBERS = [*SMALL_NUMBERS, 2**40, 2**63 - 1, 2**63, 2**64 - 1]


class Choices:
    """Once the bytes are used up, every choice is the first."""

    def __init__(self, data):
        self._data = iter(data)

    def below(self, count):
        return int.from_bytes(self.bytes(1 if count <= 256 else 3)) % count

    def one_of(self, options):
        return list(options)[self.below(len(options))]

    def bytes(self, count):
        return bytes(next(self._data, 0) for _ in range(count))

    def scramble(self, tensor):
        """Overwrites a few of a contiguous tensor's bytes."""
        if tensor.numel():
            raw = tensor.view(-1).view(torch.uint8)
            for _ in range(self.below(9)):
                raw[-self.below(len(raw))] = self.below(256)
        return tensor


def every_letter():
    values, parts = torch.ones(2), {"x": torch.ones(1, 2, dtype=torch.int8)}
    payloads = [letters.Vectors(parts), letters.Delta(3, parts), letters.Snapshot(3, values), letters.Behind(2)]
    payloads += [letters.Batch(1, 2, values), letters.BatchIndex(1)]
    payloads += [kind(values) for kind in (letters.Outputs, letters.Offer, letters.Answer)]
    return Parcel(3, "letters", {"steps": values}, [letters.Letter(2, (1,), each) for each in payloads], 101, (2,))


def damaged_bytes(content, choices):
    for _ in range(choices.below(4)):
        place, removed = choices.below(len(content) + 1), choices.one_of([1, 1, 1, 0, 5, len(content)])
        content = content[:place] + choices.bytes(choices.one_of([1, 1, 1, 0, 9])) + content[place + removed :]
    return content


def damaged_tensor(tensor, choices):
    tensor = torch.atleast_1d(tensor).clone(memory_format=torch.contiguous_format)
    changes = [
        lambda: choices.scramble(tensor),
        lambda: tensor.to(choices.one_of(DTYPES.values())),
        lambda: torch.cat([tensor] * choices.one_of([2, 500]), choices.below(tensor.dim())),
        lambda: tensor[..., 1:],
        lambda: tensor[: choices.below(3)],
        lambda: tensor.flatten(),
        lambda: tensor[None],
        lambda: tensor.new_ones(()),
        lambda: torch.full(tensor.shape, choices.one_of([torch.nan, torch.inf, 3e38, -1, 0])).to(tensor.dtype),
    ]
    return choices.one_of(changes)()


def damaged_parts(parts, choices):
    name = choices.one_of([*parts, *parts, *parts, "other"])
    if choices.below(8) == 7:
        return {key: part for key, part in parts.items() if key != name}
    return parts | {name: damaged_tensor(parts.get(name, torch.ones(2)), choices)}


def damaged_letter(letter, choices):
    payload = letter.payload
    name, value = choices.one_of(vars(payload).items())
    match choices.below(8):
        case 7:
            return replace(letter, sender=choices.one_of(SMALL_NUMBERS))
        case 6:
            return replace(letter, receivers=_agents(choices))
        case 5:
            return replace(letter, payload=choices.one_of(every_letter().letters).payload)
    if isinstance(value, int):
        value = choices.one_of(NUMBERS if name == "version" else SMALL_NUMBERS)
    else:
        value = (damaged_parts if isinstance(value, dict) else damaged_tensor)(value, choices)
    return replace(letter, payload=replace(payload, **{name: value}))


def damaged_parcel(parcel, choices):
    said = list(parcel.letters)
    match choices.below(16):
        case 15:
            return replace(parcel, round=choices.one_of(NUMBERS), phase=choices.one_of([0, 101, parcel.phase]))
        case 14:
            return replace(parcel, phase=0, label=choices.one_of(["letters", "moved on", "waiting"]))
        case 13:
            return replace(parcel, resting=_agents(choices))
        case 12:
            return replace(parcel, letters=said[1:])
        case 11 | 10:
            more = choices.one_of([*said, *every_letter().letters])
            return replace(parcel, letters=[*said, damaged_letter(more, choices)])
        case choice if choice == 9 or not said:
            return replace(parcel, tensors=damaged_parts(parcel.tensors, choices))
    place = choices.below(len(said))
    said[place] = damaged_letter(said[place], choices)
    return replace(parcel, letters=said)


def _agents(choices):
    return tuple(choices.one_of(SMALL_NUMBERS) for _ in range(choices.below(3)))
