"""Honest agents never use a message that is missing, malformed or not finite, and say who sent it."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Indices, Mask, Tensors
from peermix.edges import Edges
from peermix.engine.readings import Event
from peermix.engine.routes import Routes
from peermix.primitives import all_finite, finite_rows
from peermix.state import Stateful

REASONS = NOT_FINITE, MISSING, WRONG_SHAPE, UNSIGNED = ("not finite", "missing", "wrong shape", "unsigned")


class Screen(Stateful):
    """Also keeps the events that the block has yet to report."""

    saved = ("events", "_reported", "_stragglers")

    def __init__(self, trials: int) -> None:
        self.events: list[Event] = []
        self._reported = np.zeros((len(REASONS), trials, 0), dtype=np.bool_)
        self._stragglers: set[int] = set()
        self._refused: dict[int, str] = {}

    def admit(self, table: Tensors, rows: Indices, parcel: Tensors, first_row: int = 0) -> bool:
        """Put a parcel's rows into the table, if it has the table's parts, types and widths; or else NaN."""
        expected = {name: (part.dtype, (len(rows), *part.shape[1:])) for name, part in table.items()}
        if {name: (part.dtype, part.shape) for name, part in parcel.items()} != expected:
            spoil(table, rows)
            self._refused |= dict.fromkeys((first_row + rows).tolist(), WRONG_SHAPE if parcel else MISSING)
            return False
        for name, part in table.items():
            if rows[-1] - rows[0] + 1 == len(rows):
                part[rows[0] : rows[-1] + 1] = parcel[name]
            else:
                part.index_copy_(0, torch.from_numpy(rows).to(part.device), parcel[name])
        return True

    def sound_edges(self, table: Tensor, edges: Edges, routes: Routes, round: int) -> Edges:
        """The edges, with weight 0 on those whose vector was refused or is not finite."""
        refused, self._refused = self._refused, {}
        if not refused and all_finite(table):
            return edges
        unsound, reasons = ~finite_rows(table), np.zeros(len(table), dtype=np.int8)
        unsound[list(refused)], reasons[list(refused)] = True, [REASONS.index(reason) for reason in refused.values()]
        bad = unsound[edges.rows] & (edges.weights > 0)
        for code in np.unique(reasons).tolist():
            self.report(bad & (reasons[edges.rows] == code), REASONS[code], routes, round)
        return without(edges, bad)

    def report(self, edges: Mask, reason: str, routes: Routes, round: int) -> None:
        chosen = np.flatnonzero(edges)
        chosen = chosen[~routes.stage.corrupt[routes.receivers[chosen]]]
        self.reject(routes.trials[chosen], routes.senders[chosen], reason, round)

    def reject(self, trials: Indices, senders: Indices, reason: str, round: int) -> None:
        """Said once for each sender and reason."""
        if (more := int(senders.max(initial=-1)) + 1 - self._reported.shape[2]) > 0:
            self._reported = np.pad(self._reported, ((0, 0), (0, 0), (0, more)))
        reported = self._reported[REASONS.index(reason)]
        new = ~reported[trials, senders]
        for trial, sender in set(zip(trials[new].tolist(), senders[new].tolist(), strict=True)):
            reported[trial, sender] = True
            self.events.append({"trial": trial, "round": round, "kind": "rejected", "agent": sender, "reason": reason})

    def name_straggler(self, agent: int, round: int) -> None:
        if agent not in self._stragglers:
            self._stragglers.add(agent)
            self.events.append({"trial": 0, "round": round, "kind": "straggler", "agent": agent})


def spoil(table: Tensors, rows: Indices) -> None:
    """Fill rows with a message that any compressor can decode, and that decodes to NaN."""
    for part in table.values():
        part[torch.from_numpy(rows)] = torch.nan if part.is_floating_point() else part[0].clone()


def without(edges: Edges, dropped: Mask) -> Edges:
    return replace(edges, weights=np.where(dropped, 0, edges.weights)) if dropped.any() else edges
