"""A run in somebody else's process borrows its settings, and gives them back."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from peermix.simulation import Simulation


@contextmanager
def borrowing_torch() -> Iterator[None]:
    """A run seeds the global generator and sets the thread count. It also needs gradients, and float32 layers."""
    threads, dtype, randomness = torch.get_num_threads(), torch.get_default_dtype(), torch.get_rng_state()
    try:
        torch.set_default_dtype(torch.float32)
        with torch.inference_mode(False), torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)
        torch.set_rng_state(randomness)


@contextmanager
def stopping_at_ctrl_c(simulation: Simulation) -> Iterator[None]:
    """The first asks for an orderly stop. A second, or one before there is anything to keep, interrupts as usual."""
    previous, asked = signal.getsignal(signal.SIGINT), False

    def interrupted(*_: object) -> None:
        nonlocal asked
        if asked or "round" not in simulation.summary():
            raise KeyboardInterrupt
        asked = True
        simulation.stop()

    if threading.current_thread() is not threading.main_thread() or not callable(previous):
        yield
        return
    signal.signal(signal.SIGINT, interrupted)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
