"""A worker's own data, and what its operator allows."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Site:
    data: Path | None = None
    allowed: Sequence[str] = ()

    def introduction(self) -> str:
        """For the coordinator. Empty for a worker without data of its own."""
        return "{}" if self.data else ""
