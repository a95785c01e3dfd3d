from torch import Tensor

from peermix.arrays import Memory
from peermix.attacks.base import Attack, Scene


class Frame(Attack):
    """Sends what an honest agent would, and attacks the audit instead: it forges proof against its neighbours."""

    uses_own_value = True
    forges_accusations = True

    kind: str = "frame"

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        return scene.own()
