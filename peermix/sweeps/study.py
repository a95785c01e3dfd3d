"""The description of a sweep."""

import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from peermix.documents import Document
from peermix.kinds import Config, Count, suggestion
from peermix.sweeps.cell import CASE
from peermix.sweeps.figures.base import Figure
from peermix.sweeps.labels import label, labels_of

FileStem = Annotated[str, Field(pattern=r"^[\w-]{1,60}$")]
CaseName = Annotated[str, BeforeValidator(label)]
Overrides = Annotated[Document, BeforeValidator(lambda value: {} if value is None else value)]


class Part(Config):
    """Every case crossed with every point of the grid, for each seed."""

    base: Document
    cases: dict[CaseName, Overrides] = Field(default_factory=dict)
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = Field(default_factory=dict)
    seeds: Count = 1
    figures: dict[FileStem, Figure] | None = None

    @model_validator(mode="after")
    def _axes_are_distinct(self) -> Self:
        if "seed" in self.grid:
            raise ValueError("grid.seed: give their number as `seeds`, and the first as `base.seed`")
        for key, values in self.grid.items():
            ((commonest, count),) = Counter(labels_of(values)).most_common(1)
            if count > 1:
                raise ValueError(f"grid.{key}: lists {commonest} twice")
        for name, overrides in self.cases.items():
            for key in overrides.keys() & self.grid:
                raise ValueError(f"cases.{name}: sets `{key}`, which the grid varies")
        return self

    @model_validator(mode="after")
    def _figures_fit(self) -> Self:
        axes = [CASE, *self.grid]
        for name, figure in (self.figures or {}).items():
            for axis in figure.axes():
                if axis not in axes:
                    raise ValueError(f"figures.{name}: `{axis}` is not a key of the grid; {suggestion(axis, axes)}")
        return self

    @property
    def size(self) -> int:
        """In cells."""
        return max(1, len(self.cases)) * math.prod(map(len, self.grid.values()))


@dataclass(frozen=True)
class Study:
    parts: dict[str, Part]  # a study without `parts` has one, whose name is empty
    folder: Path  # where relative paths start

    def as_document(self) -> Document:
        parts = {name: part.model_dump(mode="json", exclude_none=True) for name, part in self.parts.items()}
        return {"folder": str(self.folder)} | parts.get("", {"parts": parts})
