"""Backpropagation through linear layers and ReLUs, written out: autograd would cost a quarter more."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from peermix.tasks import fast_linear
from peermix.tasks.models.linear import is_linear_model
from peermix.tasks.models.mlp import FlatSequential
lazy from peermix.tasks.supervised import Supervised

Product = Callable[[Tensor, Tensor], Tensor]  # left · rightᵀ


def plain_product(left: Tensor, right: Tensor) -> Tensor:
    return left @ right.mT


class Dense:
    """A `linear` model, or an `mlp` without batch normalization."""

    def __init__(self, module: nn.Module, task: Supervised) -> None:
        self._task, self._has_onednn = task, fast_linear.pays_off(next(module.parameters()).device)
        self.shapes = [parameter.shape for parameter in module.parameters()]
        self.widths = [shape.numel() for shape in self.shapes]

    @classmethod
    def of(cls, module: nn.Module, task: Supervised) -> Dense | None:
        layers = list(module) if type(module) is FlatSequential else [module] if is_linear_model(module) else []
        plain = layers and all(isinstance(layer, nn.Linear | nn.ReLU) for layer in layers)
        trainable = all(parameter.requires_grad for parameter in module.parameters())
        return cls(module, task) if plain and trainable and task.comparable else None

    def differentiate(self, row: Tensor, inputs: Tensor, labels: Tensor, out: Tensor) -> float:
        """Writes one agent's gradient to `out`, and returns its loss."""
        # Only oneDNN's bits do not depend on where the row lies.
        row, product = (row, fast_linear.product) if self._has_onednn else (row.clone(), plain_product)
        parameters = [part.view(shape) for part, shape in zip(row.split(self.widths), self.shapes, strict=True)]
        loss, parts = self.backpropagate(parameters, inputs.flatten(1), labels, product)
        torch.cat([part.view(-1) for part in parts], out=out)
        return loss.item()

    def backpropagate(
        self, parameters: Sequence[Tensor], inputs: Tensor, labels: Tensor, product: Product
    ) -> tuple[Tensor, list[Tensor]]:
        """The loss, and its gradient for each parameter. All tensors may have a first dimension for agents.

        Activations are [features, samples], in which a softmax over few classes still vectorizes.
        """
        weights, biases, activations = parameters[::2], parameters[1::2], [inputs.mT]
        for weight, bias in zip(weights, biases, strict=True):
            z = product(weight, activations[-1].mT).add_(bias.unsqueeze(-1))
            activations.append(z if weight is weights[-1] else z.relu_())
        loss, delta = self._task.loss_and_slope(activations.pop(), labels)
        gradients: list[Tensor] = []
        for weight, below in zip(weights[::-1], activations[::-1], strict=True):
            gradients[:0] = product(delta, below), delta.sum(-1)
            if weight is not weights[0]:
                delta = torch.ops.aten.threshold_backward.default(product(weight.mT, delta.mT), below, 0)
        return loss, gradients
