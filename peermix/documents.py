"""Specs as users write them: YAML or JSON files, built-in names, and overrides by dotted key."""

import copy
import io
import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from peermix.document_size import LARGEST_SPEC, TOO_DEEP, CountingComposer, check_nesting, check_text, checked_integer
from peermix.errors import InputError
from peermix.kinds import Kind, suggestion
from peermix.spec import Spec, parse
from peermix.text import decoded

BUILT_IN = Path(__file__).parent / "studies"
UNREADABLE = (YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError)  # odd YAML tags raise any
PASTED = {"\u00a0": "a no-break space, not a plain one", "\t": "a tab, not spaces", "```": "a Markdown code fence"}

Document = dict[str, Any]


def load_spec(source: str, settings: Iterable[str] = (), remote: bool = False) -> Spec:
    """Read a file or a built-in name, and apply `key=value` settings.

    A graph file is read here and now. Data paths of a `remote` spec stay as they are, for its workers to find.
    """
    document, folder = read_document(source)
    if is_study(document):
        raise InputError(f"{source} is a sweep: start it with `peermix sweep {source} --out DIR`")
    document = overridden(document, map(parse_setting, settings))
    document.setdefault("name", Path(source).stem)
    return parse_beside(document, folder, remote)


def is_study(document: Document) -> bool:
    return "base" in document or "parts" in document


def beside(folder: Path) -> Callable[[Path], Path]:
    return lambda path: (folder / os.path.expanduser(path)).resolve()  # noqa: PTH111 (Path's raises)


def parse_beside(document: Document, folder: Path, remote: bool = False) -> Spec:
    locate = beside(folder)
    spec = parse(Spec, document, None if remote else locate)
    return spec.without_graph_files(locate) if spec.reads_graph_files else spec


def read_document(source: str) -> tuple[Document, Path]:
    """The document, and the folder that its relative paths start from."""
    path, built_in = Path(source), {file.stem: file for file in BUILT_IN.glob("*.yaml")}
    folder = path.absolute().parent
    if source in built_in and not path.is_file():
        path = built_in[source]
    elif not path.exists():
        hint = "" if path.suffix else f" or built-in spec; {suggestion(source, built_in)}"
        raise InputError(f"{source}: no such file{hint}")
    try:
        with path.open("rb") as file:
            content = file.read(LARGEST_SPEC + 1)
    except OSError as error:
        raise InputError(f"{source}: {error.strerror}") from None
    return decode(content, source, is_json=path.suffix.lower() == ".json"), folder


def decode(content: bytes, source: str, is_json: bool) -> Document:
    if len(content) > LARGEST_SPEC:
        raise InputError(f"{source}: a spec may take at most {LARGEST_SPEC >> 20} MiB")
    try:
        text = decoded(content)
        is_json &= bool(text.strip())  # to YAML an empty file is no syntax error, and gets the message below
        check_text(text, source)
        document = _from_json(text) if is_json else _yaml().load(text)
        check_nesting(document)
    except UnicodeDecodeError:
        raise InputError(f"{source}: cannot be read: it is not UTF-8 text; save it as UTF-8") from None
    except MarkedYAMLError as error:
        number = error.problem_mark.line + 1
        raise InputError(f"{source}, line {number}: {error.problem}{_likely_cause(text, number)}") from None
    except json.JSONDecodeError as error:
        cause = _likely_cause(text, error.lineno) or "; JSON allows no comments, and no comma after a last item"
        raise InputError(f"{source}: cannot be read: {error}{cause}") from None
    except RecursionError:
        raise InputError(f"{source}: cannot be read: {TOO_DEEP}") from None
    except UNREADABLE as error:
        raise InputError(f"{source}: cannot be read: {error}") from None
    if not isinstance(document, dict):
        raise InputError(f"{source}: a spec is a mapping of keys such as `task` and `rounds`")
    return document


def _likely_cause(text: str, number: int) -> str:
    """A parser often stumbles one line after it."""
    lines = list(enumerate(text.split("\n"), 1))[max(0, number - 2) : number]
    causes = (f"; line {at} has {cause}" for at, line in lines for mark, cause in PASTED.items() if mark in line)
    return next(causes, "")


def as_yaml(document: Document) -> str:
    yaml, text = _yaml(), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.width = 120
    yaml.dump(document, text)
    return text.getvalue()


def parse_setting(setting: str) -> tuple[str, Any]:
    key, equals, value = setting.partition("=")
    try:
        if equals and key.strip():
            return key.strip(), _yaml().load(value)
    except UNREADABLE:
        pass
    raise InputError(f"--set {setting}: expected key=value with the value in YAML, such as optimizer.lr=0.05")


def overridden(document: Document, overrides: Iterable[tuple[str, Any]]) -> Document:
    """A copy with each dotted key set, or removed by `None`. A new `kind` drops the keys that only the old has."""
    document = copy.deepcopy(document)
    for dotted, value in overrides:
        *parents, key = dotted.split(".")
        node = document
        for parent in parents:
            child = node.get(parent)
            node[parent] = child = {"kind": child} if isinstance(child, str) else {} if child is None else child
            if not isinstance(child, dict):
                raise InputError(f"{dotted}: `{parent}` has no keys; set it whole")
            node = child
        if key == "kind":
            for stale in _keys_lost(str(node.get("kind")), str(value)):
                node.pop(stale, None)
        if value is None and key in node:
            del node[key]
        else:
            node[key] = copy.deepcopy(value)
    return document


def _keys_lost(old: str, new: str) -> set[str]:
    for slot in Kind.__subclasses__():
        if old in slot.kinds and new in slot.kinds:
            return set(slot.kinds[old].model_fields) - set(slot.kinds[new].model_fields)
    return set()


def _from_json(text: str) -> Any:
    return json.loads(text, object_pairs_hook=_without_repeats, parse_int=lambda digits: int(checked_integer(digits)))


def _without_repeats(pairs: list[tuple[str, Any]]) -> Document:
    mapping: Document = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f'found duplicate key "{key}"')
        mapping[key] = value
    return mapping


def _yaml() -> YAML:
    yaml = YAML(typ="safe", pure=True)
    yaml.Composer = CountingComposer
    return yaml
