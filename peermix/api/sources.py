"""A spec as a Python caller gives it."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from peermix.documents import Document, is_study, overridden, read_document
from peermix.errors import InputError
from peermix.kinds import Kind
from peermix.spec import Spec

IN_PYTHON = "given-in-python"  # the `kind` of a caller's own objects, which no saved spec can bring back

SpecSource = Mapping[str, Any] | str | os.PathLike[str] | Spec


def read_source(source: SpecSource, overrides: Mapping[str, Any] | None) -> tuple[Document, Path | None]:
    """A copy with the dotted keys set, and the folder of the file that it came from, if any."""
    folder = None
    if isinstance(source, Spec):
        document = source.as_document()
    elif isinstance(source, Mapping):
        document = dict(source)
    elif isinstance(source, str | os.PathLike):
        document, folder = read_document(os.fspath(source))
        document.setdefault("name", Path(source).stem)
    else:
        raise InputError(f"a spec is a dict, a file, a built-in name or a `Spec`, not a {type(source).__name__}")
    if is_study(document):
        raise InputError("this is a sweep, not one run's spec: start it with `peermix sweep`")
    return overridden(document, (overrides or {}).items()), folder


def with_task_keys(document: Document, **keys: object) -> Document:
    """Unlike `overridden`, this copies no value. The task is `classification` unless the spec names another."""
    task = document.get("task") or {}
    task = dict(task) if isinstance(task, Mapping | Kind) else {"kind": task}
    merged = {"kind": "classification"} | task | keys
    return document | {"task": {key: value for key, value in merged.items() if value is not None}}
