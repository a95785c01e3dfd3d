"""What the page offers to choose from: specs to start with, and the kinds that a live run can switch to."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from peermix.aggregators.base import Aggregator
from peermix.attacks.base import Attack
from peermix.documents import BUILT_IN, is_study, read_document
from peermix.kinds import Kind
from peermix.topologies.base import Topology

PRESETS = Path(__file__).parent / "presets"
SWITCHABLE: dict[str, type[Kind]] = {"topology": Topology, "attack": Attack, "aggregator": Aggregator}


@cache
def presets() -> list[dict[str, str]]:
    """The page's own, then the built-in specs. A file's first line is a comment that describes it."""
    found = []
    for path in (*sorted(PRESETS.glob("*.yaml")), *sorted(BUILT_IN.glob("*.yaml"), reverse=True)):
        if not is_study(document := read_document(str(path))[0]):
            comment, _, text = path.read_text(encoding="utf-8").partition("\n")
            text = text if "name" in document else f"name: {path.stem}\n{text}"
            found.append({"name": document.get("name", path.stem), "about": comment.lstrip("# "), "spec": text})
    return found


def switchable_kinds() -> dict[str, dict[str, list[dict[str, Any]]]]:
    return {name: {kind: _keys(each) for kind, each in sorted(slot.kinds.items())} for name, slot in SWITCHABLE.items()}


def _keys(kind: type[Kind]) -> list[dict[str, Any]]:
    return [
        {"key": key, "required": field.is_required()}
        | ({} if field.is_required() else {"default": to_jsonable_python(field.get_default(call_default_factory=True))})
        for key, field in kind.model_fields.items()
        if key != "kind"
    ]
