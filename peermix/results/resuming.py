"""What a result folder says about going on with its run."""

from dataclasses import dataclass
from typing import Self

from peermix.errors import InputError
from peermix.results.folder import CHECKPOINT, FORMAT, ResultFolder


@dataclass(frozen=True)
class Checkpoint:
    """The last complete one. Round 0 stands for the start, which needs no file."""

    round: int = 0
    workers: tuple[str, ...] = ()  # who wrote each block; nobody, in a simulation
    exists: bool = False

    @classmethod
    def of(cls, folder: ResultFolder) -> Self:
        match folder.read_json(CHECKPOINT):
            case {"format": found} if found != FORMAT:
                raise InputError(f"{folder.path} has format {found}, but this peermix resumes format {FORMAT}")
            case {"round": int(round), "workers": list(workers)}:
                return cls(round, tuple(map(str, workers)), exists=True)
        raise InputError(f"{folder.path / CHECKPOINT} does not name a checkpoint")

    def written_to(self, folder: ResultFolder) -> Self:
        folder.write_json(CHECKPOINT, {"format": FORMAT, "round": self.round, "workers": self.workers}, durable=True)
        return self
