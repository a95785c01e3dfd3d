"""What the page offers to choose from: specs to start with, and the kinds that a live run can switch to."""

from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from peermix.catalogue import built_ins, slots, summary_of
from peermix.documents import decode
from peermix.kinds import Kind

PRESETS = Path(__file__).parent / "presets"
SWITCHABLE = ("topology", "attack", "aggregator")


@cache
def presets() -> list[dict[str, str]]:
    """The page's own, then the built-in specs."""
    texts = {path.stem: path.read_text(encoding="utf-8") for path in sorted(PRESETS.glob("*.yaml"))}
    texts |= {name: each.text for name, each in built_ins().items() if each.command == "run"}
    return [_preset(name, text) for name, text in texts.items()]


def switchable_kinds() -> dict[str, dict[str, Any]]:
    return {slot: {name: _kind(each) for name, each in sorted(slots()[slot].kinds.items())} for slot in SWITCHABLE}


def _preset(file_name: str, text: str) -> dict[str, str]:
    """Its first line is a comment that describes it."""
    comment, _, text = text.partition("\n")
    name = decode(text.encode(), file_name, is_json=False).get("name")
    spec = text if name else f"name: {file_name}\n{text}"
    return {"name": name or file_name, "about": comment.removeprefix("# "), "spec": spec}


def _kind(kind: type[Kind]) -> dict[str, Any]:
    keys = [
        {"key": key, "required": field.is_required()}
        | ({} if field.is_required() else {"default": to_jsonable_python(field.get_default(call_default_factory=True))})
        for key, field in kind.model_fields.items()
        if key != "kind"
    ]
    return {"about": summary_of(kind), "keys": keys}
