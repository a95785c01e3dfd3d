"""Needs `pip install huggingface-hub`, unless the spec gives the weights' `path`.

The weights are timm/resnet18.a1_in1k, from the authors of PyTorch Image Models, trained on ImageNet.
"""

from functools import partial
from pathlib import Path
from typing import Literal

from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.models import resnet18

from peermix.plugin import Count, InputError, Model, SpecPath

Layer = Literal["layer1", "layer2", "layer3", "layer4"]


class PretrainedResnet(Model):
    """A pretrained ResNet-18 with a new head. Only the head and the layers in `unfreeze` learn and travel."""

    kind: str = "pretrained-resnet18"
    unfreeze: tuple[Layer, ...] = ()
    size: Count = 64  # images are scaled to this many pixels a side
    path: SpecPath | None = None

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        if len(shape) != 3:
            raise InputError(f"task.model: `{self.kind}` needs images")
        network: nn.Module = resnet18()
        network.load_state_dict(load_file(self._weights()))
        network.requires_grad_(False)
        for name in self.unfreeze:
            network.get_submodule(name).requires_grad_(True)
        network.add_module("fc", nn.Linear(512, classes))
        network.register_forward_pre_hook(partial(_as_photographs, self.size))
        return network

    def _weights(self) -> Path:
        if self.path is None:
            from huggingface_hub import hf_hub_download

            return Path(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        if not self.path.is_file():
            raise InputError(f"task.model.path: {self.path} is no file")
        return self.path


def _as_photographs(size: int, network: nn.Module, arguments: tuple[Tensor]) -> Tensor:
    return nn.functional.interpolate(arguments[0], (size, size), mode="bilinear").expand(-1, 3, -1, -1)
