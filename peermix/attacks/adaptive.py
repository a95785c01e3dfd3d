"""Attacks that choose a direction, and search for the distance along it that moves each victim most."""

import math
from abc import abstractmethod

import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Floats, Memory
from peermix.attacks.base import LARGE, Attack, Scene
from peermix.primitives import row_sums, square_norms

TINY = 1e-30
STRIDES = (1.01, 4.0)  # the least and the greatest factor between two candidates


class Adaptive(Attack):
    """Climbs each victim's own rule, so it adapts to any aggregator: three rehearsals a round, from the last best."""

    listens = adapts = True

    @abstractmethod
    def aim(self, scene: Scene) -> tuple[Tensor, Tensor]:
        """The point to start from, and the direction to push in."""

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        base, direction = self.aim(scene)
        unit = direction / _column(square_norms(direction).sqrt().numpy() + TINY, like=base)
        spread = square_norms(scene.std()).sqrt().numpy() + TINY
        size, stride = scene.recall(memory, "size", 1.0), scene.recall(memory, "stride", 2.0)

        def message(size: Floats) -> Tensor:
            return (unit * _column(size * spread, like=base)).add_(base)

        farthest = LARGE * math.sqrt(base.shape[1]) / spread
        sizes = np.minimum(np.maximum([size / stride, size, size * stride], 1e-4), farthest)
        gains = np.array([row_sums(scene.rehearse(message(each)).mul_(unit)).numpy() for each in sizes])
        # Ties go to the smallest, which walks back from a plateau to its edge.
        best = np.argmax(gains >= gains.max(0) - 1e-5 * np.abs(gains).max(0), axis=0)
        scene.remember(memory, "size", size := np.choose(best, sizes))
        scene.remember(memory, "stride", np.clip(np.sqrt(stride) * np.where(best == 1, 1, stride), *STRIDES))
        return message(size)


def _column(values: Floats, like: Tensor) -> Tensor:
    return torch.from_numpy(values).to(like)[:, None]


class Stealth(Adaptive):
    """Pushes every coordinate of every victim up."""

    kind: str = "stealth"

    def aim(self, scene: Scene) -> tuple[Tensor, Tensor]:
        return scene.victims(), scene.blank().fill_(1)


class Dissensus(Adaptive):
    """Pushes each victim away from the honest mean."""

    kind: str = "dissensus"

    def aim(self, scene: Scene) -> tuple[Tensor, Tensor]:
        victims = scene.victims()
        return victims, victims - scene.mean()


class Alie(Adaptive):
    """A little is enough: mean − z · std of the honest values."""

    kind: str = "alie"

    def aim(self, scene: Scene) -> tuple[Tensor, Tensor]:
        return scene.mean(), -scene.std()


class Ipm(Adaptive):
    """Inner-product manipulation: pushes against the honest agents' mean update."""

    kind: str = "ipm"

    def aim(self, scene: Scene) -> tuple[Tensor, Tensor]:
        return scene.victims(), -scene.mean_update()
