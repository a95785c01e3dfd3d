"""What a model provides."""

from abc import abstractmethod

from torch import nn

from peermix.kinds import Kind


class Model(Kind):
    @abstractmethod
    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        """A network from a batch of inputs, each of `shape`, to logits. The caller has seeded torch's generator."""
