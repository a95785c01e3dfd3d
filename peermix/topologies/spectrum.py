"""How fast a mixing matrix brings agents together."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import ArpackNoConvergence, LinearOperator, eigsh, spsolve

from peermix.arrays import Floats

DENSE_UP_TO = 300
LANCZOS_RESTARTS = 50


def spectral_gap(mixing: sparse.csr_array) -> float:
    """1 − ‖W − 1πᵀ‖, in the norm weighted by W's stationary distribution π.

    For a doubly stochastic W this is 1 − ‖W − 11ᵀ/N‖₂. For others, that can be negative although they mix.
    """
    root = np.sqrt(_stationary_distribution(mixing))
    scaled = sparse.csr_array(sparse.diags_array(root) @ mixing @ sparse.diags_array(1 / root))
    if len(root) <= DENSE_UP_TO:
        return 1 - float(np.linalg.norm(scaled.toarray() - np.outer(root, root), ord=2))
    # Lanczos is quick on graphs that mix well. Those that do not have narrow cuts, and so factorize cheaply.
    try:
        return 1 - _second_singular_value_by_lanczos(scaled, root)
    except ArpackNoConvergence:
        return 1 - _second_singular_value_by_factorizing(scaled)


def _stationary_distribution(mixing: sparse.csr_array) -> Floats:
    agents = mixing.shape[0]
    # Metropolis weights, and uniform weights on an undirected graph, have closed forms.
    for guess in (np.ones(agents), 1 / mixing.diagonal()):
        if np.allclose(mixing.T @ guess, guess, rtol=1e-10, atol=0):
            return np.asarray(guess / guess.sum())
    balance = sparse.csc_array(sparse.eye_array(agents) - mixing.T)
    mass = np.append(1, spsolve(balance[1:, 1:], -balance[1:, :1].toarray()))
    return np.asarray(mass / mass.sum())


def _second_singular_value_by_lanczos(matrix: sparse.csr_array, first_vector: Floats) -> float:
    def shifted_gram(vector: Floats) -> Floats:
        # ARPACK fails on a zero operator, which the complete graph would give without the shift by 1.
        return np.asarray(vector + matrix.T @ (matrix @ vector) - first_vector * (first_vector @ vector))

    operator = LinearOperator(shape=matrix.shape, matvec=shifted_gram, dtype=np.float64)
    values, _ = eigsh(
        operator, k=1, which="LA", v0=_start(len(first_vector)), ncv=40, maxiter=LANCZOS_RESTARTS, tol=1e-8
    )
    return float(np.sqrt(max(values[0] - 1, 0)))


def _second_singular_value_by_factorizing(matrix: sparse.csr_array) -> float:
    # This has the singular values as its eigenvalues, and stays sparse where MᵀM would not.
    doubled = sparse.block_array([[None, matrix], [matrix.T, None]], format="csc")
    values, _ = eigsh(doubled, k=2, sigma=1 + 1e-10, v0=_start(doubled.shape[0]), tol=1e-8)
    return float(values.min())


def _start(size: int) -> Floats:
    """A fixed starting vector, so that the same graph always gives the same digits."""
    return np.random.default_rng(0).standard_normal(size)
