"""Reads data sets, and lets a process that runs many trials keep them."""

from collections import deque
from collections.abc import Callable
from typing import cast

from peermix.tasks.data.base import Data, Samples, Split

SPLITS_KEPT = 3


_kept = deque[tuple[object, object]](maxlen=0)


def keep_loaded() -> None:
    """Only for a short-lived process: it will not notice a file that changes."""
    global _kept
    _kept = deque(maxlen=SPLITS_KEPT)


def kept[Loaded](key: object, load: Callable[[], Loaded]) -> Loaded:
    for known, loaded in _kept:
        if known == key:
            return cast(Loaded, loaded)
    _kept.append((key, fresh := load()))
    return fresh


def load_samples(data: Data, split: Split) -> Samples:
    return kept((data, split), lambda: data.load(split))
