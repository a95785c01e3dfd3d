"""The two secrets: one guards the REST API, and the other admits workers."""

import os
import secrets
from pathlib import Path

from peermix.errors import InputError

API, JOIN = "PEERMIX_TOKEN", "PEERMIX_JOIN_TOKEN"
FILES = {API: "api-token", JOIN: "join-token"}


def new_secret() -> str:
    return secrets.token_hex(24)


def from_environment(variable: str) -> str | None:
    return os.environ.get(variable, "").strip() or None


def read(variable: str, state: Path) -> str:
    try:
        return from_environment(variable) or (state / FILES[variable]).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}; give the coordinator's --state folder") from None


def ensure(variable: str, state: Path) -> str:
    """The token from the environment, or else the one kept in the state folder, made on first use."""
    path = state / FILES[variable]
    if not from_environment(variable) and not (path.exists() and read(variable, state)):
        write(path, new_secret())
    return read(variable, state)


def write(path: Path, token: str) -> None:
    """For the owner's eyes only, and never seen half written."""
    partial = path.with_name(f".{path.name}.partial")
    partial.touch(mode=0o600)
    partial.write_text(token + "\n", encoding="utf-8")
    partial.replace(path)
