import math

from torch import nn

from peermix.plugin import Count, Model


class GatedMlp(Model):
    """One hidden layer of gated linear units."""

    kind: str = "gated-mlp"
    width: Count = 32

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        hidden = nn.Linear(math.prod(shape), 2 * self.width)
        return nn.Sequential(nn.Flatten(), hidden, nn.GLU(), nn.Linear(self.width, classes))
