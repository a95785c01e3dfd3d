"""How fast a topology brings agents together, whether or not it changes."""

import math
from collections.abc import Hashable

import numpy as np
from scipy import sparse
from scipy.linalg import eigvalsh_tridiagonal

from peermix.arrays import Floats
from peermix.topologies.base import Topology
from peermix.topologies.changing import SAMPLED_DRAWS, span_of
from peermix.topologies.graph import Weighting, build_graph
from peermix.topologies.spectrum import DENSE_UP_TO

MOST_ENTRIES = 5_000_000  # in all the rounds' matrices together
ROUND_OVERHEAD = 2000  # what a round costs however small its matrix, counted in entries
LANCZOS_WORK = 200_000_000  # entries, times steps
MOST_LANCZOS_STEPS = 500
ROUNDING = 1e-12  # a round that leaves less than this share of a disagreement has averaged exactly


def mixing_rate(topology: Topology, agents: int, weighting: Weighting, seed: int) -> float:
    """A fixed graph's spectral gap, or 1 − ‖(I − 11ᵀ/N) W_T⋯W_1‖^(1/T) over a changing one's period or a sample."""
    if not topology.changes:
        return build_graph(topology, agents, weighting, seed).spectral_gap()
    period = span_of(topology, agents)
    matrices = _matrices(topology, agents, weighting, seed, period)
    if period < SAMPLED_DRAWS and not all(np.allclose(matrix.sum(axis=0), 1) for matrix in matrices):
        # Weights that move the mean can widen a disagreement over one period, although they mix over many.
        matrices = _matrices(topology, agents, weighting, seed, period * math.ceil(SAMPLED_DRAWS / period))
    if agents <= DENSE_UP_TO:
        return max(0.0, 1 - _contraction(matrices, np.eye(agents)))
    return max(0.0, 1 - _contraction_by_lanczos(matrices))


def _matrices(topology: Topology, agents: int, weighting: Weighting, seed: int, rounds: int) -> list[sparse.csr_array]:
    """Those of the first rounds, as far as they fit."""
    by_phase: dict[Hashable, sparse.csr_array] = {}
    matrices, entries = list[sparse.csr_array](), 0
    while len(matrices) < rounds and entries < MOST_ENTRIES:
        round = len(matrices) + 1
        if (phase := topology.phase(round, agents)) not in by_phase:
            by_phase[phase] = build_graph(topology, agents, weighting, seed, round).matrix()
        matrices.append(by_phase[phase])
        entries += matrices[-1].nnz + ROUND_OVERHEAD
    return matrices


def _contraction(matrices: list[sparse.csr_array], start: Floats) -> float:
    """The share of the disagreement in `start` that a round leaves. Rescaling keeps it from underflowing."""
    state, logarithm = start, 0.0
    for matrix in matrices:
        state = _centred(matrix @ state)
        if (size := math.sqrt(np.square(state).sum())) < ROUNDING:
            return 0.0
        state, logarithm = state / size, logarithm + math.log(size)
    return math.exp((logarithm + math.log(np.linalg.norm(state, ord=2))) / len(matrices))


def _contraction_by_lanczos(matrices: list[sparse.csr_array]) -> float:
    """A bounded number of steps on PᵀP, for the product P. Where they do not suffice, the result is too small."""
    vector = _centred(np.random.default_rng(0).standard_normal(matrices[0].shape[0]))
    vector /= np.linalg.norm(vector)
    if not (scale := _contraction(matrices, vector)):
        return 0.0
    factors = [*matrices, *(matrix.T for matrix in reversed(matrices))]
    steps = LANCZOS_WORK // sum(factor.nnz + ROUND_OVERHEAD for factor in factors)
    previous, diagonal, beside = np.zeros_like(vector), list[float](), [0.0]
    for _ in range(min(max(steps, 2), MOST_LANCZOS_STEPS)):
        image = vector
        for factor in factors:
            image = _centred(factor @ image) / scale
        diagonal.append(float(image @ vector))
        image = image - diagonal[-1] * vector - beside[-1] * previous
        beside.append(float(np.linalg.norm(image)))
        if beside[-1] < ROUNDING * max(diagonal):
            break
        previous, vector = vector, image / beside[-1]
    return scale * math.pow(eigvalsh_tridiagonal(diagonal, beside[1:-1])[-1], 1 / len(factors))


def _centred(values: Floats) -> Floats:
    return np.asarray(values - values.mean(axis=0))
