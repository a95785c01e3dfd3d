"""One `nn.Module` that any number of agents take turns in."""

from dataclasses import dataclass
from itertools import accumulate, pairwise

import torch
from torch import Tensor, nn

from peermix.arrays import Tensors
from peermix.errors import InputError
from peermix.tasks.fast_linear import OneDnnLinear, accelerate, pays_off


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
    row in the block. Only oneDNN, to which addresses make no difference, reads weights where they lie.
    Rows may be longer than this architecture needs.

    Frozen parameters stay here, and are in no agent's row. Nor are the statistics of a frozen batch norm, which keeps
    to eval mode.
    """

    def __init__(self, module: nn.Module, device: torch.device) -> None:
        self.module = module.to(device)
        if pays_off(device):
            accelerate(module)
        self._trainable = [parameter for parameter in module.parameters() if parameter.requires_grad]
        if not self._trainable:
            raise InputError("task.model: has no trainable parameters")
        self._frozen_norms = [layer for layer in module.modules() if _is_frozen_norm(layer)]
        frozen = {id(parameter) for parameter in module.parameters() if not parameter.requires_grad}
        frozen |= {id(buffer) for layer in self._frozen_norms for buffer in layer.buffers()}
        self.frozen_names = {name for name, part in module.state_dict(keep_vars=True).items() if id(part) in frozen}
        self._buffers = [buffer for buffer in module.buffers() if id(buffer) not in frozen]
        self._recurrent = any(isinstance(layer, nn.RNNBase) for layer in module.modules())
        self._set_mode(training=True)
        self._flat = nn.utils.parameters_to_vector(self._trainable).detach()
        nn.utils.vector_to_parameters(self._flat, self._trainable)
        self.initial = self._flat.clone()
        in_place = {id(layer.weight) for layer in module.modules() if type(layer) is OneDnnLinear}
        self._in_place = [(each, columns) for each, columns in self._columns() if id(each) in in_place]
        bounds = [0, *(end for _, columns in self._in_place for end in (columns.start, columns.stop)), len(self._flat)]
        self._copied = [slice(*ends) for ends in zip(bounds[::2], bounds[1::2], strict=True)]
        self.initial_buffers = self._flat.new_empty(
            sum(buffer.numel() for buffer in self._buffers), dtype=torch.float64
        )
        self.save_buffers(self.initial_buffers)

    def load(self, parameters: Tensor, buffers: Tensor, training: bool) -> None:
        if self._training != training:
            self._set_mode(training)
        for columns in self._copied:
            self._flat[columns] = parameters[columns]
        if self._recurrent:  # `flatten_parameters` may have moved its weights to a buffer of cuDNN's
            nn.utils.vector_to_parameters(self._flat, self._trainable)
        for weight, columns in self._in_place:
            weight.data = parameters[columns].float().view_as(weight)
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
        return [Layer(columns, fan_in=each[0].numel()) for each, columns in self._columns() if id(each) in weights]

    def state_dict(self) -> Tensors:
        return {name: tensor.to("cpu", copy=True) for name, tensor in self.module.state_dict().items()}

    def _columns(self) -> list[tuple[nn.Parameter, slice]]:
        ends = pairwise(accumulate((each.numel() for each in self._trainable), initial=0))
        return [(each, slice(*own)) for each, own in zip(self._trainable, ends, strict=True)]

    def _set_mode(self, training: bool) -> None:
        self._training = training
        self.module.train(training)
        for layer in self._frozen_norms:
            layer.eval()

    def _beside_buffers(self, row: Tensor) -> list[tuple[Tensor, Tensor]]:
        pairs, start = [], 0
        for buffer in self._buffers:
            pairs.append((buffer, row[start : start + buffer.numel()].view_as(buffer)))
            start += buffer.numel()
        return pairs


def _is_frozen_norm(layer: nn.Module) -> bool:
    if not isinstance(layer, nn.modules.batchnorm._BatchNorm):
        return False
    return layer.affine and not any(parameter.requires_grad for parameter in layer.parameters())


@torch.no_grad()
def check_fit(module: object, inputs: Tensor, outputs: int) -> None:
    """Refuse a model that cannot turn a batch of these inputs into rows of at least so many outputs."""
    if not isinstance(module, nn.Module):
        raise InputError(f"task.model: must be an `nn.Module`, but is a {type(module).__name__}")
    batch = f"a {str(inputs.dtype).removeprefix('torch.')} batch of shape {list(inputs.shape)}"
    try:
        found = module.eval()(inputs)
    except (RuntimeError, ValueError, TypeError, IndexError) as error:
        raise InputError(f"task.model: fails on {batch}: {error}") from error
    if not (isinstance(found, Tensor) and found.dim() == 2 and len(found) == len(inputs) and found.shape[1] >= outputs):
        gives = list(found.shape) if isinstance(found, Tensor) else f"a {type(found).__name__}"
        raise InputError(f"task.model: turns {batch} into {gives}, not a tensor of shape {[len(inputs), outputs]}")
