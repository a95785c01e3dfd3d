import numpy as np
import torch
from torch import Tensor

from peermix.arrays import Tensors
from peermix.compressors.base import Generators
from peermix.compressors.sparse import Sparse


class RandK(Sparse):
    """Keeps k random coordinates, not scaled up, and sends the seed that chose them."""

    kind: str = "rand-k"

    def encode(self, vectors: Tensor, generators: Generators) -> Tensors:
        seeds = torch.tensor([int(rng.integers(2**63)) for rng in generators], device=vectors.device)
        return {"seed": seeds} | self._encode_values(vectors.gather(1, self._indices(seeds, vectors.shape[1])))

    def add_decoded(self, target: Tensor, message: Tensors) -> None:
        self._add_values(target, self._indices(message["seed"], target.shape[1]), message)

    def stable_gamma(self, dimension: int) -> float:
        return self.kept(dimension) / dimension

    def _indices(self, seeds: Tensor, dimension: int) -> Tensor:
        generators = map(np.random.default_rng, (seeds & 2**63 - 1).tolist())  # a neighbour's could be negative
        chosen = [rng.choice(dimension, self.kept(dimension), replace=False, shuffle=False) for rng in generators]
        return torch.from_numpy(np.stack(chosen)).to(seeds.device)
