"""A caller's `nn.Module`s as a spec's models."""

import copy
from collections.abc import Callable, Sequence
from typing import Any

import torch
from pydantic import Field
from torch import nn

from peermix.api.sources import IN_PYTHON, with_task_keys
from peermix.documents import Document
from peermix.errors import InputError, describe
from peermix.tasks.models.base import Model

ModelSource = Callable[[], nn.Module] | nn.Module


class OwnModel(Model):
    source: Any = Field(exclude=True, repr=False)

    def build(self, shape: tuple[int, ...], classes: int) -> nn.Module:
        try:
            module = self.source if isinstance(self.source, nn.Module) else self.source()
        except Exception as error:
            raise InputError(f"model: calling it with no arguments raised {describe(error)}") from error
        if not isinstance(module, nn.Module):
            raise InputError(f"model: must return an `nn.Module`, but returned a {type(module).__name__}")
        # Even a factory may hand out a module that its caller still uses.
        return copy.deepcopy(module).to("cpu", torch.float32)


def with_own_models(document: Document, given: ModelSource | Sequence[ModelSource] | None) -> Document:
    if given is None:
        return document
    sources = list(given) if isinstance(given, list | tuple) else [given]
    if not sources or not all(map(callable, sources)):
        raise InputError("model: give a function that makes an `nn.Module`, a module, or a list of those")
    models = [OwnModel(kind=IN_PYTHON, source=source) for source in sources]
    return with_task_keys(document, model=models if len(models) > 1 else models[0])
