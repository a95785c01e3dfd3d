"""What there is to choose from: the slots and their kinds, and the built-in specs and studies."""

import inspect
import sys
from dataclasses import dataclass

from peermix.documents import BUILT_IN, decode, is_study
from peermix.kinds import Kind, is_built_in

# The slots of a spec, as one would write it. Those of single algorithms, and of studies, follow.
ORDER = "task data partition model optimizer schedule topology algorithm compressor aggregator attack"


@dataclass(frozen=True)
class BuiltIn:
    name: str
    command: str  # that starts it: `run` or `sweep`
    summary: str
    varies: dict[str, list[str]]  # for each part of a study, the keys of its grid, and `case`
    text: str


def name_of(slot: type[Kind]) -> str:
    return slot.__name__.lower()


def slots() -> dict[str, type[Kind]]:
    found = {name_of(slot): slot for slot in Kind.__subclasses__()}
    return {name: found[name] for name in ORDER.split()} | found


def paragraphs_of(kind: type[Kind]) -> list[str]:
    """Its docstring, and its module's if no other kind lives there. A built-in's module introduces it."""
    housemates = [
        each for slot in slots().values() for each in slot.kinds.values() if each.__module__ == kind.__module__
    ]
    module = sys.modules[kind.__module__].__doc__ if housemates == [kind] and kind.__module__ != "__main__" else None
    texts = (module, kind.__doc__) if is_built_in(kind) else (kind.__doc__, module)
    return [inspect.cleandoc(text) for text in texts if text]


def summary_of(kind: type[Kind]) -> str:
    return next((text.partition("\n")[0] for text in paragraphs_of(kind)), "")


def built_ins() -> dict[str, BuiltIn]:
    """Each file begins with a comment that says what it is."""
    found = {}
    for path in sorted(BUILT_IN.glob("*.yaml")):
        text = path.read_text(encoding="utf-8")
        document = decode(text.encode(), path.name, is_json=False)
        parts = {name: document | own for name, own in document.get("parts", {"": {}}).items()}
        found[path.stem] = BuiltIn(
            name=path.stem,
            command="sweep" if is_study(document) else "run",
            summary=text.partition("\n")[0].removeprefix("# "),
            varies={name: ["case"] * ("cases" in part) + list(part.get("grid") or ()) for name, part in parts.items()},
            text=text,
        )
    return found
