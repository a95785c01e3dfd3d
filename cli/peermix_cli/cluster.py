"""A coordinator in this process and workers in their own, talking over Unix sockets in a private folder."""

import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from peermix.errors import PeermixError
from peermix.results.folder import CHECKPOINTS
from peermix.results.recorder import Recorder, Summary
from peermix.spec import Spec
from peermix_cli.commands import plugin_options
from peermix_coordinator import tokens
from peermix_coordinator.coordinator import Coordinator
lazy from peermix_dashboard.access import Access
lazy from peermix_dashboard.server import Dashboard, bind

JOIN_SECONDS = 300
MOST_STARTS, STARTS_SECONDS = 5, 600  # a worker that dies more often ends the run
LONGEST_SOCKET_FOLDER = 60  # characters; a socket's whole path must fit in about 100


class LocalRun:
    """Submits itself once all its workers have joined, and restarts those that die."""

    def __init__(self, spec: Spec, recorder: Recorder, coordinator: Coordinator, workers: list[WorkerProcess]):
        self._spec, self._recorder, self._coordinator, self._workers = spec, recorder, coordinator, workers
        self._deadline = time.monotonic() + JOIN_SECONDS
        self._id: str | None = None
        self._called_off = False

    def summary(self) -> Summary:
        if self._called_off:
            return {"status": "stopped"}
        if self._id is None:
            if len(self._coordinator.membership.alive()) < len(self._workers):
                self._check_workers()
                return {"status": "queued"}
            self._id = self._coordinator.submit(self._spec, self._recorder)
        for worker in self._workers:
            worker.revive()
        return self._coordinator.summary(self._id)

    def stop(self) -> None:
        if self._id is None:
            self._called_off = True
        else:
            self._coordinator.stop(self._id)

    def abort(self) -> None:
        if self._id is not None:
            self._coordinator.abort(self._id)

    def _check_workers(self) -> None:
        for worker in self._workers:
            worker.check()
        if time.monotonic() > self._deadline:
            raise PeermixError(f"the workers did not start within {JOIN_SECONDS} s")


class WorkerProcess:
    def __init__(self, name: str, private: Path, checkpoints: Path) -> None:
        self._name, self._log = name, private / f"{name}.log"
        self._options = {
            "--coordinator": f"unix:{private}/coordinator",
            "--listen": f"unix:{private}/{name}",
            "--name": name,
            "--data-root": private.anchor,  # the spec is the user's own
            "--checkpoints": str(checkpoints.absolute()),
        }
        self._cores: list[int] = []
        self._starts = deque[float](maxlen=MOST_STARTS)
        self._start()

    def pin(self, cores: list[int]) -> None:
        self._cores = cores
        if cores:
            with suppress(OSError):
                os.sched_setaffinity(self._process.pid, cores)

    def revive(self) -> None:
        if self._process.poll() is None:
            return
        if len(self._starts) == MOST_STARTS and time.monotonic() - self._starts[0] < STARTS_SECONDS:
            self.check()
        self.close()
        self._start()

    def _start(self) -> None:
        command = [sys.executable, "-P", "-m", "peermix_cli", "worker", "--with-parent"]
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [*command, *map("=".join, self._options.items()), *plugin_options()],
                stdin=subprocess.PIPE,
                stderr=None if os.environ.get("PEERMIX_VERBOSE") else log,
                start_new_session=True,  # Ctrl-C reaches the launcher alone, which stops the run in order
            )
        self._starts.append(time.monotonic())
        self.pin(self._cores)

    def check(self) -> None:
        if self._process.poll() is not None:
            last_words = self._log.read_text(errors="replace").strip().rpartition("\n")[2]
            raise PeermixError(f"worker {self._name} exited with status {self._process.returncode}: {last_words}")

    def close(self) -> None:
        self._process.kill()
        self._process.communicate(timeout=30)


def _share_cores(workers: list[WorkerProcess], threads: int) -> None:
    """Where workers fill the cores exactly, each keeps its own, and its messages stay in that core's cache."""
    cores = sorted(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else []
    if len(cores) == len(workers) * threads:
        for number, worker in enumerate(workers):
            worker.pin(cores[number * threads : (number + 1) * threads])


@contextmanager
def local_cluster(spec: Spec, recorder: Recorder, workers: int, port: int) -> Iterator[tuple[LocalRun, str]]:
    """The run, and the dashboard's sign-in link."""
    with ExitStack() as stack:
        parent = None if len(tempfile.gettempdir()) <= LONGEST_SOCKET_FOLDER else "/tmp"
        private = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="peermix-", dir=parent)))
        started = (WorkerProcess(f"w{n}", private, recorder.folder.path / CHECKPOINTS) for n in range(workers))
        processes = [stack.enter_context(closing(each)) for each in started]
        _share_cores(processes, spec.threads)
        # Closed before the workers, so that it does not take their end for a fault.
        coordinator = stack.enter_context(closing(Coordinator(private, f"unix:{private}/coordinator")))

        # Imported while the workers start.

        access = Access(tokens.from_environment(tokens.API) or tokens.new_secret())
        dashboard = stack.enter_context(closing(Dashboard(coordinator, access, bind("127.0.0.1", port))))
        run = LocalRun(spec, recorder, coordinator, processes)
        stack.callback(run.abort)
        yield run, f"{dashboard.url}/#code={access.code}"
