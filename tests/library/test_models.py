import copy

import pytest
import torch
import torchvision
from pydantic import ValidationError
from torch import nn

from peermix.errors import InputError
from peermix.tasks.models.base import Model


def build(model, shape=(1, 8, 8), classes=10, seed=0):
    torch.manual_seed(seed)
    return Model.model_validate(model).build(shape, classes)


def parameter_count(network):
    return sum(parameter.numel() for parameter in network.parameters())


@pytest.mark.parametrize("shape", [(1, 8, 8), (3, 32, 32), (2, 9, 37)])
@pytest.mark.parametrize(
    "model", ["linear", "mlp", {"kind": "mlp", "batch_norm": True}, "two-layer", "cnn", "resnet20"]
)
def test_a_copy_gives_logits_that_depend_on_every_parameter(model, shape):
    network = copy.deepcopy(build(model, shape, classes=7))
    logits = network(torch.randn(4, *shape))
    assert logits.shape == (4, 7)
    logits.square().sum().backward()
    assert all(parameter.grad is not None for parameter in network.parameters())


@pytest.mark.parametrize(
    ("model", "plain"),
    [
        ("linear", nn.Linear(64, 10)),
        ("mlp", nn.Sequential(nn.Linear(64, 128), nn.ReLU(), nn.Linear(128, 10))),
        (
            {"kind": "mlp", "widths": [5, 6]},
            nn.Sequential(nn.Linear(64, 5), nn.ReLU(), nn.Linear(5, 6), nn.ReLU(), nn.Linear(6, 10)),
        ),
        (
            {"kind": "mlp", "widths": [5], "batch_norm": True},
            nn.Sequential(nn.Linear(64, 5), nn.BatchNorm1d(5), nn.ReLU(), nn.Linear(5, 10)),
        ),
    ],
)
def test_state_loads_into_plain_pytorch(model, plain):
    network, inputs = build(model), torch.randn(4, 1, 8, 8)
    plain.load_state_dict(network.state_dict())
    assert torch.equal(network(inputs), plain(inputs.flatten(1)))


def test_two_layer_follows_its_formula_with_fixed_signs():
    network, image = build({"kind": "two-layer", "width": 16}), torch.randn(64)
    (theta,), (signs,) = network.parameters(), network.buffers()
    assert set(signs.flatten().tolist()) == {-1, 1}
    expected = sum(signs[:, j] * max(0, image @ theta[j]) for j in range(16)) / 4
    torch.testing.assert_close(network(image.reshape(1, 1, 8, 8))[0], expected)


def test_resnet20_has_the_published_size():
    assert parameter_count(build("resnet20", (3, 32, 32))) == 269_722


def test_cnn_stays_small_on_large_images():
    assert parameter_count(build("cnn", (3, 224, 224))) < 60_000


def test_torchvision_takes_grey_inputs_and_loads_into_the_plain_model():
    network = build({"kind": "torchvision", "name": "shufflenet_v2_x0_5"}, (1, 28, 28))
    assert network.training
    assert not any(value.any() for name, value in network.state_dict().items() if "running_mean" in name)
    plain = torchvision.models.shufflenet_v2_x0_5(num_classes=10)
    plain.load_state_dict(network.state_dict())
    inputs = torch.randn(4, 1, 28, 28)
    torch.testing.assert_close(network(inputs), plain(inputs.repeat(1, 3, 1, 1)))


def test_torchvision_returns_only_logits_in_training():
    network = build({"kind": "torchvision", "name": "googlenet"}, (3, 32, 32))
    assert network(torch.randn(2, 3, 32, 32)).shape == (2, 10)


@pytest.mark.parametrize(("name", "message"), [("resnet-18", "did you mean `resnet18`"), ("fcn_resnet50", "has no")])
def test_torchvision_refuses_other_names(name, message):
    with pytest.raises(ValidationError, match=message):
        Model.model_validate({"kind": "torchvision", "name": name})


def test_torchvision_refuses_inputs_that_are_too_small():
    with pytest.raises(InputError, match=r"1x8x8 are too small .* `squeezenet1_0`"):
        build({"kind": "torchvision", "name": "squeezenet1_0"})
