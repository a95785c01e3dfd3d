"""One site's own data, as its worker reads it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from peermix.errors import InputError
from peermix.sites.survey import FEWEST_ALIKE, FEWEST_ROWS, Agreement, Survey
from peermix.tasks.data.base import Samples


class Tellable(InputError):
    """Quotes nothing of a site's data, so it may leave the site. Its `__cause__` may not, nor may any other error."""


@contextmanager
def public() -> Iterator[None]:
    """Around the reading of a file that all sites have."""
    try:
        yield
    except InputError as error:
        raise Tellable(str(error)) from None


class Records(ABC):
    survey: Survey
    identifying: list[str]  # columns whose categories, which are in the survey, may name people

    @abstractmethod
    def samples(self, agreement: Agreement) -> tuple[Samples, Samples]:
        """For training, and for testing: those that it holds out, or else the common test set."""


def require_enough(train: int, held_out: int | None) -> None:
    """A model or a score from a few samples would be about those few."""
    if train < FEWEST_ROWS:
        raise Tellable(f"it has fewer than {FEWEST_ROWS} samples to train on")
    if held_out is not None and held_out < FEWEST_ALIKE:
        raise Tellable(f"it holds out fewer than {FEWEST_ALIKE} samples; hold out more, or give `task.test_data`")


def unlisted_class() -> Tellable:
    return Tellable(
        f"it has a class that no site has {FEWEST_ALIKE} samples of, or that `classes` leaves out; "
        "list all under `classes`"
    )
