"""What a data set provides."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Literal

from torch import Tensor

from peermix.kinds import Kind
lazy from peermix.tasks.data.tables.encoding import Encoding

Split = Literal["train", "test"]


@dataclass(frozen=True)
class Samples:
    """Labelled images, kept as bytes until a batch needs them; or labelled vectors of features."""

    inputs: Tensor  # uint8 [samples, channels, height, width], or float32 [samples, features]
    labels: Tensor  # int64, indices into `classes`; or, without classes, float32 targets for regression
    classes: tuple[str, ...]
    peak: int = 255  # the input value that stands for 1; give 1 for features
    ready: bool = False  # whether models take the inputs as they are, unscaled, of whatever shape and type
    encoding: Encoding | None = None  # how a table became these numbers


class Data(Kind):
    @abstractmethod
    def load(self, split: Split) -> Samples:
        """Read one split, or raise an `InputError` that names the file at fault."""
