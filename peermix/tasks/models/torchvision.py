"""Any of torchvision's classification models, untrained."""

import torch
from pydantic import field_validator
from torch import Tensor, nn
lazy from torchvision import models

from peermix.errors import InputError
from peermix.kinds import suggestion
from peermix.tasks.models.base import Model

# These two would return more than logits in training.
WITH_AUXILIARY_HEADS = ("googlenet", "inception_v3")


class Torchvision(Model):
    kind: str = "torchvision"
    name: str

    @field_validator("name")
    @classmethod
    def _is_a_classifier(cls, name: str) -> str:
        if name not in (classifiers := models.list_models(module=models)):
            raise ValueError(f"torchvision has no classification model `{name}`; {suggestion(name, classifiers)}")
        return name

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        self._require_images(shape)
        options = {"aux_logits": False, "init_weights": True} if self.name in WITH_AUXILIARY_HEADS else {}
        network: nn.Module = models.get_model(self.name, weights=None, num_classes=classes, **options)
        if shape[0] == 1:
            network.register_forward_pre_hook(_grey_to_colour)  # a wrapping module would rename the state_dict's keys
        try:
            with torch.no_grad():
                network.eval()(torch.zeros(1, *shape))
        except (RuntimeError, AssertionError, ValueError) as error:
            raise InputError(
                f"task.model: inputs of {'x'.join(map(str, shape))} are too small or the wrong shape for "
                f"`{self.name}` ({error}); choose another model, such as resnet18, or use larger images"
            ) from None
        return network.train()


def _grey_to_colour(network: nn.Module, arguments: tuple[Tensor]) -> tuple[Tensor]:
    return (arguments[0].expand(-1, 3, -1, -1),)
