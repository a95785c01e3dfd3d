"""Our own rule, with nothing to tune: it clips each edge, and fades out those that pull steadily.

docs/defences.md gives the reasons for each part, and its assumptions."""

import math
from typing import NamedTuple

import numpy as np
from torch import Tensor

from peermix.aggregators.base import Aggregator
from peermix.arrays import Floats, Indices, Mask, Memory
from peermix.inbox import Inbox
from peermix.primitives import square_norms
from peermix.topologies.graph import Graph

RATE = 0.1  # of every running mean
WARM_UP = 30  # rounds in which the scale may still rise
TIGHT, LOOSE = 1.5, 16.0  # the least and the greatest slack
SPARSE = 2400.0  # how much more slack an edge between poorly linked agents may earn
GROWTH = 1.002  # of the slack, in a round in which the scale holds still
HORIZON = 30.0  # times the largest scale seen: beyond this a pull fades
TINY, HUGE = 1e-300, 1e150


class Guard(NamedTuple):
    """What each receiver remembers."""

    origin: Tensor  # where it started
    need: Floats  # the length of an edge that would just carry its own step
    level: Floats  # how long its edges have been lately
    scale: Floats  # the lowest level so far
    slack: Floats  # how many scales an edge may be long
    peak: Floats  # the largest scale + need so far
    trends: Floats  # [2, edges]: how steadily each edge pulls along x − origin, and along x
    edges: Indices  # their keys
    age: int = 0


class Guarded(Aggregator):
    """Clips each edge at a radius that neighbours can lower but never raise, and fades out edges that pull steadily."""

    reads_steps = True

    kind: str = "guarded"

    @np.errstate(over="ignore", invalid="ignore")  # in a diverging run
    def pull(self, inbox: Inbox, memory: Memory) -> Tensor:
        edges, i, root_d = inbox.edges, inbox.edges.receivers, math.sqrt(inbox.table.shape[1])
        degree, sender_degree = np.maximum(edges.degrees, 1)[i], np.maximum(edges.sender_degrees, 1)

        # Edges are judged as if their weights were Metropolis's, so that hubs count for little.
        stretch = edges.weights * (1 + np.maximum(degree, sender_degree))
        metropolis = (edges.weights > 0) / (1 + np.maximum(degree, sender_degree))
        heard = edges.total(metropolis)
        vote = metropolis / (heard + TINY)[i]
        distance = inbox.distances(inbox.own)
        length = stretch * np.minimum(distance, HUGE)
        need = inbox.steps / np.where(heard > 0, heard, 1)
        guard = Guard(*memory["guard"]) if memory else _first_guard(inbox, length, vote, need)

        # Clip, and let go of what is absurdly far.
        need = _follow(guard.need, need)
        peak = np.maximum(guard.peak, guard.scale + need)
        most_slack = TIGHT + SPARSE / root_d / (degree * sender_degree**2)
        radius = need[i] + np.minimum(guard.slack[i], most_slack) * guard.scale[i]
        clip = _within(radius, length)
        keep = clip * _within(((1 + HORIZON / root_d) * peak)[i], length) * (distance < HUGE)

        # In many dimensions honest edges look alike, both in length and in trend.
        trends = edges.carried(guard.trends, guard.edges)
        if root_d > 1:
            margin = radius / root_d
            keep = np.minimum(keep, _within(edges.median(length, vote)[i] + margin, length))
            along = np.array([_along(inbox, probe) for probe in (inbox.own - guard.origin, inbox.own)])
            trends = _follow(trends, keep * stretch * along)
            oddness = np.hypot(*(trend - edges.median(trend, vote)[i] for trend in trends))
            keep = keep * _within(edges.median(oddness, vote)[i] + margin, oddness)

        # The scale only falls, and slack is earned while it holds still.
        seen = np.maximum(edges.total(vote * clip * length), need)
        level = np.where(heard > 0, _follow(guard.level, seen), guard.level)
        slack = np.clip(guard.slack * GROWTH * _within(level, guard.scale), TIGHT, LOOSE)
        scale = level if guard.age < WARM_UP else np.minimum(guard.scale, level)
        memory["guard"] = Guard(guard.origin, need, level, scale, slack, peak, trends, edges.keys, guard.age + 1)
        return inbox.weighted_pull(edges.weights * keep)

    def withstands(self, graph: Graph, lying: Mask) -> Mask:
        """Liars may hold a third of the votes. With more, they can stretch the scale while it may still rise."""
        vote = 1 / (1 + np.maximum(graph.degrees[graph.receivers], graph.degrees[graph.senders]))
        return graph.total(vote * lying) <= graph.total(vote) * (1 / 3 + 1e-9)


def _first_guard(inbox: Inbox, length: Floats, vote: Floats, need: Floats) -> Guard:
    # Also by equal votes, so that one heavy edge cannot set the scale.
    scale = np.minimum(inbox.edges.median(length, vote), inbox.edges.median(length, np.sign(vote)))
    slack, peak, trends = np.full_like(scale, TIGHT), np.zeros_like(scale), np.zeros((2, len(length)))
    return Guard(inbox.own.clone(), need, scale, scale, slack, peak, trends, inbox.edges.keys)


def _along(inbox: Inbox, probe: Tensor) -> Floats:
    """The part of each x_j − x_i that lies along its receiver's probe."""
    parts = inbox.projections(probe) / np.sqrt(square_norms(probe).numpy() + TINY)[inbox.edges.receivers]
    return np.asarray(np.nan_to_num(parts).clip(-HUGE, HUGE))


def _follow(mean: Floats, latest: Floats) -> Floats:
    return mean + RATE * (latest - mean)


def _within(limit: Floats, size: Floats) -> Floats:
    """The factor that brings `size` within `limit`: min(1, limit / size)."""
    return (np.minimum(limit, size) + TINY) / (size + TINY)
