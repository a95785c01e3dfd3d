"""The coordinator's database: runs' specs and summaries, and workers' keys. Metrics live in the result folders."""

import json
import sqlite3
import threading
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

from peermix.errors import InputError

FORMAT = 1
SCHEMA = f"""
BEGIN;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, spec TEXT NOT NULL, summary TEXT NOT NULL, roster TEXT
);
CREATE TABLE workers (
    key TEXT PRIMARY KEY, name TEXT NOT NULL, lasting INTEGER NOT NULL, expires REAL NOT NULL, revoked INTEGER NOT NULL
);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


@dataclass(frozen=True)
class Enrolment:
    key: str
    name: str
    lasting: bool  # the name stays this key's while its worker is away
    expires: float  # its newest certificate, in Unix time
    revoked: bool = False


class Store:
    def __init__(self, path: Path) -> None:
        self._lock = threading.Lock()
        try:
            self._database = sqlite3.connect(path, check_same_thread=False, isolation_level=None)
            self._query("PRAGMA journal_mode = WAL")
            ((version,),) = self._query("PRAGMA user_version")
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: {error}") from None
        if version == 0:
            self._database.executescript(SCHEMA)
        elif version > FORMAT:
            raise InputError(f"{path} has format {version}, from a newer peermix; this one reads up to {FORMAT}")

    def add(self, id: str, spec: dict[str, Any], summary: dict[str, Any]) -> None:
        self._query("INSERT INTO runs (id, spec, summary) VALUES (?, ?, ?)", id, json.dumps(spec), json.dumps(summary))

    def save(self, id: str, summary: dict[str, Any], roster: str | None = None) -> None:
        """Only a run that is under way has a roster."""
        self._query("UPDATE runs SET summary = ?, roster = ? WHERE id = ?", json.dumps(summary), roster, id)

    def roster(self, id: str) -> str | None:
        ((roster,),) = self._query("SELECT roster FROM runs WHERE id = ?", id)
        return str(roster) if roster else None

    def spec(self, id: str) -> Any:
        ((spec,),) = self._query("SELECT spec FROM runs WHERE id = ?", id)
        return json.loads(spec)

    def summary(self, id: str) -> dict[str, Any] | None:
        found = self._query("SELECT summary FROM runs WHERE id = ?", id)
        return json.loads(found[0][0]) if found else None

    def summaries(self) -> list[dict[str, Any]]:
        """Oldest first."""
        return [json.loads(summary) for (summary,) in self._query("SELECT summary FROM runs ORDER BY number")]

    def enrol(self, enrolment: Enrolment) -> None:
        self._query("INSERT OR REPLACE INTO workers VALUES (?, ?, ?, ?, ?)", *astuple(enrolment))

    def forget(self, enrolment: Enrolment) -> None:
        self._query("DELETE FROM workers WHERE key = ?", enrolment.key)

    def enrolments(self) -> list[Enrolment]:
        rows = self._query("SELECT * FROM workers")
        return [Enrolment(key, name, bool(lasting), end, bool(revoked)) for key, name, lasting, end, revoked in rows]

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _query(self, statement: str, *values: str | float | None) -> list[Any]:
        with self._lock:
            return self._database.execute(statement, values).fetchall()
