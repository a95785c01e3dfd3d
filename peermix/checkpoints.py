"""A block's checkpoints: a safetensors file each, written whole or not at all, and off the round's path."""

import hashlib
import json
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from safetensors import SafetensorError, safe_open

from peermix.arrays import Tensors
from peermix.engine.engine import Engine
from peermix.errors import InputError
from peermix.results.folder import ResultFolder
from peermix.state import freeze

FORMAT = 1
MOST_UNSETTLED = 4  # further ones are passed over, so that a long wait for the coordinator fills no disk
WRITE_SECONDS = 3600


class Checkpoints:
    """`announce` is told each checkpoint's round, and whether it was written. Only `settle` deletes any."""

    def __init__(self, folder: Path, engine: Engine, announce: Callable[[int, bool], None]) -> None:
        self._folder, self._engine, self._announce = ResultFolder(folder), engine, announce
        self._fingerprint = _fingerprint(engine)
        self._writer = ThreadPoolExecutor(1, "checkpoint")
        self._writing: Future[None] | None = None
        self._held: set[int] = set()  # not the folder's listing, which a block's successor may share
        self._holding = threading.Lock()

    def restore(self, round: int) -> None:
        path = self._folder.path / self._name(round)
        try:
            with safe_open(path, "pt") as file:
                found = file.metadata() or {}
                if found.get("format") != str(FORMAT):
                    raise InputError(f"{path} has format {found.get('format')}, but this peermix reads format {FORMAT}")
                if found.get("fingerprint") != self._fingerprint:
                    raise InputError(f"{path} belongs to another spec, or to other data")
                self._engine.restore({name: file.get_tensor(name).clone() for name in list(file.keys())}, round)
        except (OSError, SafetensorError) as error:
            raise InputError(f"cannot read the checkpoint {path}: {error}") from None
        self._held.add(round)

    def after_round(self, stopping: bool) -> None:
        engine = self._engine
        round, every = engine.agents.round, engine.spec.checkpoint_every
        due = every and (stopping or round % every == 0)
        if due or (self._writing and self._writing.done()):
            self.wait()
        if not due:
            return
        # A block that is cut off has gone its own way, which is nothing to come back to.
        if engine.courier.is_whole and (stopping or len(self._held) <= MOST_UNSETTLED):
            self._writing = self._writer.submit(self._write, round, freeze(engine))
        else:
            self._announce(round, False)

    def wait(self) -> None:
        """For the checkpoint that is being written. Raises its error, if it had one."""
        writing, self._writing = self._writing, None
        if writing:
            writing.result(WRITE_SECONDS)

    def settle(self, up_to: int, keep: int) -> None:
        with self._holding:
            stale = {round for round in self._held if round <= up_to and round != keep}
            self._held -= stale
        for round in stale:
            (self._folder.path / self._name(round)).unlink(missing_ok=True)

    def close(self) -> None:
        self._writer.shutdown()

    def _write(self, round: int, frozen: Tensors) -> None:
        metadata = {"format": str(FORMAT), "fingerprint": self._fingerprint}
        self._folder.make_private()
        self._folder.write_tensors(self._name(round), frozen, metadata, durable=True)
        with self._holding:
            self._held.add(round)
        self._announce(round, True)

    def _name(self, round: int) -> str:
        return f"round-{round}.block-{self._engine.block.rank}.safetensors"


def _fingerprint(engine: Engine) -> str:
    """Of all that the state depends on. Paths are left out, since the data's checksum stands for them."""
    spec = engine.spec.model_dump(exclude={"name", "amendments", "checkpoint_every", "slow"}, exclude_defaults=True)
    described = [spec, engine.facts.data_checksum ^ engine.facts.own_checksum, engine.block.placement.workers]
    return hashlib.sha256(json.dumps(described, default=lambda path: None, sort_keys=True).encode()).hexdigest()
