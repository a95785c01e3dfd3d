"""Attackers that take part in training."""

from torch import Tensor

from peermix.arrays import Memory
from peermix.attacks.base import Attack, Scene


class SignFlip(Attack):
    """Sends the negative of what an honest agent would."""

    uses_own_value = True

    kind: str = "sign-flip"

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        return -scene.own()


class LabelFlip(Attack):
    """Follows the algorithm faithfully, but trains on class C − 1 − y in place of y."""

    uses_own_value = True
    flips_labels = True

    kind: str = "label-flip"

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        return scene.own()
