"""Runs a user's Python files, whose classes register themselves as kinds.

Only an option, a variable or a call names such a file. No spec, message or result folder can.
"""

import hashlib
import linecache
import os
import sys
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec
from pathlib import Path

from peermix.errors import InputError, describe
from peermix.kinds import Config, Kind, kinds_in

Registry = dict[type[Kind], dict[str, type[Kind]]]  # for each slot, by name


@dataclass(frozen=True)
class PluginFile:
    path: Path
    digest: str


_loaded: dict[str, PluginFile] = {}  # by the module's name


def load_plugin(file: str | os.PathLike[str]) -> list[str]:
    """Register a file's kinds, and return their names. Loading it again takes up its changes.

    If it is broken, an `InputError` names the line, and the kinds stay as they were.
    """
    import peermix.spec  # noqa: F401 (the built-in kinds take their names first)

    path = _resolved(file)
    source, name = _read(path, file), _module_name(path)
    before, earlier_module = _registry(), sys.modules.get(name)
    try:
        _restore({slot: _without(name, kinds) for slot, kinds in before.items()})
        others = _registry()
        _execute(source, path, name)
        added = [kind for slot, kinds in _registry().items() for kind in kinds if kind not in others.get(slot, ())]
        if not added:
            raise InputError('defines no kind; subclass a slot from peermix.plugin, and give it `kind: str = "name"`')
    except BaseException as error:
        _restore(before)
        sys.modules.pop(name, None)
        sys.modules.update({name: earlier_module} if earlier_module else {})
        if isinstance(error, KeyboardInterrupt):
            raise
        raise InputError(f"plugin {file}{_explain(error, path)}") from error
    _loaded[name] = PluginFile(path, hashlib.sha256(source.replace(b"\r\n", b"\n")).hexdigest()[:12])
    return added


def load_once(files: Iterable[Path]) -> None:
    for file in files:
        if _resolved(file) not in loaded_files():
            load_plugin(file)


def loaded_files() -> list[Path]:
    """What another process must load to know the same kinds."""
    return [plugin.path for plugin in _loaded.values()]


def file_of(kind: type[Kind]) -> PluginFile | None:
    return _loaded.get(kind.__module__)


def digests(spec: Config) -> dict[str, str]:
    """For each of a spec's kinds that came from a file, a digest of that file."""
    return {part.kind: file.digest for part in kinds_in(spec) if (file := file_of(type(part)))} if _loaded else {}


def _resolved(file: str | os.PathLike[str]) -> Path:
    return Path(os.path.expanduser(file)).resolve()  # noqa: PTH111 (Path's raises)


def _read(path: Path, given: object) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"plugin {given}: {error.strerror}") from None


def _module_name(path: Path) -> str:
    """The same in every process, since a sweep pickles kinds by it; and never that of an installed module."""
    return f"peermix_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"


def _execute(source: bytes, path: Path, name: str) -> None:
    """Not by `import`, which would write bytecode beside the file, and may miss an edit within the same second."""
    module = sys.modules[name] = module_from_spec(ModuleSpec(name, SourceFileLoader(name, str(path))))
    module.__file__ = str(path)
    linecache.checkcache(str(path))
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))


def _explain(error: BaseException, path: Path) -> str:
    if isinstance(error, SyntaxError) and error.filename == str(path):
        return f", line {error.lineno}: {error.msg}"
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    return (f", line {lines[-1]}" if lines else "") + ": " + describe(error).partition("\n")[0]


def _registry() -> Registry:
    return {slot: dict(slot.kinds) for slot in Kind.__subclasses__()}


def _without(module: str, kinds: dict[str, type[Kind]]) -> dict[str, type[Kind]]:
    return {name: kind for name, kind in kinds.items() if kind.__module__ != module}


def _restore(registry: Registry) -> None:
    for slot, kinds in registry.items():
        slot.kinds = kinds
