"""The samples that a block of agents holds: a shard each, the test set, and any public inputs."""

import zlib
from dataclasses import replace
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Indices, Tensors
from peermix.errors import InputError
from peermix.placement import Block
from peermix.randomness import generator
from peermix.sites.shares import Shares, shares_of
from peermix.tasks.base import Facts
from peermix.tasks.data.augment import crop_and_flip
from peermix.tasks.data.base import Samples
from peermix.tasks.data.scaling import moments_of
from peermix.tasks.data.site import SiteData
from peermix.tasks.shards import Shard
lazy from peermix.tasks.supervised import Supervised

PROBE_SHARE, MOST_HELD_OUT = 0.1, 5000
COLUMNS_AT_ONCE = 128


class Columns(NamedTuple):
    """Each coordinate of the scaled and flattened training inputs, in float64."""

    lowest: Tensor
    mean: Tensor
    std: Tensor


class Holdings:
    """With `probe`, also public inputs that all agents know: `probe_data`, or else a part held out of all shards."""

    def __init__(self, task: Supervised, block: Block, probe: bool = False) -> None:
        (self.seed,), self._task, self._agents = block.seeds, task, block.agents
        self._population = block.placement.agents
        shares = shares_of(task, task.data) if isinstance(task.data, SiteData) else None
        train, test = shares.splits[block.agents[0]] if shares else task.load_splits()
        if task.numeric_labels == bool(train.classes):
            has, wants = ("classes", "a number") if train.classes else ("no classes", "a class")
            raise InputError(f"task.data: `{task.data.kind}` has {has}, but `{task.kind}` predicts {wants}")
        self.test, self._encoding, self.outputs = _matched(test, train), train.encoding, len(train.classes) or 1
        self.shape, self.classes, self._peak = tuple(train.inputs.shape[1:]), train.classes, train.peak
        if task.augment and len(self.shape) == 1:
            raise InputError(f"task.augment: crops and mirrors images, but `{task.data.kind}` has vectors of features")
        self._ready = train.ready
        self._own_tests: list[tuple[slice, Samples]] = []  # for each agent: its part of `test`, where they differ
        self._own_checksum = 0
        if shares:
            self._take_own(shares, train, probe)
        else:
            self._deal_out(train, probe)

    @property
    def relative_sizes(self) -> list[float]:
        """Of the shards, to the mean of all agents'."""
        return [len(shard) * self._population / self.dealt for shard in self.shards]

    def facts(self, parameters: int) -> Facts:
        usage = {"input_mean": self._mean, "input_std": self._std, "classes": list(self.classes)}
        return Facts(
            parameters=parameters,
            dtype="float32",
            rounds_per_epoch=self.dealt / self._population / self._task.batch_size,
            data_checksum=self._checksum,
            own_checksum=self._own_checksum,
            own_tests=bool(self._own_tests),
            for_summary=usage | ({"table": self._encoding.as_document()} if self._encoding else {}),
        )

    def batch(self, row: int, tick: int) -> tuple[Tensor, Tensor]:
        """An agent's inputs, as they are stored, and their labels."""
        inputs, labels = self.shards[row].batch(tick)
        return self.augmented(inputs, row, tick), labels

    def flipped(self, labels: Tensor) -> Tensor:
        return len(self.classes) - 1 - labels

    def augmented(self, inputs: Tensor, row: int, number: int) -> Tensor:
        if not self._task.augment:
            return inputs
        return crop_and_flip(inputs, generator(self.seed, "augment", self._agents[row], number))

    def probe_batch(self, round: int) -> Tensor:
        """Scaled, and the same for all agents."""
        return self.scaled(self._probe.batch(round)[0], self._probe_peak)

    def scaled(self, inputs: Tensor, peak: int | None = None) -> Tensor:
        """Stored inputs as a model takes them. `peak` is for those of another set than the training set."""
        if self._ready:
            return inputs.clone()
        factor = 1 / ((peak or self._peak) * self._std)
        return inputs.to(torch.float32, copy=True).mul_(factor).sub_(self._mean / self._std)

    def columns(self) -> Columns:
        """Reads the whole training set again. Sites have only the test set in common, so it stands in for theirs."""
        known = self.test if isinstance(self._task.data, SiteData) else self._task.load_splits()[0]
        inputs = known.inputs.flatten(1)
        parts = []
        for some in inputs.split(COLUMNS_AT_ONCE, 1):
            values = self.scaled(some, known.peak).numpy()
            parts.append([values.min(0), values.mean(0, dtype=np.float64), values.std(0, dtype=np.float64)])
        return Columns(*torch.from_numpy(np.concatenate(parts, 1)))

    def score(self, outputs: Tensor) -> Tensors:
        """From [agents, test inputs, outputs] to each agent's metrics.

        Where each has test samples of its own, one model's outputs are scored for each of them.
        """
        if self._own_tests:
            paired = zip(outputs.expand(len(self.shards), -1, -1), self._own_tests, strict=True)
            scores = [self._task.scores(each[part], test) for each, (part, test) in paired]
        else:
            scores = [self._task.scores(each, self.test) for each in outputs]
        return {name: torch.tensor([each[name] for each in scores], dtype=torch.float64) for name in scores[0]}

    def _deal_out(self, train: Samples, probe: bool) -> None:
        task = self._task
        self._mean, self._std = (0.0, 1.0) if train.ready else moments_of(train)
        self._checksum = _checksum(train.inputs, train.labels, self.test.inputs, self.test.labels)
        dealt = self._set_probe_aside(train) if probe else np.arange(len(train.labels))
        self.dealt, labels = len(dealt), train.labels.numpy()[dealt]
        labels = task.partition.labels_for(labels) if task.numeric_labels else labels
        parts = task.partition.split(labels, self._population, generator(self.seed, "partition"))
        self.shards = [
            Shard(train.inputs[own], train.labels[own], task.batch_size, self.seed, agent)
            for agent, own in ((agent, dealt[parts[agent]]) for agent in self._agents)
        ]

    def _take_own(self, shares: Shares, like: Samples, probe: bool) -> None:
        task, pixels, splits = self._task, shares.agreement.pixels, shares.splits
        self._mean, self._std = (pixels.mean, pixels.std) if pixels else (0.0, 1.0)
        self._checksum = _checksum(self.test.inputs, self.test.labels) if task.test_data else 0
        self._own_checksum = _checksum(*(part for pair in splits.values() for each in pair for part in _parts(each)))
        self.dealt = shares.agreement.rows
        self.shards = [Shard(*_parts(splits[agent][0]), task.batch_size, self.seed, agent) for agent in self._agents]
        if probe:
            self._set_probe_aside(like)
        if not task.test_data:
            # In a rehearsal every block runs all agents' test samples, so that placement changes no bit.
            tests = [test for _, test in splits.values()]
            inputs, labels = (torch.cat(parts) for parts in zip(*map(_parts, tests), strict=True))
            self.test = replace(self.test, inputs=inputs, labels=labels)
            ends = pairwise(accumulate((len(test.labels) for test in tests), initial=0))
            places = {agent: slice(*each) for agent, each in zip(splits, ends, strict=True)}
            self._own_tests = [(places[agent], splits[agent][1]) for agent in self._agents]

    def _set_probe_aside(self, train: Samples) -> Indices:
        """Returns the training samples that are left to deal out."""
        if self._task.probe_data:
            source, dealt = self._task.load_probe(self._task.probe_data, train), np.arange(len(train.labels))
            _require_same_shape(source, train, "probe")
            inputs, self._checksum = source.inputs, self._checksum ^ _checksum(source.inputs)
        else:
            assert not isinstance(self._task.data, SiteData)  # its samples are not public
            order = generator(self.seed, "probe").permutation(len(train.labels))
            held_out, dealt = np.split(order, [max(1, min(MOST_HELD_OUT, int(PROBE_SHARE * len(order))))])
            source, inputs, dealt = train, train.inputs[held_out], np.sort(dealt)
        self._probe = Shard(inputs, torch.zeros(len(inputs)), self._task.batch_size, self.seed, agent=2**31)
        self._probe_peak = source.peak
        return dealt


def _require_same_shape(other: Samples, train: Samples, name: str) -> None:
    if other.inputs.shape[1:] != train.inputs.shape[1:]:
        found, wanted = (_in_words(each.inputs.shape[1:]) for each in (other, train))
        raise InputError(f"task: the {name} inputs are {found}, but the training inputs are {wanted}")


def _in_words(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} features" if len(shape) == 1 else f"images of {' × '.join(map(str, shape))}"


def _matched(test: Samples, train: Samples) -> Samples:
    """The test set, with its classes numbered as the training set's are."""
    _require_same_shape(test, train, "test")
    if test.classes == train.classes:
        return test
    if unknown := [name for name in test.classes if name not in train.classes]:
        raise InputError(f"task: the test set has classes that the training set lacks: {', '.join(unknown[:10])}")
    numbers = torch.tensor([train.classes.index(name) for name in test.classes])
    return replace(test, labels=numbers[test.labels], classes=train.classes)


def _parts(samples: Samples) -> tuple[Tensor, Tensor]:
    return samples.inputs, samples.labels


def _checksum(*tensors: Tensor) -> int:
    checksum = 0
    for tensor in tensors:
        checksum = zlib.crc32(tensor.contiguous().numpy().data, checksum)
    return checksum
