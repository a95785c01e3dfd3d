"""The 20-layer residual network for CIFAR-10 (He et al. 2016)."""

from collections import OrderedDict
from itertools import pairwise

from torch import Tensor, nn
from torch.nn import functional

from peermix.tasks.models.base import Model
from peermix.tasks.models.layout import with_channels_last

WIDTHS = (16, 16, 16, 16, 32, 32, 32, 64, 64, 64)  # the stem, then nine blocks


class ResNet20(Model):
    kind: str = "resnet20"

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        self._require_images(shape)
        parts = OrderedDict(
            stem=nn.Sequential(*_normalized_convolution(shape[0], WIDTHS[0]), nn.ReLU()),
            blocks=nn.Sequential(*(ResidualBlock(before, after) for before, after in pairwise(WIDTHS))),
            pool=nn.AdaptiveAvgPool2d(1),
            flatten=nn.Flatten(),
            head=nn.Linear(WIDTHS[-1], classes),
        )
        return with_channels_last(nn.Sequential(parts))


class ResidualBlock(nn.Module):
    """A block that widens also halves the image. Its shortcut then subsamples and pads, and has no parameters."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.added_channels = out_channels - in_channels
        self.residual = nn.Sequential(
            *_normalized_convolution(in_channels, out_channels, stride=2 if self.added_channels else 1),
            nn.ReLU(),
            *_normalized_convolution(out_channels, out_channels),
        )

    def forward(self, inputs: Tensor) -> Tensor:
        shortcut = inputs
        if self.added_channels:
            shortcut = functional.pad(inputs[:, :, ::2, ::2], (0, 0, 0, 0, 0, self.added_channels))
        return functional.relu(self.residual(inputs) + shortcut)


def _normalized_convolution(in_channels: int, out_channels: int, stride: int = 1) -> list[nn.Module]:
    convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return [convolution, nn.BatchNorm2d(out_channels)]
