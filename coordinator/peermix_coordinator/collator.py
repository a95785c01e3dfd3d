"""Puts what the blocks of a run report together: into rows, complete checkpoints and the final models."""

from collections import defaultdict, deque

import torch

from peermix.arrays import Tensors
from peermix.engine.readings import Reading
from peermix.results.recorder import Recorder
from peermix_coordinator.roster import Roster, Seat
from peermix_proto import peermix_pb2 as wire
from peermix_proto.parcels import Assembler


class Collator:
    """Workers repeat themselves after an outage, so everything here may be heard twice."""

    def __init__(self, recorder: Recorder, roster: Roster) -> None:
        self._recorder, self._roster = recorder, roster
        self._assemblers: dict[int, Assembler] = defaultdict(Assembler)
        self._readings: dict[int, deque[Reading]] = defaultdict(deque)
        self._saved_up_to: dict[int, int] = defaultdict(int)
        self._writers: dict[int, set[int]] = defaultdict(set)  # of each checkpoint that is not yet settled
        self._settled = 0
        self.done: dict[int, wire.Done] = {}
        self.states: Tensors = {}
        self.average: Tensors | None = None

    @property
    def progress(self) -> wire.Progress:
        recorder = self._recorder
        return wire.Progress(recorded=recorder.recorded + 1, settled=self._settled, complete=recorder.checkpoint.round)

    def start_anew(self, rank: int) -> None:
        """The block's last stream may have ended within a parcel."""
        self._assemblers.pop(rank, None)

    def hand_over(self, rank: int, round: int) -> None:
        """To a successor. Where its predecessor had run ahead, its own readings would pass for repeats."""
        self.start_anew(rank)
        self._readings[rank] = deque(each for each in self._readings[rank] if each.round < round)

    def hear(self, seat: Seat, report: wire.Report) -> None:
        match report.WhichOneof("body"):
            case "chunk":
                self._hear_chunk(seat, report.chunk)
            case "saved":
                self._saved_up_to[seat.rank] = max(self._saved_up_to[seat.rank], report.saved.round)
                if report.saved.written:
                    self._writers[report.saved.round].add(seat.rank)
                self._settle()
            case "done":
                self.done[seat.rank] = report.done

    def flush(self) -> None:
        """Record each round that no block has yet to report."""
        while waiting := [queue[0].round for queue in self._readings.values() if queue]:
            round = min(waiting)
            expected = (seat.rank for seat in self._roster.present if seat.first_round <= round)
            if not all(self._readings[rank] or rank in self.done for rank in expected):
                return
            readings = [self._reading_of(seat, round) for seat in self._roster.seats]
            if any(each.by_agent and each.by_agent["loss"].numel() for each in readings):
                self._recorder.record(readings)

    def _hear_chunk(self, seat: Seat, chunk: bytes) -> None:
        parcel, queue = self._assemblers[seat.rank].feed(chunk), self._readings[seat.rank]
        match parcel and parcel.label:
            case "reading" if parcel and parcel.round > (queue[-1].round if queue else self._recorder.recorded):
                queue.append(reading := Reading.unflattened(parcel.round, parcel.tensors))
                seat.bytes_sent = int(reading.by_trial["bytes_sent"])
                self.flush()
            case "agent" if parcel:
                own = set(map(str, self._recorder.spec.placement(len(self._roster.seats)).hosted_by(seat.rank)))
                self.states |= {key: part for key, part in parcel.tensors.items() if key.partition("/")[0] in own}
            case "average" if parcel and self._is_last(seat):
                self.average = parcel.tensors

    def _is_last(self, seat: Seat) -> bool:
        """Only that block has the average."""
        return all(each.rank <= seat.rank or each.member is None for each in self._roster.present)

    def _reading_of(self, seat: Seat, round: int) -> Reading:
        """An absent block has only the bytes that it had sent."""
        queue = self._readings[seat.rank]
        if queue and queue[0].round == round:
            return queue.popleft()
        sent = seat.bytes_before if seat.first_round > round else seat.bytes_sent
        return Reading(round, {}, {"bytes_sent": torch.tensor([sent])}, [])

    def _settle(self) -> None:
        seats = self._roster.seats
        self._settled = min(max(self._saved_up_to[seat.rank], seat.first_round - 1) for seat in self._roster.present)
        for round in sorted(round for round in self._writers if round <= self._settled):
            if len(self._writers.pop(round)) == len(seats) and round > self._recorder.checkpoint.round:
                self._recorder.checkpointed(round, [seat.name for seat in seats])
