"""Fetches a data set's published files into the user's cache, once."""

import hashlib
import os
import tempfile
import threading
import time
from collections.abc import Iterable
from concurrent.futures import Future, wait
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import platformdirs
from filelock import FileLock
lazy from torchvision.datasets.utils import download_url

from peermix.errors import InputError

STALL_SECONDS = 30.0
LIMIT_SECONDS = 3600.0


@dataclass(frozen=True)
class Published:
    name: str
    url: str
    checksum: str  # algorithm:digest


def cached_download(data_set: str, files: Iterable[Published]) -> Path:
    """The folder that holds `files`. A file gets its name there only when it is whole and verified."""
    folder = Path(os.environ.get("PEERMIX_CACHE") or platformdirs.user_cache_dir("peermix")).expanduser() / data_set
    for file in files:
        target = folder / file.name
        try:
            if target.exists():  # before the lock, so that a read-only cache works
                continue
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / f"{file.name}.lock", timeout=LIMIT_SECONDS):
                if not target.exists():
                    _download(file, target)
        except (OSError, HTTPException, RuntimeError, ValueError) as error:
            raise InputError(
                f"cannot download {file.url} to {folder} ({error}); "
                f"fetch the {data_set} files yourself, and give their folder as the data's `path`"
            ) from None
    return folder


def _download(file: Published, target: Path) -> None:
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-", ignore_cleanup_errors=True) as scratch:
        partial = Path(scratch, file.name)
        _wait_while_growing(_start_transfer(file.url, partial), partial)
        algorithm, expected = file.checksum.split(":")
        if hashlib.new(algorithm, partial.read_bytes(), usedforsecurity=False).hexdigest() != expected:
            raise ValueError("what arrived does not have the published checksum")
        partial.replace(target)


def _start_transfer(url: str, partial: Path) -> Future[None]:
    """torchvision sets no timeout, so it runs in a thread that can be abandoned."""
    transfer: Future[None] = Future()

    def run() -> None:
        try:
            transfer.set_result(download_url(url, partial.parent, partial.name))
        except Exception as error:
            transfer.set_exception(error)

    threading.Thread(target=run, name="download", daemon=True).start()
    return transfer


def _wait_while_growing(transfer: Future[None], partial: Path) -> None:
    deadline = time.monotonic() + LIMIT_SECONDS
    arrived = 0
    while not wait([transfer], timeout=STALL_SECONDS).done:
        before, arrived = arrived, partial.stat().st_size if partial.exists() else 0
        if arrived == before:
            raise TimeoutError(f"nothing arrived for {STALL_SECONDS:g} seconds")
        if time.monotonic() > deadline:
            raise TimeoutError(f"it took more than {LIMIT_SECONDS:g} seconds")
    transfer.result()
