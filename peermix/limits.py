"""The bounds on a model and on memory, which are checked before anything large is allocated."""

import gc
import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from functools import cache
from pathlib import Path

from peermix.errors import InputError

MOST_PARAMETERS = 10**9
# The fewest copies that training gets by with, so that nothing is refused that would have fitted.
COPIES_FOR_AN_AGENT, COPIES_FOR_A_BLOCK = 2, 4
NEGLIGIBLE_BYTES, WORTH_COLLECTING = 2**24, 2**28
OWN_PAGES, OWN_GROUPS, GROUPS = Path("/proc/self/statm"), Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class NotEnoughMemory(InputError):
    """In this process. Another may have enough."""


def check_parameters(parameters: int) -> None:
    """For a validator, which has yet to learn the size of the inputs."""
    if parameters > MOST_PARAMETERS:
        raise ValueError(f"has at least {Decimal(parameters):.3g} parameters, and the limit is {MOST_PARAMETERS:,}")


def check_model(parameters: int, agents: int = 1, bytes_each: int = 4) -> None:
    """Refuse a model that is too large, or that this process could not train for so many agents."""
    try:
        check_parameters(parameters)
    except ValueError as error:
        raise InputError(f"task.model: {error}") from None
    if (size := parameters * bytes_each * (COPIES_FOR_AN_AGENT * agents + COPIES_FOR_A_BLOCK)) > WORTH_COLLECTING:
        gc.collect()  # the last run's tensors hang in cycles, and Python counts objects, not their bytes
    for_whom = f" for each of {agents:,} agents" if agents > 1 else ""
    require_memory(size, f"task: training {parameters:,} parameters{for_whom}")


def require_memory(size: float, purpose: str) -> None:
    """Past a container's cap, the kernel would end the process without a word."""
    if size > NEGLIGIBLE_BYTES and size > (left := (cap := memory_cap()) - _memory_in_use()):
        raise NotEnoughMemory(
            f"{purpose} needs at least {size / 1e9:,.2f} GB of memory, "
            f"and this process has {left / 1e9:,.2f} GB left of {cap / 1e9:,.2f} GB"
        )


@cache
def memory_cap() -> int:
    """In bytes: the machine's memory, or less where a container, a batch system or `ulimit` says so."""
    ulimits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    installed = os.sysconf("SC_PHYS_PAGES") * resource.getpagesize()
    return min([installed, *(each for each in ulimits if each != resource.RLIM_INFINITY), *_caps_of_groups()])


def _memory_in_use() -> int:
    """Without the pages of files, which the kernel can drop."""
    resident, of_files = map(int, OWN_PAGES.read_text().split()[1:3]) if OWN_PAGES.exists() else (0, 0)
    return (resident - of_files) * resource.getpagesize()


def _caps_of_groups() -> Iterator[int]:
    """Of this process's control group and those above it, in either version of Linux's layout."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        own, name = Path(path.lstrip("/")), "memory.limit_in_bytes" if controllers else "memory.max"
        for group in (own, *own.parents):
            with suppress(OSError, ValueError):  # a group without a cap has no such file, or says "max"
                yield int((GROUPS / controllers / group / name).read_text())
