import numpy as np
import pytest
import torch

from tests.engines import assert_same_bits, run


def rastrigin(z):
    return z**2 + 10 - 10 * torch.cos(2 * torch.pi * z)


@pytest.mark.parametrize("seed", range(6))
def test_gradient_and_optimum_agree_with_autograd_and_a_grid_search(seed):
    v, x0 = torch.tensor(np.random.default_rng(seed).uniform(-5, 5, (2, 1 + seed, 2)))
    task = {"kind": "rastrigin", "v": v.tolist(), "x0": x0.tolist()}
    outcome = run({"agents": len(v), "rounds": 1, "task": task, "algorithm": "local"})
    (gradient,) = torch.autograd.grad(rastrigin(x0.requires_grad_() - v).sum(), x0)
    torch.testing.assert_close(outcome.x, x0.detach() - 0.1 * gradient)

    grid = torch.linspace(-6, 6, 120_001, dtype=torch.float64)
    lowest, where = rastrigin(grid[:, None, None] - v).mean(1).min(0)
    reached = rastrigin(outcome.x[:, None] - v).mean((0, 1))
    assert outcome.rows[-1]["sd"] == pytest.approx((outcome.x.mean(0) - grid[where]).norm().item(), abs=2e-4)
    assert outcome.rows[-1]["od"] == pytest.approx((reached - lowest).sum().item(), abs=1e-5)


def test_placement_changes_nothing():
    spec = {"agents": 11, "rounds": 50, "task": {"kind": "rastrigin", "dimension": 3}}
    assert_same_bits(run(spec, 4).states, run(spec).states)
