"""The failures that peermix explains in one message, with no traceback."""

from typing import Any

lazy from peermix.api.result import Result


class PeermixError(Exception):
    """Something went wrong, and the message says what."""


class InputError(PeermixError):
    """A spec, file or option is at fault. The message names the key or the file."""


class RunError(PeermixError):
    """A run diverged or failed. `summary` says how far it came; after `simulate`, `result` has its metrics too."""

    def __init__(self, summary: dict[str, Any], result: Result | None = None) -> None:
        super().__init__(summary, result)
        self.summary, self.result = summary, result

    def __str__(self) -> str:
        return f"the run {self.summary['status']}: {self.summary['error']}"


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, PeermixError) else f"{type(error).__name__}: {error}"
