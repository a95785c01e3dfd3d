"""`peermix kinds`, `peermix studies` and `peermix schema`."""

import json
from typing import Any

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from peermix.catalogue import built_ins, paragraphs_of, slots, summary_of
from peermix.errors import InputError
from peermix.kinds import Kind, suggestion
from peermix.plugin_files import file_of
from peermix.schema import Schema, keys_schema, spec_schema
from peermix_cli.progress import console, output

BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
TYPE_NAMES = {"boolean": "true or false", "string": "text", "object": "mapping"}


def show_kinds(name: str | None) -> None:
    """A name may be several things at once: `kernel` is an algorithm and a slot."""
    wanted = name and name.lower()
    listed = {title: slot for title, slot in slots().items() if wanted in (None, title)}
    matches = [(title, kind) for title, slot in slots().items() for own, kind in slot.kinds.items() if own == name]
    if not listed and not matches:
        known = [*slots(), *(kind for slot in slots().values() for kind in slot.kinds)]
        raise InputError(f"no slot or kind `{name}`; {suggestion(name, known)} (your own need --plugin FILE)")
    for title, kind in matches:
        _show_kind(title, kind)
    for title, slot in listed.items():
        _show_slot(title, slot)
    if listed:
        console.print("`peermix kinds KIND` gives the types and ranges of its keys.")


def show_studies(name: str | None) -> None:
    known = built_ins()
    if name is None:
        table = _table(3)
        for each in known.values():
            varied = [
                f"{part + ' ' * bool(part)}varies {', '.join(keys)}" for part, keys in each.varies.items() if keys
            ]
            table.add_row(
                each.name, each.command, Text("\n").join([Text(each.summary), *(Text(line, "dim") for line in varied)])
            )
        console.print(table, soft_wrap=False)
        console.print("\nStart one with `peermix run NAME` or `peermix sweep NAME --out DIR`.")
        console.print("`peermix studies NAME > mine.yaml` makes a copy to edit.")
    elif name in known:
        output.write(known[name].text)
    else:
        raise InputError(f"no built-in spec or study `{name}`; {suggestion(name, known)}")


def show_schema() -> None:
    output.write(json.dumps(spec_schema(), indent=2) + "\n")


def _show_slot(title: str, slot: type[Kind]) -> None:
    table = _table(2)
    for name, kind in sorted(slot.kinds.items()):
        keys = ", ".join(f"{key}{default}" for key, _, default in _keys(kind, " (required)", "={}", ""))
        lines = [Text(summary_of(kind) + _origin(kind)), Text(keys, "dim")]
        table.add_row(name, Text("\n").join(filter(None, lines)))
    console.print(title, style="bold")
    console.print(Padding(table, (0, 0, 1, 2), expand=False), soft_wrap=False)


def _show_kind(slot: str, kind: type[Kind]) -> None:
    console.print(f"{slot}: {kind.model_fields['kind'].default}{_origin(kind)}", style="bold")
    for paragraph in paragraphs_of(kind):
        console.print(paragraph, end="\n\n")
    table = _table(3)
    for key, schema, default in _keys(kind, "required", "default {}", "optional"):
        table.add_row(key, default, _in_words(schema) + f". {schema.get('description')}" * ("description" in schema))
    console.print(Padding(table, (0, 0, 1, 2), expand=False) if table.rows else "It has no keys.\n", soft_wrap=False)


def _keys(kind: type[Kind], required: str, default: str, optional: str) -> list[tuple[str, Schema, str]]:
    """Each key with its schema, and with whichever of the three wordings applies."""
    schema = keys_schema(kind)

    def wording(key: str, value: Any) -> str:
        return (
            required
            if key in schema.get("required", ())
            else optional
            if value is None
            else default.format(_flow(value))
        )

    return [(key, own, wording(key, own.get("default"))) for key, own in schema["properties"].items() if key != "kind"]


def _flow(value: Any) -> str:
    """As one would write it in a spec."""
    if isinstance(value, dict):
        given = {key: each for key, each in value.items() if each is not None}
        return (
            str(given["kind"])
            if list(given) == ["kind"]
            else "{" + ", ".join(f"{key}: {_flow(each)}" for key, each in given.items()) + "}"
        )
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return value if isinstance(value, str) else json.dumps(value)


def _in_words(schema: Schema) -> str:
    if "else" in schema:
        return _in_words(schema["else"])
    if "$ref" in schema:
        return f"a kind of {schema['$ref'].rpartition('/')[2]}"
    if branches := schema.get("anyOf") or schema.get("oneOf"):
        return ", or ".join(_in_words(each) for each in branches if each.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return " | ".join(map(_flow, schema.get("enum") or [schema["const"]]))
    if "prefixItems" in schema:
        return f"[{'; '.join(map(_in_words, schema['prefixItems']))}]"
    if "items" in schema:
        return f"list, each {_in_words(schema['items'])}"
    name = schema.get("format") or TYPE_NAMES.get(kind := schema.get("type", "anything"), kind)
    bounds = " and ".join(f"{sign} {schema[key]:,}" for key, sign in BOUNDS.items() if key in schema)
    return f"{name} {bounds}".strip()


def _origin(kind: type[Kind]) -> str:
    return f" (from {file.path.name})" if (file := file_of(kind)) else ""


def _table(columns: int) -> Table:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="bold", no_wrap=True)
    for _ in range(columns - 1):
        table.add_column(overflow="fold")
    return table
