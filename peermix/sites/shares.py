"""The samples that sites bring to a run, in the encoding that they have agreed on."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from peermix.errors import InputError
from peermix.sites.agreement import agree
from peermix.sites.images import OwnImages
from peermix.sites.records import Records, Tellable
from peermix.sites.survey import Agreement
from peermix.tasks.data.base import Samples
from peermix.tasks.data.csv import Csv
from peermix.tasks.data.site import SiteData
lazy from peermix.sites.table import OwnTable
lazy from peermix.tasks.supervised import Supervised

log = logging.getLogger(__name__)

NO_SITES_HERE = (
    "task.data: `site` is each worker's own --data, so run this --on the coordinator of those workers. "
    "To rehearse it here, give a file or folder for each: --set 'task.data.rehearse=[a.csv, b.csv]'"
)


@dataclass(frozen=True, eq=False)
class Shares:
    agreement: Agreement
    splits: Mapping[int, tuple[Samples, Samples]]  # for training and testing, by agent: a site's own, or all stand-ins


def read_records(task: Supervised, path: Path) -> Records:
    data, test = task.data, task.test_data
    assert isinstance(data, SiteData)
    if not path.exists():
        raise Tellable("its data is not there") from InputError(f"no file or folder {path}")
    if path.is_dir() == bool(data.label):
        has, advice = ("an image folder", "has a") if data.label else ("a table", "names no")
        raise Tellable(f"it has {has}, but `task.data` {advice} `label`")
    if data.label:
        assert test is None or isinstance(test, Csv)
        return OwnTable(path, data, test, task.numeric_labels)
    return OwnImages(path, data, test)


def shares_of(task: Supervised, data: SiteData) -> Shares:
    """A site's own. In a rehearsal, the stand-ins go through all that sites would."""
    if data.shares:
        return data.shares
    if not data.rehearse:
        raise InputError(NO_SITES_HERE)
    names = data.sites or [f"{agent} ({path.name})" for agent, path in enumerate(data.rehearse)]
    sites, splits = {}, {}
    for name, path in zip(names, data.rehearse, strict=True):
        with _blaming(name):
            sites[name] = read_records(task, path)
        for column in sites[name].identifying:
            log.warning("%s: `%s` may identify people, so a site would refuse it; see `ignore`", path, column)
    agreement = agree({name: records.survey for name, records in sites.items()}, data)
    for agent, (name, records) in enumerate(sites.items()):
        with _blaming(name):
            splits[agent] = records.samples(agreement)
    return Shares(agreement, splits)


@contextmanager
def _blaming(site: str) -> Iterator[None]:
    try:
        yield
    except Tellable as error:
        raise InputError(f"site {site}: {error.__cause__ or error}") from None
