"""Says where in a study some bad input lies."""

from collections.abc import Iterator
from contextlib import contextmanager

from peermix.errors import InputError


@contextmanager
def blaming(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}" if place else str(error)) from None
