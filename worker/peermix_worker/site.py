"""A worker's own data, and what its operator allows. Nothing here takes the coordinator's word."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from peermix.engine.engine import Engine
from peermix.errors import InputError, PeermixError, describe
from peermix.kinds import suggestion
from peermix.results.folder import ResultFolder
from peermix.results.recorder import usage
from peermix.sites.fit import owned_data
from peermix.sites.permissions import PERMISSIONS, Introduction, explain, refusal
from peermix.sites.records import Tellable
from peermix.sites.shares import Shares, read_records
from peermix.sites.survey import Agreement, Survey
from peermix.spec import Spec
from peermix.tasks.data.tables.table import quoted
from peermix.tasks.supervised import Supervised

log = logging.getLogger(__name__)

SEE_THE_LOG = "the site's own log has the details"


class Site:
    """Without `data`, an ordinary worker, which refuses only runs that need some."""

    def __init__(self, data: Path | None, allowed: Sequence[str], models: Path) -> None:
        """`models` is the folder for the site's own."""
        self._allowed = [name.strip() for listed in allowed for name in listed.split(",")]
        for name in self._allowed:
            if name not in PERMISSIONS:
                raise InputError(f"--allow {name}: is no permission; {suggestion(name, PERMISSIONS)}")
        if allowed and not data:
            raise InputError("--allow: is for a worker with --data")
        if data and not data.exists():
            raise InputError(f"--data {data}: no such file or folder")
        self._data, self._models = data, ResultFolder(models)

    def introduction(self) -> str:
        """For the coordinator. Empty for a worker without data of its own."""
        return Introduction(allowed=tuple(self._allowed)).model_dump_json() if self._data else ""

    def admit(self, spec: Spec, rank: int, blocks: int) -> None:
        """Raises an `InputError` unless this worker will host that block of the spec, with all its amendments."""
        if owned_data(spec) and not self._data:
            raise InputError("task.data: `site` needs a worker with --data")
        if owned_data(spec) and not 0 <= rank < blocks == spec.agents:
            raise InputError("a site hosts one agent, and so does every other")
        if self._data and (reason := refusal(spec, rank, blocks, self._allowed)):
            raise InputError(f"the site refuses this run: {reason}")

    def guarding(self, locate: Callable[[Path], Path]) -> Callable[[Path], Path]:
        """Under a path, the site's own data would pass for public."""

        def guarded(path: Path) -> Path:
            if not self._data:
                return locate(path)
            if "paths" not in self._allowed:
                raise ValueError(explain({"paths": f"read {path}"}))
            found, own = locate(path), self._data.resolve()
            if found.is_relative_to(own) or own.is_relative_to(found):
                raise ValueError(f"{path} leads to the site's own data, which only `kind: site` reads")
            return found

        return guarded

    def bring_data(self, spec: Spec, agent: int, confer: Callable[[Survey], Agreement]) -> Spec:
        """The spec, holding the site's samples if it is about them."""
        if not (data := owned_data(spec)):
            return spec
        assert self._data and isinstance(spec.task, Supervised)
        with _discreetly():
            records = read_records(spec.task, self._data)
        if records.identifying and "categories" not in self._allowed:
            columns = ", ".join(map(quoted, records.identifying))
            deed = f"tell the values of {columns}, which may identify people and could be listed under `ignore`"
            raise InputError(f"the site refuses this run: {explain({'categories': deed})}")
        agreement = confer(records.survey)
        with _discreetly():
            shares = Shares(agreement, {agent: records.samples(agreement)})
        return spec.replace(task=spec.task.replace(data=data.holding(shares)))

    def keep_model(self, run: str, engine: Engine) -> Path:
        learner, name = engine.agents.learner, f"{quote(run, safe='')}.safetensors"
        state = learner.state_dict(learner.whole_state(engine.agents.x)[0], engine.block.agents[0])
        self._models.make_private()
        self._models.write_tensors(name, state, usage(engine.facts.for_summary), durable=True)
        return self._models.path / name

    def account_of(self, error: Exception, checkpoints: Path) -> str:
        """For the coordinator. An error that nobody foresaw might quote anything."""
        if not self._data:
            return describe(error)
        if not isinstance(error, PeermixError):
            return f"{type(error).__name__}; {SEE_THE_LOG}"
        return describe(error).replace(str(checkpoints), "checkpoints").replace(str(self._models.path), "models")


@contextmanager
def _discreetly() -> Iterator[None]:
    """Errors about data quote its cells and its files' names, so they go no further than the log."""
    try:
        yield
    except Tellable as error:
        if error.__cause__:
            log.error("%s", describe(error.__cause__))
        raise InputError(f"the site cannot take part: {error}" + f"; {SEE_THE_LOG}" * bool(error.__cause__)) from None
    except InputError as error:
        log.error("%s", error)
        raise InputError(f"the site cannot use its data; {SEE_THE_LOG}") from None
