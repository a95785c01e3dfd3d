"""A small convolutional network."""

from torch import nn

from peermix.tasks.models.base import Model
from peermix.tasks.models.layout import with_channels_last

WIDEST_FEATURE_MAP = 8


class Cnn(Model):
    """Two stages that each halve the image, or more for large images, and then a linear layer."""

    kind: str = "cnn"

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        self._require_images(shape)
        channels, height, width = shape
        layers: list[nn.Module] = []
        stages = 0
        while stages < 2 or max(height, width) > WIDEST_FEATURE_MAP:
            filters = 32 if stages else 16
            layers += [nn.Conv2d(channels, filters, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2, ceil_mode=True)]
            channels, height, width = filters, (height + 1) // 2, (width + 1) // 2
            stages += 1
        return with_channels_last(nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * height * width, classes)))
