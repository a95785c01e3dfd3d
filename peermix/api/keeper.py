"""A recorder that also keeps what a Python caller wants back."""

from collections.abc import Callable, Sequence
from pathlib import Path

from peermix.api.result import Result
from peermix.arrays import Tensors
from peermix.engine.readings import Reading, Row
from peermix.results.folder import EVENTS, METRICS, ResultFolder
from peermix.results.recorder import Recorder, Summary
from peermix.spec import Spec
from peermix.tasks.base import Learner


class Keeper(Recorder):
    def __init__(self, folder: ResultFolder, summary: Summary) -> None:
        super().__init__(folder, summary)
        self.on_metrics: Callable[[Row], object] | None = None
        self.error: Exception | None = None
        self._states: dict[int, Tensors] = {}
        self._average: Tensors | None = None

    def record(self, readings: Sequence[Reading]) -> None:
        super().record(readings)
        if self.on_metrics:
            self.on_metrics(dict(self._last_row))

    def complete(self, agents: Tensors, average: Tensors | None, shortfall: str | None = None) -> None:
        super().complete(agents, average, shortfall)
        self._average = average
        for key, tensor in agents.items():
            agent, _, name = key.partition("/")
            if int(agent) not in self._states:
                self._states[int(agent)] = dict(average or {})  # which alone has the frozen weights
            self._states[int(agent)][name] = tensor

    def fail(self, error: Exception) -> None:
        self.error = error
        super().fail(error)

    def result(self, given: Spec, learner: Learner | None, lasting: Path | None) -> Result:
        modules = [network.module for network in getattr(learner, "networks", ())]
        metrics, events = (self.folder.rows(name) if self._spec else [] for name in (METRICS, EVENTS))
        return Result(self._spec or given, self.summary, metrics, events, self._states, self._average, lasting, modules)
