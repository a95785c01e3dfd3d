"""A JSON Schema for specs, with every kind that is registered now.

It knows keys, types and ranges. Whether the parts of a spec fit each other is for `peermix check` to say.
"""

from typing import Any
from urllib.parse import quote

from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from peermix.catalogue import name_of, summary_of
from peermix.kinds import Config, Kind
from peermix.spec import Spec

DIALECT = "https://json-schema.org/draft/2020-12/schema"
BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}
NAMES_A_KIND = {"required": ["kind"]}

Schema = dict[str, Any]


def spec_schema() -> Schema:
    slots = Kind.__subclasses__()
    definitions: dict[str, Schema] = {}
    for slot in slots:
        definitions[name_of(slot)] = _choice(slot)
        definitions |= {_definition(slot, name): keys_schema(kind) for name, kind in slot.kinds.items()}
    spec = keys_schema(Spec)
    spec["properties"]["name"]["anyOf"].append({"type": "number"})  # which becomes text
    length = [{"required": [key], "properties": {key: {"type": "number"}}} for key in ("rounds", "epochs")]
    return {"$schema": DIALECT, "title": "peermix spec", **spec, "oneOf": length, "$defs": definitions}


def keys_schema(config: type[Config]) -> Schema:
    """Of one mapping. Its slots refer to the definitions in `spec_schema`."""
    schema = _inlined(config.model_json_schema(schema_generator=_Generator))
    for key, field in config.model_fields.items():
        if isinstance(field.default, Kind):  # a mapping without a `kind` is of the default one
            own, slot = schema["properties"][key], _slot_of(type(field.default))
            default = own.pop("default")
            schema["properties"][key] = {
                "if": {"type": "object", "not": NAMES_A_KIND},
                "then": _reference(_definition(slot, field.default.kind)),
                "else": own,
                "default": default,
            }
    if issubclass(config, Kind):
        schema["description"] = summary_of(config)
        schema["properties"]["kind"] = {"const": config.model_fields["kind"].default}
    return schema


class _Generator(GenerateJsonSchema):
    """Leaves slots as marks, since pydantic knows nothing of their kinds."""

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        return {"slot": name_of(schema["cls"])} if Kind in schema["cls"].__bases__ else super().model_schema(schema)

    def generate_inner(self, schema: Any) -> JsonSchemaValue:
        """A bound that follows a validator, as in `Count`, comes out under pydantic's name for it."""
        return {BOUNDS.get(key, key): value for key, value in super().generate_inner(schema).items()}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


def _inlined(schema: Schema) -> Schema:
    """With pydantic's own definitions written out in place, and the marks turned into references to slots."""
    definitions = schema.pop("$defs", {})

    def inline(node: Any) -> Any:
        if isinstance(node, list):
            return [inline(each) for each in node]
        if not isinstance(node, dict):
            return node
        rest = {key: each if key == "default" else inline(each) for key, each in node.items() if key != "$ref"}
        if "$ref" not in node:
            return rest
        target = definitions[node["$ref"].rpartition("/")[2]]
        return (_reference(target["slot"]) if "slot" in target else inline(target)) | rest

    inlined: Schema = inline(schema)
    inlined.pop("title", None)
    return inlined


def _choice(slot: type[Kind]) -> Schema:
    """A kind's name alone, where it needs no keys; or a mapping that is checked against the kind that it names."""
    kinds = dict(sorted(slot.kinds.items()))
    bare = [name for name, kind in kinds.items() if not any(key.is_required() for key in kind.model_fields.values())]
    by_kind = [
        {"if": NAMES_A_KIND | {"properties": {"kind": {"const": name}}}, "then": _reference(_definition(slot, name))}
        for name in kinds
    ]
    return {
        "type": ["string", "object"],
        "if": {"type": "string"},
        "then": {"enum": bare},
        "else": NAMES_A_KIND | {"properties": {"kind": {"enum": list(kinds)}}, "allOf": by_kind},
    }


def _slot_of(kind: type[Kind]) -> type[Kind]:
    return next(slot for slot in Kind.__subclasses__() if issubclass(kind, slot))


def _definition(slot: type[Kind], kind: str) -> str:
    return f"{name_of(slot)}.{kind}"


def _reference(definition: str) -> Schema:
    return {"$ref": "#/$defs/" + quote(definition.replace("~", "~0").replace("/", "~1"))}
