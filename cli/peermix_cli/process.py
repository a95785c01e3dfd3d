"""Settings that affect a whole process, which is why the library leaves them to the command."""

import ctypes
import gc
import logging
import os
import platform
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

lazy from joblib import cpu_count

from peermix import logs

PLUGINS_VARIABLE = "PEERMIX_PLUGINS"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3
STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]


def set_up(verbose: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(logs.Formatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    if verbose:
        os.environ["PEERMIX_VERBOSE"] = "1"  # for the local cluster's workers
        log_from(logging.DEBUG)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    tune_allocation()


def log_from(level: int) -> None:
    for package in ("peermix", "peermix_cli", "peermix_coordinator", "peermix_dashboard", "peermix_worker"):
        logger = logging.getLogger(package)
        logger.setLevel(min(level, logger.getEffectiveLevel()))


def tune_allocation() -> None:
    """Every round frees and allocates the same large buffers. By default glibc returns them to the kernel each time."""
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # the largest still come anew, but in 1/512 as many pages
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(M_MMAP_THRESHOLD, 32 * 2**20)
        libc.mallopt(M_TRIM_THRESHOLD, 256 * 2**20)


def import_library() -> None:
    """Its objects live for good, and searching them for garbage would add a second to each process."""
    gc.disable()
    import_module("peermix.simulation")
    gc.freeze()
    gc.enable()


def exit_with_parent() -> None:
    """The parent holds our standard input open, so this notices even its being killed outright."""

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()


class Interrupts:
    """Counts requests to stop, so that the main thread can act on them at a moment of its choosing."""

    count = 0


@contextmanager
def counting_interrupts() -> Iterator[Interrupts]:
    interrupts = Interrupts()

    def note(*_: object) -> None:
        interrupts.count += 1

    # A hang-up stays ignored under nohup.
    numbers = [n for n in STOP_SIGNALS if n == signal.SIGINT or signal.getsignal(n) is not signal.SIG_IGN]
    previous = {number: signal.signal(number, note) for number in numbers}
    try:
        yield interrupts
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def cores() -> int:
    return int(cpu_count())  # unlike os.cpu_count, it knows a container's quota
