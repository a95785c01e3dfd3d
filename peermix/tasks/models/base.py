"""What a model provides."""

from abc import abstractmethod

from torch import nn

from peermix.errors import InputError
from peermix.kinds import Kind


class Model(Kind):
    @abstractmethod
    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        """A network from a batch of inputs, each of `shape`, to logits. The caller has seeded torch's generator."""

    def _require_images(self, shape: tuple[int, ...]) -> None:
        if len(shape) == 1:
            raise InputError(
                f"task.model: `{self.kind}` needs images, but the inputs are vectors of {shape[0]} features; "
                "choose linear, mlp or two-layer"
            )
