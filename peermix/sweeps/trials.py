"""Runs one batch of trials through the engine."""

import logging
import math

from peermix.engine.collectives import honest_part
from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.readings import Measurement, combine
from peermix.errors import InputError, describe
from peermix.spec import Spec
from peermix.sweeps.batches import Batch
from peermix.sweeps.blame import blaming
from peermix.sweeps.cell import Cell, Trial

log = logging.getLogger(__name__)

CURVE_POINTS = 100
ONLY_AT_THE_END = 10**12  # rounds


def run_batch(batch: Batch) -> list[Trial]:
    """Bad input is raised, since it would spoil other batches too. Any other failure is these trials' result."""
    trials = [Trial(seed) for seed in batch.seeds]
    try:
        with blaming(batch.cell.place):
            _train(batch.cell, trials)
    except InputError:
        raise
    except Exception as error:
        log.debug("a batch failed", exc_info=True)
        for trial in trials:
            if trial.status != "diverged":
                trial.status, trial.error = "failed", describe(error)
    return trials


def _train(cell: Cell, trials: list[Trial]) -> None:
    engine = Engine.alone(_sparingly_measured(cell), [trial.seed for trial in trials])
    for reading in engine.run(Horizon()):
        for index, (trial, measurement) in enumerate(zip(trials, combine(cell.spec.task, [reading]), strict=True)):
            if trial.status == "diverged":
                continue
            _record(trial, measurement, cell.curves)
            if cell.traced and trial.seed == cell.seeds[0] and not measurement.diverged:
                positions = honest_part(engine.agents.x[:, 0], engine.block)[index]
                trial.trace.append((reading.round, positions.tolist()))
                if reading.round == 0 and engine.facts.parameters == 1 and "sd" in trial.last:
                    trial.optimum = float(positions.numpy().mean()) - trial.last["sd"]
        if all(trial.status == "diverged" for trial in trials):
            return


def _sparingly_measured(cell: Cell) -> Spec:
    spec = cell.spec
    followed = bool(cell.curves or cell.traced)
    if not spec.task.batches_trials:
        # Samples stay: they cost little beside a network's training, and its loss is the mean since the last one.
        return spec if followed else spec.replace(evaluate_every=spec.evaluate_every or ONLY_AT_THE_END)
    every = math.ceil(spec.rounds / CURVE_POINTS) if followed and spec.rounds else ONLY_AT_THE_END
    return spec.replace(evaluate_every=spec.evaluate_every or every, sample_every=spec.sample_every or ONLY_AT_THE_END)


def _record(trial: Trial, measurement: Measurement, curves: tuple[str, ...]) -> None:
    trial.last = row = measurement.row
    for metric in curves:
        if row.get(metric) is not None:
            trial.curves.setdefault(metric, []).append((row["round"], row[metric]))
    if measurement.diverged:
        trial.status, trial.error = "diverged", measurement.divergence()
