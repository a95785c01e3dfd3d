"""One round's broadcast: a row from each agent to all of its neighbours."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Indices, Mask, Tensors
from peermix.engine.courier import Phase
from peermix.engine.routes import Routes
from peermix.engine.screen import Screen, spoil
from peermix.letters import Delta, Letter, Vectors

Enclosures = Mapping[int, Sequence[Letter]]  # by rank


class Broadcast:
    """Building it sends. Every partner gets a parcel, if only an empty one, so that any of them can be answered."""

    def __init__(
        self,
        phase: Phase,
        routes: Routes,
        message: Tensors,
        resting: tuple[int, ...],
        version: int | None = None,
        enclosures: Enclosures | None = None,
    ) -> None:
        self._phase, self._routes = phase, routes
        self.resting = list(resting)
        self.received: dict[int, Sequence[Letter]] = {}  # from each partner whose rows were admitted
        self.unheard: list[Indices] = []  # rows
        enclosures = enclosures or {}
        for rows, ranks in routes.ranks_by_rows.items():
            parts = {name: _select(part, rows) for name, part in message.items()} if rows else {}
            letter = Letter(0, (), Vectors(parts) if version is None else Delta(version, parts))
            phase.send([rank for rank in ranks if not enclosures.get(rank)], letters=[letter], resting=resting)
            for rank in ranks:
                if enclosures.get(rank):
                    phase.send([rank], letters=[letter, *enclosures[rank]], resting=resting)
        self.table = {name: part.new_empty(routes.broadcasts, *part.shape[1:]) for name, part in message.items()}
        for name, part in message.items():
            self.table[name][: len(part)] = part

    def collect(self, screen: Screen) -> Tensors:
        routes = self._routes
        if len(routes.mute_rows):
            spoil(self.table, routes.mute_rows)
        for rank in routes.partners:
            parcel, rows = self._phase.receive(rank), routes.rows_from.get(rank)
            if parcel and parcel.letters:
                self.resting += (agent for agent in parcel.resting if routes.rank_of(agent) == rank)
                if rows is None or screen.admit(self.table, rows, getattr(parcel.letters[0].payload, "parts", {})):
                    self.received[rank] = parcel.letters
            elif rows is not None:
                spoil(self.table, rows)
                self.unheard.append(rows)
        return self.table

    def silent_edges(self) -> Mask | None:
        """Those whose sender was not heard, and those with a resting agent at either end."""
        if not self.unheard and not self.resting:
            return None
        routes = self._routes
        silent = np.isin(routes.senders, self.resting) | np.isin(routes.receivers, self.resting)
        return silent | np.isin(routes.edges.rows, np.concatenate(self.unheard)) if self.unheard else silent


def _select(part: Tensor, rows: tuple[int, ...]) -> Tensor:
    """Evenly spaced rows, such as the two ends of a block on a ring, need no copy."""
    evenly = range(rows[0], rows[-1] + 1, rows[1] - rows[0] if len(rows) > 1 else 1)
    if tuple(evenly) == rows:
        return part[evenly.start : evenly.stop : evenly.step]
    return part.index_select(0, torch.tensor(rows, device=part.device))
