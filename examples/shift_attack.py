from torch import Tensor

from peermix.plugin import Attack, Memory, Number, Scene


class Shift(Attack):
    """Tells each victim its own parameters, with `by` added to every coordinate."""

    listens = True

    kind: str = "shift"
    by: Number = 1.0

    def forge(self, scene: Scene, memory: Memory) -> Tensor:
        return scene.victims() + self.by
