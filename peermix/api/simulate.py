"""A run inside the caller's process."""

import os
import tempfile
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from peermix.api.guest import borrowing_torch, stopping_at_ctrl_c
from peermix.api.keeper import Keeper
from peermix.api.own_data import Examples, with_own_data
from peermix.api.own_models import ModelSource, with_own_models
from peermix.api.result import Result
from peermix.api.sources import SpecSource, read_source
from peermix.documents import parse_beside
from peermix.engine.readings import Row
from peermix.errors import InputError, RunError
from peermix.results.folder import ResultFolder
from peermix.simulation import Simulation


def simulate(
    spec: SpecSource,
    overrides: Mapping[str, Any] | None = None,
    *,
    model: ModelSource | Sequence[ModelSource] | None = None,
    data: Examples | Sequence[Examples] | None = None,
    test_data: Examples | None = None,
    out: str | os.PathLike[str] | None = None,
    on_metrics: Callable[[Row], object] | None = None,
    check: bool = True,
) -> Result:
    """Train in this process. Ctrl-C stops after the current round, and returns a result that is not `finished`.

    Args:
        spec: A dict, a YAML or JSON file, a built-in name, or a `Spec`.
        overrides: Dotted keys to change, as in `{"optimizer.lr": 0.05}`.
        model: A function that makes an `nn.Module`, or a module to copy. A list is dealt to the agents in turn.
        data: A `Dataset` of (input, label) pairs to partition, or a list with one for each agent.
        test_data: The `Dataset` to evaluate on, which `data` needs.
        out: A result folder to write.
        on_metrics: Called with each row of metrics, as it is measured.
        check: Whether a run that diverged or failed raises a `RunError`. Bad input always raises an `InputError`.
    """
    document, beside = read_source(spec, overrides)
    with ExitStack() as stack:
        stack.enter_context(borrowing_torch())
        document = with_own_models(with_own_data(document, data, test_data), model)
        parsed = parse_beside(document, beside or Path.cwd())
        if out is None:
            parsed = parsed.replace(checkpoint_every=0)
        place = stack.enter_context(tempfile.TemporaryDirectory(prefix="peermix-")) if out is None else out
        folder = ResultFolder(Path(place).expanduser())
        folder.check_free()
        keeper = Keeper.queued(parsed, folder)
        keeper.writes_models = keeper.writes_report = out is not None
        keeper.on_metrics = on_metrics
        simulation = Simulation(parsed, keeper)
        stack.callback(simulation.abort)  # so that a folder is never left as `running`
        with stopping_at_ctrl_c(simulation):
            simulation.run()
        result = keeper.result(parsed, simulation.learner, None if out is None else folder.path)
    if result.summary["bad_input"]:
        raise InputError(result.summary["error"]) from keeper.error and keeper.error.__cause__
    if result.status == "stopped":
        warnings.warn(f"stopped after {result.summary['round']:,} of {result.spec.rounds:,} rounds", stacklevel=2)
    elif check and not result.finished:
        raise RunError(result.summary, result) from (keeper.error if result.status == "failed" else None)
    return result
