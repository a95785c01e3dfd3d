"""A run on someone else's coordinator, in the form that the progress bar follows."""

from peermix.results.recorder import Summary
from peermix_client import Run


class RemoteRun:
    def __init__(self, run: Run) -> None:
        self._run = run

    def summary(self) -> Summary:
        return self._run.poll()

    def stop(self) -> None:
        self._run.stop()

    def abort(self) -> None:
        self._run.stop(now=True)
