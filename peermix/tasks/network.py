"""One `nn.Module` that any number of agents take turns in."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from peermix.arrays import Tensors
from peermix.tasks.fast_linear import accelerate


@dataclass(frozen=True)
class Layer:
    """The weights of a linear or convolutional layer, without its biases."""

    columns: slice  # of an agent's row
    fan_in: int

    @property
    def size(self) -> int:
        return int(self.columns.stop - self.columns.start)


class Network:
    """An agent's numbers are copied in before each use.

    Every agent therefore computes on the same shapes at the same addresses, which keeps its bits independent of its
    row in the block. Rows may be longer than this architecture needs.
    """

    def __init__(self, module: nn.Module) -> None:
        accelerate(module)
        self.module = module
        self._trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
        self._buffers = list(module.buffers())
        self._flat = nn.utils.parameters_to_vector(self._trainable).detach()
        nn.utils.vector_to_parameters(self._flat, self._trainable)
        self.initial = self._flat.clone()
        self.initial_buffers = torch.empty(sum(buffer.numel() for buffer in self._buffers), dtype=torch.float64)
        self.save_buffers(self.initial_buffers)

    def load(self, parameters: Tensor, buffers: Tensor, training: bool) -> None:
        if self.module.training != training:
            self.module.train(training)
        self._flat.copy_(parameters[: len(self._flat)])
        for buffer, values in self._beside_buffers(buffers):
            buffer.data.copy_(values)  # unseen by autograd, which may hold another agent's pass

    def save_buffers(self, buffers: Tensor) -> None:
        for buffer, values in self._beside_buffers(buffers):
            values.copy_(buffer)

    def differentiate(self, loss: Tensor, out: Tensor) -> None:
        parts = torch.autograd.grad(loss, self._trainable, materialize_grads=True)
        torch.cat([part.reshape(-1) for part in parts], out=out[: len(self._flat)])
        out[len(self._flat) :] = 0

    def layers(self) -> list[Layer]:
        weights = {id(each.weight) for each in self.module.modules() if isinstance(each, nn.Linear | nn.Conv2d)}
        layers, start = [], 0
        for parameter in self._trainable:
            if id(parameter) in weights:
                layers.append(Layer(slice(start, start + parameter.numel()), fan_in=parameter[0].numel()))
            start += parameter.numel()
        return layers

    def state_dict(self) -> Tensors:
        return {name: tensor.clone() for name, tensor in self.module.state_dict().items()}

    def _beside_buffers(self, row: Tensor) -> list[tuple[Tensor, Tensor]]:
        pairs, start = [], 0
        for buffer in self._buffers:
            pairs.append((buffer, row[start : start + buffer.numel()].view_as(buffer)))
            start += buffer.numel()
        return pairs
