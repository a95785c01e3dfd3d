"""The two secrets: one guards the REST API, and the other admits workers."""

import hashlib
import os
import secrets
from collections.abc import Callable
from pathlib import Path

from peermix.errors import InputError
from peermix.logs import conceal
from peermix_proto.private_files import write_private

API, JOIN = "PEERMIX_TOKEN", "PEERMIX_JOIN_TOKEN"
FILES = {API: "api-token", JOIN: "join-token"}
RETIRED = "retired-tokens"  # a digest of each, so that one from the environment stays retired after a restart


def new_secret() -> str:
    return secrets.token_hex(24)


def from_environment(variable: str) -> str | None:
    return conceal(os.environ.get(variable, "").strip()) or None


def from_file(path: Path) -> str:
    return conceal(path.read_text(encoding="utf-8-sig", errors="surrogateescape").strip())


def read(variable: str, state: Path) -> str:
    try:
        return _current(variable, state) or from_file(state / FILES[variable])
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; give the coordinator's --state folder") from None


def ensure(variable: str, state: Path, make: Callable[[], str] = new_secret) -> str:
    """The token from the environment, or else the one kept in the state folder, made on first use."""
    if not _current(variable, state):
        write(state / FILES[variable], make())
    return read(variable, state)


def retire(token: str, state: Path) -> None:
    write(state / RETIRED, "\n".join([*_retired(state), _digest(token)]))


def write(path: Path, token: str) -> None:
    write_private(path, f"{token}\n".encode(errors="surrogateescape"))


def _current(variable: str, state: Path) -> str | None:
    path, retired = state / FILES[variable], _retired(state) if variable == JOIN else []
    if (token := from_environment(variable)) and _digest(token) not in retired:
        return token
    return token if path.exists() and (token := from_file(path)) and _digest(token) not in retired else None


def _retired(state: Path) -> list[str]:
    return (state / RETIRED).read_text().split() if (state / RETIRED).exists() else []


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="surrogateescape")).hexdigest()
