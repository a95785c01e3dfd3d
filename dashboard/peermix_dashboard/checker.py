"""Checks specs in a child process, so that no spec can stall the coordinator or take its memory."""

import json
import os
import subprocess
import sys
import threading
import time
from multiprocessing import Pipe
from typing import Any

from peermix.errors import InputError
from peermix.plugin_files import loaded_files
from peermix.spec import Spec
from peermix_coordinator.changes import NotNow
from peermix_dashboard import examiner
from peermix_dashboard.examiner import IDLE_SECONDS, MOST_SECONDS, Message

START_SECONDS = 60
MOST_WAITING = 4


class Child:
    """It ends by itself when it has been idle for long, or when this process has gone."""

    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", examiner.__name__, str(theirs.fileno()), *loaded_files()],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is for the coordinator
            )
        self._heard = time.monotonic()

    @property
    def is_waiting(self) -> bool:
        return self._process.poll() is None and time.monotonic() - self._heard < 0.9 * IDLE_SECONDS

    def send(self, spec: Spec) -> None:
        self._connection.send_bytes(json.dumps(spec.as_document()).encode())

    def receive(self, deadline: float) -> Message:
        """An empty message says that it is ready for a spec."""
        if not self._connection.poll(max(deadline - time.monotonic(), 0)):
            raise TimeoutError
        self._heard = time.monotonic()
        return dict(json.loads(self._connection.recv_bytes()))

    def end(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.wait(10)


class Checker:
    """One check at a time. The child is kept between checks, since starting it takes seconds."""

    def __init__(self, seconds: float = MOST_SECONDS) -> None:
        self._seconds = seconds
        self._places, self._turn = threading.BoundedSemaphore(MOST_WAITING), threading.Lock()
        self._child: Child | None = None

    def check(self, spec: Spec) -> dict[str, Any]:
        """The `findings`, and why any are `omitted`. Raises an `InputError` for a spec that could not run."""
        if not self._places.acquire(blocking=False):
            raise NotNow(f"{MOST_WAITING} checks are under way already")
        try:
            if not self._turn.acquire(timeout=self._seconds):
                raise NotNow("another check is still under way")
            try:
                messages = self._ask(spec)
            finally:
                self._turn.release()
        finally:
            self._places.release()
        if error := messages[-1].get("error"):
            raise InputError(error)
        return {"findings": [each for each in messages if "name" in each], "omitted": messages[-1].get("omitted")}

    def close(self) -> None:
        if child := self._child:
            self._child = None
            child.end()

    def _ask(self, spec: Spec) -> list[Message]:
        messages = []
        try:
            child = self._ready_child()
            child.send(spec)
            deadline = time.monotonic() + self._seconds
            while message := child.receive(deadline):
                messages.append(message)
            return messages
        except TimeoutError:
            reason = f"the rest takes more than {self._seconds:g} s"
        except EOFError, OSError:
            reason = "the process that checks specs ended early, perhaps for lack of memory"
        self.close()
        return [*messages, {"omitted": reason}]

    def _ready_child(self) -> Child:
        if self._child is None or not self._child.is_waiting:
            self.close()
            self._child = Child()
            self._child.receive(time.monotonic() + START_SECONDS)
        return self._child
