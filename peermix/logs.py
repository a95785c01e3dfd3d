"""Log lines that name their run, worker and round. Nobody's text can forge one, and none holds a token."""

import logging
import re
from collections.abc import Callable, MutableMapping
from typing import Any

FIELDS = ("run", "worker", "round")
LONGEST_MESSAGE, LONGEST_FIELD = 2000, 100  # characters

_secrets: tuple[str, ...] = ()
_of_process: dict[str, object] = {}


def conceal(secret: str) -> str:
    """Keep it out of the logs from now on, even where someone pastes it into a name or an address. Returns it."""
    global _secrets
    if secret and secret not in _secrets:
        _secrets = tuple(sorted([*_secrets, secret], key=len, reverse=True))
    return secret


def name_worker(name: str) -> None:
    """Every line of this process is about that worker."""
    _of_process["worker"] = name


class RunLog(logging.LoggerAdapter[logging.Logger]):
    """Lines about one run, each with the round that it has reached."""

    def __init__(self, logger: logging.Logger, run: str, round: Callable[[], int]) -> None:
        super().__init__(logger)
        self._run, self._round = run, round

    def process(self, msg: Any, kwargs: MutableMapping[str, Any]) -> tuple[Any, MutableMapping[str, Any]]:
        return msg, {**kwargs, "extra": {"run": self._run, "round": self._round(), **kwargs.get("extra", {})}}


class Formatter(logging.Formatter):
    """A record is one line. Only a traceback takes more, and those are indented."""

    def format(self, record: logging.LogRecord) -> str:
        known = _of_process | vars(record)
        fields = " ".join(f"{name}={_word(known[name])}" for name in FIELDS if known.get(name) is not None)
        parts = self.formatTime(record), record.levelname, fields and f"[{fields}]", _line(record.getMessage())
        traceback = _concealed(self.formatException(record.exc_info)).split("\n") if record.exc_info else []
        return "\n    ".join([" ".join(filter(None, parts)), *map(_line, traceback)])


def _concealed(text: str) -> str:
    for secret in _secrets:
        text = text.replace(secret, "<token>")
    return text


def _line(text: str) -> str:
    text = _concealed(text)  # first, since half a token would no longer be recognized
    shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text[:LONGEST_MESSAGE])
    return shown + "…" * (len(text) > LONGEST_MESSAGE)


def _word(value: object) -> str:
    return re.sub(r"[^\w.:<>-]", "_", _concealed(str(value))[:LONGEST_FIELD])
