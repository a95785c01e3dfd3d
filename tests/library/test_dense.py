"""Dense models do without autograd, and small ones take their gradients in tiles of many agents."""

import copy

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from peermix.engine.engine import Engine
from peermix.spec import Spec, parse
from peermix.tasks.fast_linear import decelerate
from tests import engines
from tests.specs import digits


@pytest.mark.parametrize("model", ["linear", {"kind": "mlp", "widths": [7, 5]}])
def test_each_gradient_is_plain_pytorchs(model):
    learner = Engine.alone(parse(Spec, digits({"model": model}, agents=131))).agents.learner
    x = torch.randn(131, learner.facts.parameters, generator=torch.Generator().manual_seed(0)) / 5
    learner.flip_labels((130,), from_tick=3)
    found, losses = learner.gradient(x, tick=3), learner.loss(x, tick=3)
    assert learner._stacked
    module = learner.networks[0].module
    for row in (0, 127, 128, 130):
        torch.nn.utils.vector_to_parameters(x[row], module.parameters())
        inputs, labels = learner.holdings.batch(row, tick=3)
        loss = cross_entropy(module(learner.holdings.scaled(inputs)), 9 - labels if row == 130 else labels)
        expected = torch.nn.utils.parameters_to_vector(torch.autograd.grad(loss, list(module.parameters())))
        torch.testing.assert_close(found[row], expected)
        assert losses[row].item() == pytest.approx(loss.item(), rel=1e-5)


@pytest.mark.parametrize("batch_size", [1, 9])
@pytest.mark.parametrize("widths", [[1], [600, 1, 5], [300]])
@pytest.mark.parametrize("kind", ["classification", "regression"])
def test_a_pass_for_one_agent_is_plain_pytorchs(kind, widths, batch_size, tmp_path):
    rows = np.random.default_rng(0).integers(4, size=(200, 6))
    np.savetxt(table := tmp_path / "table.csv", rows, fmt="%d", delimiter=",", header="a,b,c,d,e,y", comments="")
    data, model = {"kind": "csv", "path": str(table), "label": "y"}, {"kind": "mlp", "widths": widths}
    spec = parse(Spec, digits({"kind": kind, "data": data, "model": model, "batch_size": batch_size}))
    learner = Engine.alone(spec).agents.learner
    x = torch.rand(8, learner.facts.parameters, generator=torch.Generator().manual_seed(0)) / 5 - 0.05
    decelerate(module := copy.deepcopy(learner.networks[0].module))
    torch.nn.utils.vector_to_parameters(x[3], module.parameters())
    inputs, labels = learner.holdings.batch(3, tick=2)
    loss = spec.task.loss(module(learner.holdings.scaled(inputs)), labels)
    expected = torch.nn.utils.parameters_to_vector(torch.autograd.grad(loss, list(module.parameters())))
    torch.testing.assert_close(learner.gradient(x, 2, slice(3, 4))[0], expected, rtol=1e-4, atol=1e-5)
    torch.testing.assert_close(learner.gradient(x, 2)[3], expected, rtol=1e-4, atol=1e-5)
    assert learner.loss(x, tick=2)[3].item() == pytest.approx(loss.item(), rel=1e-4)


@pytest.mark.parametrize("workers", [2, 7])
def test_blocks_that_cut_through_tiles_change_no_bit(workers):
    document = digits({"batch_size": 7}, agents=141, rounds=4, evaluate_every=4)
    split, whole = engines.run(document, workers), engines.run(document)
    assert torch.equal(split.x, whole.x)
    assert split.rows == whole.rows
