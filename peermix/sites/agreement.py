"""From the sites' surveys to one encoding, or to a message that names the site that differs, and how."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import islice

lazy import networkx as nx

from peermix.errors import InputError
from peermix.sites.survey import FEWEST_ALIKE, Agreement, Column, Moments, Survey
from peermix.tasks.data.site import SiteData
from peermix.tasks.data.tables.fitting import MOST_CATEGORIES, MOST_FEATURES, in_order
from peermix.tasks.data.tables.table import key_of, quoted

MOST_LISTED = 10
TEST_SET = ""  # stands beside the sites' names


def agree(surveys: Mapping[str, Survey], data: SiteData) -> Agreement:
    """`surveys` are by the sites' names, in the order of their agents."""
    sites = Comparison(surveys, data)
    if differences := list(islice(sites.differences(), MOST_LISTED)):
        raise InputError("the sites' data do not agree: " + "\n".join(differences))
    return sites.agreement()


class Comparison:
    def __init__(self, surveys: Mapping[str, Survey], data: SiteData) -> None:
        self._surveys, self._data = surveys, data
        self._spelling = str if data.match_case or not data.label else str.casefold
        self._labels = {site: survey.label for site, survey in surveys.items()}
        self._features: dict[str, dict[str, Column]] = {}  # by their keys, and then by site
        for site, survey in surveys.items():
            for column in survey.features:
                self._features.setdefault(key_of(column.name), {})[site] = column

    def differences(self) -> Iterator[str]:
        shapes = {site: " × ".join(map(str, survey.shape)) for site, survey in self._surveys.items()}
        for site, shape, usual in _outliers(shapes):
            yield f"site {site} has images of {shape}, where others have {usual}; set `size`"
        yield from self._unknown_names()
        for columns in self._features.values():
            yield from self._column_differences(columns)
        if self._first.label.holds == "texts":
            yield from self._class_differences()

    def agreement(self) -> Agreement:
        merged = (self._merged(self._features[key]) for key in sorted(self._features))
        features = tuple(column for column in merged if column.moments or column.categories)
        label, width = self._merged(self._labels), sum(len(each.categories) or 1 for each in features)
        if label.holds == "texts":
            classes = self._data.classes or self._united([label.categories, self._first.tested])
            label = label.replace(categories=classes)
        if not (len(label.categories) > 1 or label.moments):
            raise InputError(
                f"the label has no two values that {FEWEST_ALIKE} samples of one site share; give `classes`"
            )
        if self._data.label and not 0 < width <= MOST_FEATURES:
            raise InputError(f"the sites' columns make {width:,} features, but a table needs 1 to {MOST_FEATURES:,}")
        pixels = self._pooled({site: survey.pixels for site, survey in self._surveys.items()})
        rows = sum(survey.rows for survey in self._surveys.values())
        return Agreement(rows=rows, label=label, features=features, shape=self._first.shape, pixels=pixels)

    @property
    def _first(self) -> Survey:
        return next(iter(self._surveys.values()))

    def _unknown_names(self) -> Iterator[str]:
        ignored = [name for survey in self._surveys.values() for name in survey.ignored]
        known = {*self._features, *map(key_of, (*ignored, self._first.label.name))}
        for key in ("ignore", "categorical"):
            unknown = (name for name in getattr(self._data, key) if key_of(name) not in known)
            yield from (f"no site has the column {quoted(name)}, which `{key}` lists" for name in unknown)

    def _column_differences(self, columns: Mapping[str, Column]) -> Iterator[str]:
        name = next(iter(columns.values())).name
        if lacking := [site for site in self._surveys if site not in columns]:
            verb, odd, others = (
                ("lacks", lacking, columns) if len(lacking) <= len(columns) else ("has", columns, lacking)
            )
            advice = "name it alike, or list it under `ignore`"
            yield from (
                f"site {site} {verb} the column {quoted(name)}, unlike {_some(others)}; {advice}" for site in odd
            )
        holds = {site: column.holds for site, column in columns.items() if column.holds != "nothing"}
        for site, own, usual in _outliers(holds):
            yield f"site {site} has {own} in the column {quoted(name)}, where others have {usual}"
        if key_of(name) not in map(key_of, self._data.categorical):
            for strangers in self._strangers({site: column.categories for site, column in columns.items()}):
                yield f"in the column {quoted(name)}, {strangers}; spell them alike, or list it under `categorical`"

    def _class_differences(self) -> Iterator[str]:
        """Sites may well lack classes. One that nobody else has is more likely another spelling."""
        classes = {site: label.categories for site, label in self._labels.items()}
        if self._data.classes:
            for site, own in classes.items():
                if extra := self._beyond(own, self._data.classes):
                    yield f"site {site} has the classes {_some(map(quoted, extra))}, which `classes` does not list"
            return
        classes[TEST_SET], advice = self._first.tested, "spell them alike, or list all under `classes`"
        if groups := list(self._strangers(classes)):
            yield from (f"as classes, {strangers}; {advice}" for strangers in groups)
        elif sum(map(bool, classes.values())) > 1:
            for site in self._surveys:
                others = self._united(each for other, each in classes.items() if other != site)
                if extra := self._beyond(classes[site], others):
                    alone, usual = _some(map(quoted, extra)), _some(map(quoted, others))
                    yield f"site {site} alone has the classes {alone}, and the others have {usual}; {advice}"

    def _strangers(self, values: Mapping[str, tuple[str, ...]]) -> Iterator[str]:
        """Describes each group of sites that shares no value with the largest such group."""
        graph = nx.Graph((site, (self._spelling(each),)) for site, own in values.items() for each in own)
        groups = [[site for site in values if site in part] for part in nx.connected_components(graph)]

        def described(group: list[str]) -> str:
            who = _some(f"site {site}" if site != TEST_SET else "the test set" for site in group)
            found = _some(map(quoted, self._united(values[site] for site in group)))
            return f"{who} {'have' if len(group) > 1 else 'has'} {found}"

        groups.sort(key=len, reverse=True)
        return (f"{described(group)}, but {described(groups[0])}" for group in groups[1:])

    def _merged(self, columns: Mapping[str, Column]) -> Column:
        first = min(columns.values(), key=lambda column: column.holds == "nothing")
        categories = self._united(column.categories for column in columns.values())
        if len(categories) > MOST_CATEGORIES:
            raise InputError(f"the sites have more than {MOST_CATEGORIES:,} categories in {quoted(first.name)}")
        moments = self._pooled({site: column.moments for site, column in columns.items()})
        return first.replace(categories=categories, moments=moments)

    def _pooled(self, moments: Mapping[str, Moments | None]) -> Moments | None:
        parts = [(self._surveys[site].rows, each) for site, each in moments.items() if each]
        return Moments.pooled(parts) if parts else None

    def _united(self, lists: Iterable[Iterable[str]]) -> tuple[str, ...]:
        """A value keeps the first site's spelling."""
        spellings: dict[str, str] = {}
        for value in (value for each in lists for value in each):
            spellings.setdefault(self._spelling(value), value)
        return in_order(list(spellings.values()))

    def _beyond(self, values: Iterable[str], known: Collection[str]) -> list[str]:
        spellings = set(map(self._spelling, known))
        return [value for value in values if self._spelling(value) not in spellings]


def _outliers(traits: Mapping[str, str]) -> Iterator[tuple[str, str, str]]:
    """Each site that differs from most, with its trait and theirs."""
    for usual, _ in Counter(traits.values()).most_common(1):
        yield from ((site, trait, usual) for site, trait in traits.items() if trait != usual)


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:MOST_LISTED]) + ", …" * (len(listed) > MOST_LISTED)
