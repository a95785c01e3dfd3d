"""Studies as users write them: files, built-in names, parts that share keys, and overrides by dotted key."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from peermix.documents import BUILT_IN, Document, beside, is_study, overridden, parse_setting, read_document
from peermix.errors import InputError
from peermix.kinds import Config, OneOrMany, suggestion
from peermix.spec import Spec, parse
from peermix.sweeps.blame import blaming
from peermix.sweeps.labels import label
from peermix.sweeps.study import FileStem, Part, Study


class Outline(Config):
    """A study's outermost keys. Those of a `Part` serve each part that lacks them, and are validated there."""

    base: Any = None
    cases: Any = None
    grid: Any = None
    seeds: Any = None
    figures: Any = None
    parts: Annotated[dict[FileStem, Document], Field(min_length=1)] | None = None
    only: OneOrMany[str] | None = None
    short: Document | None = None
    folder: Path = Path()


def load_study(source: str, settings: Iterable[str] = (), short: bool = False) -> Study:
    """Read a file or a built-in name, and apply its `short` overrides if asked, then `key=value` settings."""
    document, folder = read_document(source)
    if "task" in document and not is_study(document):
        raise InputError(f"{source} is one run's spec: start it with `peermix run`, or name it as a study's `base`")
    shortening = _shortening(parse(Outline, document))
    if short and not shortening:
        raise InputError(f"--short: {source} has no `short` overrides; add them, or shorten it with --set")
    changes = [(f"short.{key}", key, value) for key, value in shortening if short]
    changes += [(f"--set {key}", key, value) for key, value in map(parse_setting, settings)]
    outline = parse(Outline, document | {key: value for _, key, value in changes if key == "only"})
    folder = (folder / outline.folder.expanduser()).resolve()
    shared = {key: value for key, value in document.items() if key in Part.model_fields}
    parts = {name: shared | _without_short(own) for name, own in (outline.parts or {"": {}}).items()}
    only = [outline.only] if isinstance(outline.only, str) else outline.only
    with blaming("only"):
        chosen = {name: _named(parts, name) for name in only or parts}.keys()
    for origin, key, value in changes:
        with blaming(origin):
            if key.startswith("parts."):
                name, _, key = key.removeprefix("parts.").partition(".")
                parts[name] = _changed(_named(parts, name), key, value, folder)
            elif key != "only":
                parts |= {name: _changed(parts[name], key, value, folder) for name in chosen}
    return Study({name: _validated(name, parts[name], folder) for name in chosen}, folder)


def _shortening(outline: Outline) -> list[tuple[str, Any]]:
    """The study's `short` overrides, then each part's own."""
    changes = list((outline.short or {}).items())
    for name, part in (outline.parts or {}).items():
        with blaming(f"parts.{name}"):
            own = parse(Outline, {"short": part.get("short")}).short or {}
        changes += [(f"parts.{name}.{key}", value) for key, value in own.items()]
    return changes


def _without_short(part: Document) -> Document:
    return {key: value for key, value in part.items() if key != "short"}


def _named(parts: dict[str, Document], name: str) -> Document:
    if name not in parts:
        raise InputError("this study has no parts" if "" in parts else f"no part `{name}`; {suggestion(name, parts)}")
    return parts[name]


def _validated(name: str, part: Document, folder: Path) -> Part:
    with blaming(name and f"parts.{name}"):
        return parse(Part, _with_inline_base(part, folder))


def _with_inline_base(part: Document, folder: Path) -> Document:
    if not isinstance(base := part.get("base"), str):
        return part
    with blaming("base"):
        return part | {"base": _read_base(base, folder)}


def _read_base(source: str, folder: Path) -> Document:
    path, built_in = beside(folder)(Path(source)), BUILT_IN / f"{source}.yaml"
    if built_in.is_file() and not path.is_file():
        document, _ = read_document(str(built_in))
    else:
        document, folder = read_document(str(path))
    if is_study(document):
        raise InputError(f"{source} is a sweep, not one run's spec")
    # Parsing makes its paths absolute. Defaults stay out, since they may follow keys that the grid varies.
    return parse(Spec, document, beside(folder)).model_dump(mode="json", exclude_unset=True)


def _changed(part: Document, dotted: str, value: Any, folder: Path) -> Document:
    """Like `overridden`, but the keys of a grid and of a case hold dots themselves."""
    head, _, rest = dotted.partition(".")
    if head not in Part.model_fields:
        hint = f"did you mean `base.{dotted}`?" if head in Spec.model_fields else suggestion(head, Part.model_fields)
        raise InputError(f"unknown key `{head}`; {hint}")
    if not rest:
        return part | {head: value}
    if head == "base":
        if isinstance(part.get("grid"), dict) and rest in part["grid"]:
            raise InputError(f"the grid varies that key; set `grid.{rest}`")
        return overridden(_with_inline_base(part, folder), [(dotted, value)])
    entries = part.get(head) or {}
    if not isinstance(entries, dict):
        raise InputError(f"`{head}` has no keys; set it whole")
    entries = {label(name): entry for name, entry in entries.items()}
    name, _, inner = (rest, "", "") if head == "grid" or rest in entries else rest.partition(".")
    if (inner or value is None) and name not in entries:
        raise InputError(f"`{head}` has no `{name}`" + (f"; {suggestion(name, entries)}" if entries else ""))
    if inner and head == "cases" and isinstance(case := entries[name] or {}, dict):
        entries[name] = case | {inner: value}
    elif inner:
        entries = overridden(entries, [(rest, value)])
    elif value is None:
        del entries[name]
    else:
        entries[name] = [value] if head == "grid" and not isinstance(value, list) else value
    return part | {head: entries}
