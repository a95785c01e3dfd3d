"""A run's result folder."""

import errno
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from safetensors import SafetensorError
lazy from safetensors.torch import save_file

from peermix.errors import InputError, PeermixError
lazy from peermix.arrays import Tensors

FORMAT = 1
SPEC, METRICS, EVENTS, SUMMARY = "spec.yaml", "metrics.jsonl", "events.jsonl", "summary.json"
AGENTS, MODEL, REPORT = "agents.safetensors", "model.safetensors", "report.html"
AGENT_METRICS = "agents.jsonl"
FILES = (SPEC, METRICS, EVENTS, AGENT_METRICS, SUMMARY, AGENTS, MODEL, REPORT)
CHECKPOINT, CHECKPOINTS, ACCUSERS, LOCK = "checkpoint.json", "checkpoints", ".accusers.json", ".lock"


class WriteError(PeermixError):
    pass


@contextmanager
def _explaining(kind: type[PeermixError], path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise kind(f"cannot write {path}: {error.strerror}") from None


def _flush(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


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
        if self.files() or any(os.path.lexists(self.path / name) for name in (CHECKPOINT, CHECKPOINTS)):
            raise InputError(f"{self.path} already holds results; choose another folder")

    def claim(self) -> None:
        self.check_free()
        with _explaining(InputError, self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            (self.path / SPEC).touch(exist_ok=False)

    def make_private(self) -> None:
        with _explaining(WriteError, self.path):
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock however this process ends."""
        lock = FileLock(self.path / LOCK, thread_local=False)
        with _explaining(InputError, self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except Timeout:
                raise InputError(f"another process is working on {self.path}") from None
        try:
            yield
        finally:
            lock.release()

    def remove(self, *names: str) -> None:
        for name in names:
            shutil.rmtree(self.path / name, ignore_errors=True)
            (self.path / name).unlink(missing_ok=True)

    def files(self) -> list[str]:
        return [name for name in FILES if (self.path / name).exists()]

    @contextmanager
    def replacing(self, name: str, durable: bool = False) -> Iterator[Path]:
        """A path to write to. Readers see the old file or the whole new one; if `durable`, after a power cut too."""
        partial = self.path / f".{name}.partial"
        try:
            with _explaining(WriteError, self.path / name):
                yield partial
                if durable:
                    _flush(partial)
                partial.replace(self.path / name)
                if durable:
                    _flush(self.path)
        finally:
            partial.unlink(missing_ok=True)

    def write_text(self, name: str, text: str, durable: bool = False) -> None:
        with self.replacing(name, durable) as path:
            path.write_text(text, encoding="utf-8")

    def write_json(self, name: str, document: Mapping[str, Any], durable: bool = False) -> None:
        self.write_text(name, json.dumps(document, indent=2, allow_nan=False) + "\n", durable)

    def read_json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"cannot read {self.path / name}: {getattr(error, 'strerror', error)}") from None

    def write_rows(self, name: str, rows: Iterable[Mapping[str, Any]]) -> None:
        self.write_text(name, "".join(json.dumps(row, allow_nan=False) + "\n" for row in rows))

    def write_tensors(
        self, name: str, tensors: Tensors, metadata: dict[str, str] | None = None, durable: bool = False
    ) -> None:
        with self.replacing(name, durable) as path:
            path.touch()
            mode = path.stat().st_mode  # safetensors would leave the file to its owner alone
            try:  # straight from the tensors: as bytes, they would be in memory three times
                save_file({key: tensor.contiguous() for key, tensor in tensors.items()}, path, metadata)
            except SafetensorError as error:
                raise WriteError(f"cannot write {self.path / name}: {error}") from None
            path.chmod(mode)

    def append(self, name: str, row: Mapping[str, Any]) -> None:
        self.append_line(name, json.dumps(row, allow_nan=False).encode() + b"\n")

    def append_line(self, name: str, line: bytes) -> None:
        with _explaining(WriteError, self.path / name), (self.path / name).open("ab", buffering=0) as file:
            if (written := file.write(line)) < len(line):  # half a line would spoil the next one too
                file.truncate(file.tell() - written)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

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
