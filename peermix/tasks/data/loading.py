"""Reads data sets, and lets a process that runs many trials keep them."""

from collections import deque

from peermix.tasks.data.base import Data, Samples, Split

_kept = deque[tuple[Data, Split, Samples]](maxlen=0)


def keep_loaded(splits: int = 3) -> None:
    """Only for a short-lived process: it will not notice a file that changes."""
    global _kept
    _kept = deque(maxlen=splits)


def load_samples(data: Data, split: Split) -> Samples:
    for *key, samples in _kept:
        if key == [data, split]:
            return samples
    _kept.append((data, split, samples := data.load(split)))
    return samples
