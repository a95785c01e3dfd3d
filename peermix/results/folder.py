"""A run's result folder."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors.torch import save

from peermix.arrays import Tensors
from peermix.errors import InputError, PeermixError

FORMAT = 1
SPEC, METRICS, EVENTS, SUMMARY = "spec.yaml", "metrics.jsonl", "events.jsonl", "summary.json"
AGENTS, MODEL, REPORT = "agents.safetensors", "model.safetensors", "report.html"
FILES = (SPEC, METRICS, EVENTS, SUMMARY, AGENTS, MODEL, REPORT)


class WriteError(PeermixError):
    pass


@contextmanager
def _explaining(kind: type[PeermixError], path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise kind(f"cannot write {path}: {error.strerror}") from None


class ResultFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def check_free(self) -> None:
        """Refuse, before any work is done, a folder that holds results or cannot be written. Creates nothing."""
        with _explaining(InputError, self.path):
            existing = next(each for each in (self.path, *self.path.absolute().parents) if each.exists())
        if not existing.is_dir():
            raise InputError(f"{existing} is a file, so {self.path} cannot be a result folder")
        if not os.access(existing, os.W_OK):
            raise InputError(f"{existing}: no permission to write results there")
        if self.files():
            raise InputError(f"{self.path} already holds results; choose another folder")

    def claim(self) -> None:
        self.check_free()
        with _explaining(InputError, self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / SPEC).touch(exist_ok=False)

    def files(self) -> list[str]:
        return [name for name in FILES if (self.path / name).exists()]

    @contextmanager
    def replacing(self, name: str) -> Iterator[Path]:
        """A path to write to. Readers see the old file or the whole new one."""
        partial = self.path / f".{name}.partial"
        try:
            with _explaining(WriteError, self.path / name):
                yield partial
                partial.replace(self.path / name)
        finally:
            partial.unlink(missing_ok=True)

    def write_text(self, name: str, text: str) -> None:
        with self.replacing(name) as path:
            path.write_text(text, encoding="utf-8")

    def write_json(self, name: str, document: Mapping[str, Any]) -> None:
        self.write_text(name, json.dumps(document, indent=2, allow_nan=False) + "\n")

    def write_tensors(self, name: str, tensors: Tensors) -> None:
        with self.replacing(name) as path:
            path.write_bytes(save({key: tensor.contiguous() for key, tensor in tensors.items()}))

    def append(self, name: str, row: Mapping[str, Any]) -> None:
        with _explaining(WriteError, self.path / name), (self.path / name).open("a", encoding="utf-8") as file:
            file.write(json.dumps(row, allow_nan=False) + "\n")

    def lines(self, name: str, offset: int = 0) -> list[bytes]:
        """The complete lines from a byte offset on, while the file may still be growing."""
        try:
            with (self.path / name).open("rb") as file:
                file.seek(offset)
                return [line for line in file if line.endswith(b"\n")]
        except FileNotFoundError:
            return []

    def rows(self, name: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.lines(name)]
