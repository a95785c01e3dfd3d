"""A whole run in one process, with no network."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from peermix.checkpoints import Checkpoints
from peermix.engine.engine import Engine
from peermix.engine.horizon import Aborted, Change, Horizon
from peermix.errors import PeermixError
from peermix.results.folder import CHECKPOINTS
from peermix.results.recorder import ONGOING, Recorder, Summary
from peermix.spec import Spec
from peermix.tasks.base import Learner

log = logging.getLogger(__name__)


class Simulation:
    """While one thread is in `run`, others may watch it and stop it."""

    def __init__(self, spec: Spec, recorder: Recorder) -> None:
        self._spec, self._recorder, self._horizon = spec, recorder, Horizon()
        self._horizon.round = recorder.checkpoint.round
        self._recording = threading.Lock()
        self.learner: Learner | None = None  # once the data is loaded

    def run(self) -> Summary:
        recorder = self._recorder
        try:
            engine = Engine.alone(self._spec)
            self.learner = engine.agents.learner
            with closing(Checkpoints(recorder.folder.path / CHECKPOINTS, engine, self._saved)) as self._checkpoints:
                if recorder.checkpoint.round:
                    self._checkpoints.restore(recorder.checkpoint.round)
                    engine.trust(engine.public_keys())
                self._record(recorder.begin, engine.spec, engine.facts)
                for reading in engine.run(self._horizon, self._checkpoints.after_round):
                    self._record(recorder.record, [reading])
                self._checkpoints.wait()
            states = {key: part for state in engine.final_states() for key, part in state.items()}
            self._record(recorder.complete, states, engine.average_model())
        except Exception as error:
            if not isinstance(error, PeermixError | Aborted):
                log.debug("the run failed", exc_info=True)
            self._record(self._recorder.fail, error)
        return self.summary()

    def summary(self) -> Summary:
        return self._recorder.summary

    def stop(self) -> None:
        """End after the next round, with an evaluation and the models."""
        self._horizon.commit(self._horizon.promise() + 1, Change(last=True))

    def abort(self) -> None:
        """End now, with the metrics alone. The thread in `run` leaves when it reaches its next round."""
        self._record(self._recorder.end, "stopped")
        self._horizon.abort()

    def _saved(self, round: int, written: bool) -> None:
        self._record(self._recorder.checkpointed, round)
        self._checkpoints.settle(round, keep=self._recorder.checkpoint.round)

    def _record(self, write: Callable[..., None], *arguments: object) -> None:
        with self._recording:
            if self.summary()["status"] in ONGOING:
                write(*arguments)
