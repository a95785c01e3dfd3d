"""A whole run in one process, with no network."""

import logging

from peermix.engine.engine import Engine
from peermix.engine.horizon import Aborted, Horizon
from peermix.errors import PeermixError
from peermix.results.folder import ResultFolder
from peermix.results.recorder import Recorder, Summary
from peermix.spec import Spec

log = logging.getLogger(__name__)


class Simulation:
    """While one thread is in `run`, others may watch it and stop it."""

    def __init__(self, spec: Spec, folder: ResultFolder) -> None:
        self._spec, self._horizon = spec, Horizon()
        self._recorder = Recorder.queued(spec, folder)

    def run(self) -> Summary:
        try:
            engine = Engine.alone(self._spec)
            self._recorder.begin(engine.spec, engine.facts)
            for reading in engine.run(self._horizon):
                self._recorder.record([reading])
            states = {key: part for state in engine.final_states() for key, part in state.items()}
            self._recorder.complete(states, engine.average_model())
        except Aborted:
            self._recorder.end("stopped")
        except Exception as error:
            if not isinstance(error, PeermixError):
                log.debug("the run failed", exc_info=True)
            self._recorder.fail(error)
        return self.summary()

    def summary(self) -> Summary:
        return self._recorder.summary

    def stop(self) -> None:
        """End after the next round, with an evaluation and the models."""
        self._horizon.end_at(self._horizon.promise() + 1)

    def abort(self) -> None:
        """End before the next round, with the metrics alone."""
        self._horizon.abort()
