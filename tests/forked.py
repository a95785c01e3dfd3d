"""The `peermix` command in a process of its own, forked from one that has spent its seconds importing torch."""

import multiprocessing
import os
import signal
import sys

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["tests.forked", "peermix.simulation", "fastapi", "pandas", "matplotlib.figure"])


class Forked:
    """Like a `subprocess.Popen`."""

    def __init__(self, command, stderr, env):
        self._process = FORKS.Process(target=_run, args=(command, stderr.name, env))
        self._process.start()
        self.pid = self._process.pid

    def poll(self):
        return self._process.exitcode

    def wait(self, timeout):
        self._process.join(timeout)
        assert self.poll() is not None, f"still running after {timeout} s"
        return self.poll()

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(command, log, environment):
    from peermix_cli.main import main

    os.dup2(os.open(log, os.O_WRONLY | os.O_APPEND), 2)
    os.environ.clear()
    os.environ.update(environment)
    sys.argv = command
    main()
