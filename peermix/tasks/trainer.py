"""A neural network for each agent of a block."""

import threading
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from peermix.arrays import Mask, Tensors
from peermix.devices import seed_generator
from peermix.errors import InputError
from peermix.limits import check_model
from peermix.placement import Block
from peermix.randomness import derived_seed
from peermix.tasks.base import EVERYONE, Learner
from peermix.tasks.dense import Dense
from peermix.tasks.holdings import Holdings
from peermix.tasks.models.base import Model
from peermix.tasks.network import Network, check_fit
from peermix.tasks.running_loss import RunningLoss
from peermix.tasks.stack import stack_for
lazy from peermix.tasks.supervised import Supervised

TEST_BATCH = 256
AGENT_AND_TICK_STRIDE = 0x9E3779B1  # odd, so that the 32 bits of a seed that torch uses do not repeat soon

# Torch's generator belongs to the process, in which several blocks may run.
_seeded = threading.Lock()


class Trainer(Learner):
    """An agent's passes may interleave with other agents': `take_turn` puts its numbers back before each."""

    saved: ClassVar[tuple[str, ...]] = ("_buffers", "_running_loss")

    def __init__(self, task: Supervised, block: Block, holdings: Holdings) -> None:
        self._task, self._agents, self._device, self.holdings = task, block.agents, block.device, holdings
        self._dropout_seed = derived_seed(holdings.seed, "dropout")
        self.networks = [self._build(model) for model in task.models]
        parameters = max(len(network.initial) for network in self.networks)
        check_model(parameters, len(block) if block.device.type == "cpu" else 0)
        self._buffers = self._rows_of([network.initial_buffers for network in self.networks])
        self._running_loss = RunningLoss(len(block))
        self._dense = Dense.of(self.networks[0].module, task)
        self._stacked = self._dense and stack_for(self._dense, task, block, holdings)
        self.flip_labels((), from_tick=1)
        self.start_alike, self.frozen_names = task.comparable, self.networks[0].frozen_names
        self.facts = holdings.facts(parameters=parameters)

    def initial(self) -> Tensor:
        return self._rows_of([network.initial for network in self.networks])

    def gradient(self, x: Tensor, tick: int, rows: slice = EVERYONE) -> Tensor:
        gradient = torch.empty_like(x[rows])
        if self._stacked and rows == EVERYONE:
            self._running_loss.add(rows, self._stacked.differentiate(x, tick, self._flipped_at(tick), gradient))
            return gradient
        for place, row in enumerate(range(len(x))[rows]):
            self._differentiate(x[row], row, tick, gradient[place])
        return gradient

    def take_turn(self, parameters: Tensor, row: int) -> Network:
        network = self._network_of(self._agents[row])
        network.load(parameters, self._buffers[row], training=True)
        return network

    def outputs(self, row: int, scaled: Tensor, tick: int) -> Tensor:
        """A pass of the agent whose turn it is. It leaves no trace in that agent's batch statistics."""
        agent = self._agents[row]
        with _seeded:
            seed_generator(self._device, self._dropout_seed + agent * AGENT_AND_TICK_STRIDE + tick)
            outputs: Tensor = self._network_of(agent).module(scaled.to(self._device))
        return outputs

    def supervised(self, row: int, scaled: Tensor, labels: Tensor, tick: int) -> tuple[Tensor, Tensor]:
        """The loss and the outputs of a training pass, which must be the first of its turn."""
        outputs = self.outputs(row, scaled, tick)
        loss = self._task.loss(outputs, labels.to(self._device))
        self._network_of(self._agents[row]).save_buffers(self._buffers[row])
        self._running_loss.add(row, loss.item())
        return loss, outputs

    @torch.no_grad()
    def loss(self, x: Tensor, tick: int) -> Tensor:
        """The mean over the batches since the last call; without any, the next batch's loss."""

        def next_loss(row: int) -> float:
            self.take_turn(x[row], row)
            inputs, labels = self._batch(row, tick + 1)
            return self._task.loss(self.outputs(row, inputs, tick + 1), labels.to(self._device)).item()

        return self._running_loss.take(next_loss)

    def evaluate(self, x: Tensor) -> Tensors:
        return self.score(self.test_outputs(x))

    def evaluate_average(self, average: Tensor) -> Tensors:
        scores = self.score(self._test_outputs(average[0], 0)[None])
        return {f"average_model_{name}": each for name, each in scores.items()}

    def test_outputs(self, x: Tensor) -> Tensor:
        states, outputs = self.whole_state(x), list[Tensor]()
        for row, agent in enumerate(self._agents):
            as_before = row and self.start_alike and torch.equal(states[row], states[row - 1])  # as in round 0
            outputs.append(outputs[-1] if as_before else self._test_outputs(states[row], agent))
        return torch.stack(outputs)

    def score(self, outputs: Tensor) -> Tensors:
        return self.holdings.score(outputs)

    def vote(self, outputs: Tensor) -> Tensor:
        return outputs if self._task.numeric_labels else super().vote(outputs)

    def outputs_for(self, votes: Tensor) -> Tensor:
        return votes if self._task.numeric_labels else super().outputs_for(votes)

    def flip_labels(self, agents: tuple[int, ...], from_tick: int) -> None:
        self._flipping, self._flipping_from = np.isin(self._agents, agents), from_tick

    def whole_state(self, x: Tensor) -> Tensor:
        return torch.cat([x, self._buffers], 1) if self._buffers.numel() else x

    def state_dict(self, state: Tensor, agent: int) -> Tensors:
        return self._frozen(state, agent).state_dict()

    def _differentiate(self, parameters: Tensor, row: int, tick: int, out: Tensor) -> None:
        inputs, labels = self._batch(row, tick)
        if self._dense:
            loss = self._dense.differentiate(parameters, inputs.to(self._device), labels.to(self._device), out)
            self._running_loss.add(row, loss)
        else:
            self.take_turn(parameters, row).differentiate(self.supervised(row, inputs, labels, tick)[0], out)

    def _build(self, model: Model) -> Network:
        with _seeded:
            torch.default_generator.manual_seed(derived_seed(self.holdings.seed, "model"))
            module = model.build(self.holdings.shape, self.holdings.outputs)
            check_fit(module, self.holdings.scaled(self.holdings.test.inputs[:2]), self.holdings.outputs)
        if self._task.batch_size == 1 and any(isinstance(layer, nn.BatchNorm1d) for layer in module.modules()):
            raise InputError("task.batch_size: batch normalization needs at least 2 samples")
        return Network(module, self._device)

    def _rows_of(self, by_architecture: list[Tensor]) -> Tensor:
        """A row for each agent. Smaller architectures are padded with zeros."""
        padded = nn.utils.rnn.pad_sequence(by_architecture, batch_first=True)
        return padded[[agent % len(padded) for agent in self._agents]]

    def _network_of(self, agent: int) -> Network:
        return self.networks[agent % len(self.networks)]

    def _flipped_at(self, tick: int) -> Mask:
        return self._flipping & (tick >= self._flipping_from)

    def _batch(self, row: int, tick: int) -> tuple[Tensor, Tensor]:
        inputs, labels = self.holdings.batch(row, tick)
        if self._flipping[row] and tick >= self._flipping_from:
            labels = self.holdings.flipped(labels)
        return self.holdings.scaled(inputs), labels

    def _frozen(self, state: Tensor, agent: int) -> Network:
        network = self._network_of(agent)
        network.load(state, state[self.facts.parameters :], training=False)
        return network

    @torch.no_grad()
    def _test_outputs(self, state: Tensor, agent: int) -> Tensor:
        module, test = self._frozen(state, agent).module, self.holdings.test
        batches = (self.holdings.scaled(inputs.to(self._device), test.peak) for inputs in test.inputs.split(TEST_BATCH))
        return torch.cat([module(inputs) for inputs in batches]).cpu()
