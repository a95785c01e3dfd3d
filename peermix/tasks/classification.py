"""Neural networks that classify images, each trained on its agent's shard."""

import zlib
from dataclasses import replace
from typing import Annotated

import torch
from pydantic import Field
from torch import Tensor, nn

from peermix.arrays import Floats, Tensors
from peermix.errors import InputError
from peermix.kinds import Count, OneOrMany
from peermix.placement import Block
from peermix.randomness import derived_seed, generator
from peermix.tasks.base import Facts, Learner, Task
from peermix.tasks.data.augment import crop_and_flip
from peermix.tasks.data.base import Data, Samples
from peermix.tasks.models.base import Model
from peermix.tasks.models.mlp import Mlp
from peermix.tasks.network import Network
from peermix.tasks.partitions.base import Partition
from peermix.tasks.partitions.iid import Iid
from peermix.tasks.shards import Shard

TEST_BATCH = 256
AGENT_AND_ROUND_STRIDE = 0x9E3779B1  # odd, so that the 32 bits of a seed that torch uses do not repeat soon


class Classification(Task):
    has_labels = True

    kind: str = "classification"
    data: Data
    test_data: Data | None = None
    partition: Partition = Iid()
    model: OneOrMany[Model] = Mlp()
    batch_size: Annotated[Count, Field(le=2**20)] = 32
    augment: bool = False

    @property
    def models(self) -> list[Model]:
        return self.model if isinstance(self.model, list) else [self.model]

    @property
    def comparable(self) -> bool:
        return all(model == self.models[0] for model in self.models)

    def load(self, block: Block) -> Learner:
        train = self.data.load("train")
        return Classifier(self, block, train, _matched((self.test_data or self.data).load("test"), train))

    def summarize(self, evaluations: dict[str, Floats]) -> dict[str, Floats]:
        return {"accuracy": evaluations["accuracy"].mean(1), "worst_accuracy": evaluations["accuracy"].min(1)}


class Classifier(Learner):
    def __init__(self, task: Classification, block: Block, train: Samples, test: Samples) -> None:
        (self._seed,) = block.seeds
        self._task, self._agents, self._test, self._peak = task, block.agents, test, train.peak
        self._mean, self._std = _moments(train)
        self._dropout_seed = derived_seed(self._seed, "dropout")
        shards = task.partition.split(train.labels.numpy(), block.placement.agents, generator(self._seed, "partition"))
        self._shards = [
            Shard(train.inputs[shards[agent]], train.labels[shards[agent]], task.batch_size, self._seed, agent)
            for agent in block.agents
        ]
        self._networks = [self._build(model, train) for model in task.models]
        self._buffers = self._stack([network.initial_buffers for network in self._networks])
        self._loss_totals, self._batches = [0.0] * len(block), 0
        self._flipped_from: dict[int, int] = {}
        self.start_alike = task.comparable
        self.facts = Facts(
            parameters=max(len(network.initial) for network in self._networks),
            dtype="float32",
            rounds_per_epoch=len(train.labels) / block.placement.agents / task.batch_size,
            data_checksum=_checksum(train.inputs, train.labels, test.inputs, test.labels),
            for_summary={"input_mean": self._mean, "input_std": self._std, "classes": list(train.classes)},
        )

    def initial(self) -> Tensor:
        return self._stack([network.initial for network in self._networks])

    def gradient(self, x: Tensor, round: int) -> Tensor:
        gradient = torch.empty_like(x)
        for row in range(len(x)):
            network, loss = self._forward(x, row, round)
            network.differentiate(loss, out=gradient[row])
            network.save_buffers(self._buffers[row])
            self._loss_totals[row] += loss.item()
        self._batches += 1
        return gradient

    def loss(self, x: Tensor, round: int) -> Tensor:
        """The mean over the batches since the last call, which costs nothing; without any, the next batch's loss."""
        if self._batches:
            losses = [total / self._batches for total in self._loss_totals]
        else:
            with torch.no_grad():
                losses = [self._forward(x, row, round + 1)[1].item() for row in range(len(x))]
        self._loss_totals, self._batches = [0.0] * len(x), 0
        return torch.tensor(losses, dtype=torch.float64)

    def evaluate(self, x: Tensor) -> Tensors:
        states = zip(self.whole_state(x), self._agents, strict=True)
        return {"accuracy": torch.tensor([self._accuracy(*each) for each in states], dtype=torch.float64)}

    def evaluate_average(self, average: Tensor) -> Tensors:
        return {"average_model_accuracy": torch.tensor([self._accuracy(average[0], 0)], dtype=torch.float64)}

    def flip_labels(self, agents: tuple[int, ...], from_round: int) -> None:
        self._flipped_from = dict.fromkeys(agents, from_round)

    def whole_state(self, x: Tensor) -> Tensor:
        return torch.cat([x, self._buffers], 1) if self._buffers.numel() else x

    def state_dict(self, state: Tensor, agent: int) -> Tensors:
        return self._frozen(state, agent).state_dict()

    def _build(self, model: Model, train: Samples) -> Network:
        torch.default_generator.manual_seed(derived_seed(self._seed, "model"))
        module = model.build(tuple(train.inputs.shape[1:]), len(train.classes))
        if self._task.batch_size == 1 and any(isinstance(layer, nn.BatchNorm1d) for layer in module.modules()):
            raise InputError("task.batch_size: batch normalization needs at least 2 samples")
        return Network(module)

    def _stack(self, by_architecture: list[Tensor]) -> Tensor:
        """A row for each agent. Smaller architectures are padded with zeros."""
        padded = nn.utils.rnn.pad_sequence(by_architecture, batch_first=True)
        return padded[[agent % len(padded) for agent in self._agents]]

    def _network_of(self, agent: int) -> Network:
        return self._networks[agent % len(self._networks)]

    def _forward(self, x: Tensor, row: int, round: int) -> tuple[Network, Tensor]:
        agent = self._agents[row]
        inputs, labels = self._shards[row].batch(round)
        if agent in self._flipped_from and round >= self._flipped_from[agent]:
            labels = len(self._test.classes) - 1 - labels
        if self._task.augment:
            inputs = crop_and_flip(inputs, generator(self._seed, "augment", agent, round))
        network = self._network_of(agent)
        network.load(x[row], self._buffers[row], training=True)
        torch.default_generator.manual_seed(self._dropout_seed + agent * AGENT_AND_ROUND_STRIDE + round)
        return network, nn.functional.cross_entropy(network.module(self._scaled(inputs, self._peak)), labels)

    def _frozen(self, state: Tensor, agent: int) -> Network:
        network = self._network_of(agent)
        network.load(state, state[self.facts.parameters :], training=False)
        return network

    @torch.no_grad()
    def _accuracy(self, state: Tensor, agent: int) -> float:
        module = self._frozen(state, agent).module
        batches = (self._scaled(inputs, self._test.peak) for inputs in self._test.inputs.split(TEST_BATCH))
        guesses = torch.cat([module(batch).argmax(1) for batch in batches])
        return int((guesses == self._test.labels).sum()) / len(guesses)

    def _scaled(self, inputs: Tensor, peak: int) -> Tensor:
        return inputs.float().mul_(1 / (peak * self._std)).sub_(self._mean / self._std)


def _matched(test: Samples, train: Samples) -> Samples:
    """The test set, with its classes numbered as the training set's are."""
    if test.inputs.shape[1:] != train.inputs.shape[1:]:
        found, wanted = (" × ".join(map(str, each.inputs.shape[1:])) for each in (test, train))
        raise InputError(f"task: the test images are {found}, but the training images are {wanted}")
    if unknown := [name for name in test.classes if name not in train.classes]:
        raise InputError(f"task: the test set has classes that the training set lacks: {', '.join(unknown[:10])}")
    numbers = torch.tensor([train.classes.index(name) for name in test.classes])
    return replace(test, labels=numbers[test.labels], classes=train.classes)


def _moments(samples: Samples) -> tuple[float, float]:
    """The mean and standard deviation of all inputs, scaled to [0, 1]."""
    counts = torch.bincount(samples.inputs.reshape(-1)).double()
    shares, values = counts / counts.sum(), torch.arange(len(counts), dtype=torch.float64) / samples.peak
    mean = (shares * values).sum().item()
    std = (shares * (values - mean) ** 2).sum().sqrt().item()
    # Rounded, so that workers on different processors agree.
    return round(mean, 6), round(std, 6) or 1.0


def _checksum(*tensors: Tensor) -> int:
    checksum = 0
    for tensor in tensors:
        checksum = zlib.crc32(tensor.contiguous().numpy().data, checksum)
    return checksum
