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

REASONS = NOT_FINITE, MISSING, WRONG_SHAPE, UNSIGNED = ("not finite", "missing", "wrong shape", "unsigned")


class Screen:
    """A refused message becomes NaN in the table. If it was a delta, that spoils the sender's public copy, which
    is right: the copy can no longer be in step."""

    def __init__(self, trials: int, population: int, events: list[Event]) -> None:
        self._events = events
        self._reported = np.zeros((len(REASONS), trials, population), dtype=np.bool_)
        self._refused: dict[int, str] = {}

    def admit(self, table: Tensors, rows: Indices, parcel: Tensors, first_row: int = 0) -> None:
        """Put a parcel's rows into the table, if it has the table's parts, types and widths."""
        expected = {name: (part.dtype, (len(rows), *part.shape[1:])) for name, part in table.items()}
        if {name: (part.dtype, part.shape) for name, part in parcel.items()} != expected:
            spoil(table, rows)
            self._refused |= dict.fromkeys((first_row + rows).tolist(), WRONG_SHAPE if parcel else MISSING)
            return
        for name, part in table.items():
            if rows[-1] - rows[0] + 1 == len(rows):
                part[rows[0] : rows[-1] + 1] = parcel[name]
            else:
                part.index_copy_(0, torch.from_numpy(rows), parcel[name])

    def sound_edges(self, table: Tensor, routes: Routes, round: int) -> Edges:
        """The block's edges, with weight 0 on those whose vector is not finite."""
        if all_finite(table):
            return routes.edges
        edges, refused, self._refused = routes.edges, self._refused, {}
        bad = ~finite_rows(table)[edges.rows] & (edges.weights > 0)
        reasons = np.zeros(len(table), dtype=np.int8)
        reasons[list(refused)] = [REASONS.index(reason) for reason in refused.values()]
        for code in np.unique(reasons).tolist():
            self.report(bad & (reasons[edges.rows] == code), REASONS[code], routes, round)
        return without(edges, bad)

    def report(self, edges: Mask, reason: str, routes: Routes, round: int) -> None:
        """Once for each sender and reason."""
        chosen, reported = np.flatnonzero(edges), self._reported[REASONS.index(reason)]
        chosen = chosen[~reported[routes.trials[chosen], routes.senders[chosen]]]
        chosen = chosen[~routes.stage.corrupt[routes.receivers[chosen]]]
        for trial, sender in set(zip(routes.trials[chosen].tolist(), routes.senders[chosen].tolist(), strict=True)):
            reported[trial, sender] = True
            self._events.append({"trial": trial, "round": round, "kind": "rejected", "agent": sender, "reason": reason})


def spoil(table: Tensors, rows: Indices) -> None:
    """Fill rows with a message that any compressor can decode, and that decodes to NaN."""
    for part in table.values():
        part[torch.from_numpy(rows)] = torch.nan if part.is_floating_point() else part[0].clone()


def without(edges: Edges, dropped: Mask) -> Edges:
    return replace(edges, weights=np.where(dropped, 0, edges.weights)) if dropped.any() else edges
