"""What a run asks of a site beyond training, and what `peermix worker --allow` calls it."""

from collections.abc import Collection, Iterator

from peermix.kinds import Config, is_built_in, kinds_in
from peermix.sites.fit import owned_data, site_data
from peermix.sites.survey import FEWEST_ALIKE
from peermix.spec import Spec
from peermix.tasks.supervised import Supervised

PERMISSIONS = ("inputs", "state", "attackers", "corruption", "paths", "plugins", "categories")

Need = tuple[str, str]  # a permission, and what the run would do with it


class Introduction(Config):
    """A site tells the coordinator what it allows, to be spared orders that it would refuse."""

    allowed: tuple[str, ...] = ()


def refusal(spec: Spec, rank: int, blocks: int, allowed: Collection[str]) -> str | None:
    """Why the site that hosts this block refuses the spec, with all its amendments."""
    unmet = {permission: deed for permission, deed in needs(spec, rank, blocks) if permission not in allowed}
    return explain(unmet) if unmet else None


def explain(unmet: dict[str, str]) -> str:
    options = " ".join(f"--allow {permission}" for permission in unmet)
    return f"it would {', and '.join(unmet.values())}; its operator can permit that with `peermix worker {options}`"


def needs(spec: Spec, rank: int, blocks: int) -> Iterator[Need]:
    yield from _of_kinds(spec)
    yield from _of_messages(spec)
    for era in spec.eras():
        placement = era.placement(blocks)
        if era.adversary:
            yield "attackers", f"let a `{era.adversary.attack.kind}` attacker hear the site's agent"
        if placement.added_to(rank):
            yield "corruption", "host an attacker on the site"
        elif not placement.honest[placement.hosted_by(rank)].all():
            yield "corruption", "turn the site's agent corrupt"
        if site_data(spec) and spec.has_average and placement.honest.sum() < 2:
            yield "state", "export an average of one site, which is that site's own model"
    if (data := site_data(spec)) and data.export_state:
        yield "state", "export the site's own model (`export_state`)"


def keeps_state(spec: Spec) -> bool:
    """Whether each agent's own model stays on its worker."""
    return bool((data := owned_data(spec)) and not data.export_state)


def _of_kinds(spec: Spec) -> Iterator[Need]:
    for part in kinds_in(spec):
        if not is_built_in(type(part)):
            yield "plugins", f"run the plugin `{part.kind}`, which might send anything"
        if "path" in type(part).model_fields:
            path = getattr(part, "path", None)
            yield "paths", f"read {path}" if path else f"download `{part.kind}`"
    if site_data(spec) and not owned_data(spec):
        yield "paths", "read the files of a rehearsal"


def _of_messages(spec: Spec) -> Iterator[Need]:
    algorithm, task = spec.algorithm, spec.task
    if algorithm.exchanges_outputs and getattr(algorithm, "send", None) != "probe":
        yield "inputs", f"send the site's inputs to its neighbours, as `{algorithm.kind}` does"
    elif site_data(spec) and isinstance(task, Supervised) and task.batch_size < FEWEST_ALIKE:
        yield "inputs", f"take steps on fewer than {FEWEST_ALIKE} samples, from which neighbours can read the inputs"
