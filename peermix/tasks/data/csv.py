"""Your own table, from a CSV file."""

from typing import Annotated, Literal

from pydantic import Field, field_validator

from peermix.kinds import Natural, Positive, SpecPath
from peermix.tasks.data.base import Data, Samples, Split
lazy from peermix.tasks.data.tables.encoding import Encoding
lazy from peermix.tasks.data.tables.splits import load_inputs, load_splits

Text = Annotated[str, Field(coerce_numbers_to_str=True)]  # YAML reads a column called 2024 as a number


class Tabular(Data):
    """The keys that say how a table is read."""

    label: Text | None = None  # as `test_data` or `probe_data`, it follows `data`
    ignore: tuple[Text, ...] = ()
    categorical: tuple[Text, ...] = ()
    test_share: Annotated[Positive, Field(lt=1)] = 0.2
    seed: Annotated[Natural, Field(lt=2**63)] = 0  # not the run's, so that all seeds of a study meet one test set
    skip_unlabelled: bool = False
    missing: tuple[Text, ...] | None = None
    match_case: bool | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None

    @field_validator("ignore", "categorical", "missing", mode="before")
    @classmethod
    def _one_or_many(cls, given: object) -> object:
        return given if given is None or isinstance(given, list | tuple) else [given]

    @field_validator("encoding")
    @classmethod
    def _is_an_encoding(cls, name: str | None) -> str | None:
        try:
            "text".encode(name or "utf-8")
        except LookupError, ValueError:
            raise ValueError(f"`{name}` is no text encoding; Excel on Western Windows writes cp1252") from None
        return name


class Csv(Tabular):
    """A row a sample. One column is the label, and the others are numbers or categories."""

    kind: str = "csv"
    path: SpecPath

    def load(self, split: Split) -> Samples:
        train, test = self.load_splits(None, numeric_label=False)
        return train if split == "train" else test

    def load_splits(self, test: Csv | None, numeric_label: bool) -> tuple[Samples, Samples]:
        """The training and the test samples. With a `test` file, none of this one is held out."""
        return load_splits(self, test, numeric_label)

    def load_inputs(self, like: Csv, encoding: Encoding) -> Samples:
        """All rows, encoded as another table's are. They need no label."""
        return load_inputs(self, like, encoding)
