"""Data that stays with its owners: each worker's `--data`, which one agent trains on."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from peermix.errors import InputError
from peermix.kinds import Count, SpecPath
from peermix.tasks.data.base import Samples, Split
from peermix.tasks.data.csv import Csv, Tabular, Text
lazy from peermix.sites.shares import Shares

Names = Annotated[tuple[Text, ...], Field(min_length=1)]
TABLE_KEYS = Tabular.model_fields.keys() - {"kind"}


class SiteData(Tabular):
    """With a `label`, each site has a CSV file. Without one, it has an image folder."""

    kind: str = "site"
    size: Count | tuple[Count, Count] | None = None
    grey: bool = False
    classes: Annotated[Names, Field(min_length=2, max_length=1000)] | None = None
    sites: Names | None = None  # the workers' names, in the order of their agents
    weight: Literal["equal", "samples"] = "equal"
    export_state: bool = False
    rehearse: Annotated[tuple[SpecPath, ...], Field(min_length=1)] | None = None  # a stand-in for each site's data
    _shares: Shares | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _keys_fit(self) -> Self:
        foreign = {"size", "grey"} if self.label else TABLE_KEYS
        if given := sorted(key for key in foreign if getattr(self, key) != SiteData.model_fields[key].default):
            raise ValueError(
                f"`{given[0]}` is for {'images, which have no' if self.label else 'tables, so give a'} `label`"
            )
        for key in ("classes", "sites"):
            if len(set(names := getattr(self, key) or ())) < len(names):
                raise ValueError(f"`{key}` has a name twice")
        return self

    @property
    def shares(self) -> Shares | None:
        return self._shares

    def holding(self, shares: Shares) -> Self:
        """On a site. No key of a spec can set this."""
        bound = self.model_copy()
        bound._shares = shares
        return bound

    def as_csv(self, path: Path) -> Csv:
        return Csv(path=path, **self.model_dump(include=TABLE_KEYS))

    def load(self, split: Split) -> Samples:
        raise InputError("`site` data is never in one place, so it serves only as `task.data`")
