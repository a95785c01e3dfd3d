"""Keeps `agents.jsonl` to a bounded number of rows, spread evenly over however many rounds there have been."""

from collections.abc import Sequence

from peermix.engine.readings import Reading, Row
from peermix.results.agent_rows import agent_line, agent_stride
from peermix.results.folder import AGENT_METRICS, ResultFolder
from peermix.results.thinning import round_of
from peermix.spec import ResolvedSpec

MOST_SPANS, MOST_SPANS_TIMES_AGENTS = 512, 2**17


class AgentLog:
    """Cuts the rounds into equal spans, and keeps each one's first row and first evaluation.

    The spans double in length whenever there would be too many.
    """

    def __init__(self, folder: ResultFolder) -> None:
        self._folder = folder
        self._span = 1
        self._taken: set[tuple[int, bool]] = set()
        self._unwritten: tuple[ResolvedSpec, Sequence[Reading], Row] | None = None

    def rewind(self, spec: ResolvedSpec, last_round: int) -> None:
        self._span, self._unwritten = _span_at(spec, max(last_round, 0)), None
        self._taken.clear()
        lines = [line for line in self._folder.lines(AGENT_METRICS) if round_of(line) <= last_round]
        kept = [line for line in lines if self._take(spec, round_of(line))]
        self._folder.write_text(AGENT_METRICS, b"".join(kept).decode())

    def record(self, spec: ResolvedSpec, readings: Sequence[Reading], row: Row) -> None:
        if _span_at(spec, row["round"]) != self._span:
            self.rewind(spec, row["round"])
        self._unwritten = spec, readings, row
        if self._take(spec, row["round"]):
            self.flush()

    def newest(self) -> bytes | None:
        """The last round's line, if the file lacks it. Any thread may ask."""
        return agent_line(*unwritten) if (unwritten := self._unwritten) else None

    def flush(self) -> None:
        if line := self.newest():
            self._folder.append_line(AGENT_METRICS, line)
            self._unwritten = None

    def _take(self, spec: ResolvedSpec, round: int) -> bool:
        first, evaluation = (round // self._span, False), (round // self._span, round % spec.evaluate_every == 0)
        wanted = evaluation not in self._taken
        self._taken |= {first, evaluation}
        return wanted


def _span_at(spec: ResolvedSpec, round: int) -> int:
    spans = min(MOST_SPANS, MOST_SPANS_TIMES_AGENTS * agent_stride(spec.agents) // spec.agents)
    return 1 << (round // spans).bit_length()
