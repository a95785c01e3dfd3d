"""The `kernel` algorithm, and the vectors of features that it is studied on."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.torch import load, save
from scipy.special import softmax
from sklearn.metrics import pairwise
from sklearn.svm import SVC

from peermix.algorithms.kernel import kernels
from peermix.algorithms.kernel.komp import prune
from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.readings import combine
from peermix.errors import InputError
from peermix.letters import Batch, Outputs
from peermix.results.folder import ResultFolder
from peermix.results.recorder import Recorder
from peermix.simulation import Simulation
from peermix.spec import Spec, parse
from peermix.state import freeze
from peermix.tasks.data.gaussian_mixture import GaussianMixture
from tests import specs
from tests.engines import QueueLinks, assert_same_bits, run, timeless

SMALL = {"kind": "gaussian-mixture", "samples": 700, "test_samples": 203}
KERNELS = ["linear", "chi2", "rbf", "gaussian"]


def mixture(task=(), keys=(), **changes):
    task = {"kind": "classification", "data": SMALL, "batch_size": 9} | dict(task)
    algorithm = {"kind": "kernel"} | dict(keys)
    return {"agents": 7, "rounds": 8, "evaluate_every": 4, "task": task, "algorithm": algorithm} | changes


def engine_of(document):
    return Engine.alone(parse(Spec, document))


@pytest.mark.parametrize("data", [SMALL, "digits"], ids=["mixture", "digits"])
@pytest.mark.parametrize("kind", KERNELS)
def test_kernels_and_their_defaults_equal_scikit_learns(kind, data):
    engine = engine_of(mixture({"data": data}, {"kernel": kind}))
    h = engine.agents.learner
    train, test = (h.points(engine.spec.task.data.load(split).inputs).numpy() for split in ("train", "test"))
    a, b, d = train[:20], np.vstack([test[:30], train[:2], train.min(0) - 1]), train.shape[1]
    lowest, std = train.min(0), np.where(np.ptp(train, axis=0) > 0, train.std(0), 1)
    expected = {
        "linear": (1 + pairwise.linear_kernel(a, b) / d) / 2,
        "chi2": pairwise.chi2_kernel(a - lowest, (b - lowest).clip(0), gamma=4 * (train - lowest).mean() / d),
        "rbf": pairwise.rbf_kernel(a, b, gamma=2 / d),
        "gaussian": pairwise.rbf_kernel(a / std, b / std, gamma=2 / d),
    }
    np.testing.assert_allclose(h.κ(torch.tensor(a), torch.tensor(b)), expected[kind], atol=1e-10)


def test_given_bandwidths_are_used():
    a, b = torch.tensor([[[0.0, 0.0]], [[1.0, 3.0]]], dtype=torch.float64)

    def κ(**kernel):
        return engine_of(mixture(keys={"kernel": kernel})).agents.learner.κ(a, b).item()

    assert κ(kind="rbf", bandwidth=2) == pytest.approx(np.exp(-10 / 8))
    assert κ(kind="gaussian", bandwidths=[1, 3]) == pytest.approx(np.exp(-1))
    assert κ(kind="chi2", bandwidth=1) == pytest.approx(κ(kind="chi2", bandwidth=2) ** 4)


def projection(gram, weights, kept):
    """The weights of the nearest function on the kept points, and its distance in the RKHS norm."""
    fitted = np.linalg.lstsq(gram[np.ix_(kept, kept)], gram[kept] @ weights, rcond=None)[0]
    return fitted, distance(gram, weights, kept, fitted)


def distance(gram, weights, kept, kept_weights):
    change = weights.copy()
    change[kept] -= kept_weights
    return np.sqrt(max(0, np.trace(change.T @ gram @ change)))


def plain_komp(gram, weights, tolerance, most):
    """Tries every removal by least squares."""
    kept = list(range(len(gram)))
    while kept:
        error, fewer = min((projection(gram, weights, rest)[1], rest) for rest in without_one(kept))
        if error > tolerance and len(kept) <= most:
            break
        kept = fewer
    return kept, projection(gram, weights, kept)[0]


def without_one(items):
    return [items[:n] + items[n + 1 :] for n in range(len(items))]


@pytest.mark.parametrize(("tolerance", "most", "size"), [(0, 20, 20), (0.5, 20, 14), (0, 4, 4), (100, 20, 0)])
def test_komp_equals_the_plain_search(tolerance, most, size):
    rng = np.random.default_rng(0)
    gram, weights = pairwise.rbf_kernel(rng.normal(size=(20, 2)), gamma=1), rng.normal(size=(20, 3))
    kept, found = prune(torch.tensor(gram), torch.tensor(weights), tolerance, most)
    expected, fitted = plain_komp(gram, weights, tolerance, most)
    assert sorted(kept.tolist()) == expected
    assert len(kept) == size
    np.testing.assert_allclose(found[kept.argsort()], fitted, atol=1e-5)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 80), st.sampled_from([None, 1e-3, 0.5, 30.0]), st.floats(-4, 1))
def test_komp_stays_within_its_tolerance_on_singular_dictionaries(seed, size, bandwidth, exponent):
    rng = np.random.default_rng(seed)
    points = torch.tensor(rng.normal(size=(size, 3))[rng.integers(size, size=size)])
    gram = kernels.gaussian(points, points, torch.tensor(bandwidth)) if bandwidth else kernels.linear(points, points)
    weights = torch.tensor(rng.normal(size=(size, 4)))
    kept, found = prune(gram, weights, 10**exponent, size)
    assert distance(gram.numpy(), weights.numpy(), kept.numpy(), found.numpy()) <= 10**exponent * 1.001
    if exponent > -2:
        assert len(kept) <= np.linalg.matrix_rank(gram)


def test_komp_copes_with_a_gram_matrix_that_rounding_made_indefinite():
    gram = torch.tensor([[1, 1 + 1e-7], [1 + 1e-7, 1]], dtype=torch.float64)
    _, weights = prune(gram, torch.ones(2, 1, dtype=torch.float64), 0.01, 2)
    np.testing.assert_allclose(weights, [[2]], atol=1e-5)


@pytest.mark.parametrize("directed", [False, True])
def test_rounds_equal_a_numpy_transcription(directed):
    graphs = [specs.IRREGULAR, [[n, (n + 2) % 7] for n in range(7)]]
    topology = [{"kind": "edges", "edges": edges, "directed": directed} for edges in graphs]
    outcome = run(
        mixture(
            {"batch_size": 4},
            {"kernel": {"bandwidth": 1}, "penalty": {"weight": 0.1, "factor": 10, "every": 2}, "parsimony": 0.5},
            rounds=5,
            topology={"kind": "sequence", "graphs": topology},
            optimizer={"lr": 0.4, "weight_decay": 0.2, "schedule": "inverse-sqrt"},
        )
    )
    learner, capped = outcome.engines[0].agents.learner, set()

    def κ(a, b):
        return np.exp(-np.square(a[:, None] - b).sum(2) / 2)

    h = [(np.zeros((0, 2)), np.zeros((0, 5)))] * 7
    for t in range(1, 6):
        η, wanted, edges, before = 0.4 / np.sqrt(t), 0.1 * 10 ** ((t - 1) // 2), graphs[(t - 1) % 2], list(h)
        for i in range(7):
            inputs, labels = learner.holdings.batch(i, t)
            ξ = learner.points(inputs).numpy()
            values = [κ(ξ, points) @ weights for points, weights in before]
            neighbours = [j for j in range(7) if [i, j] in edges or ([j, i] in edges and not directed)]
            c = min(wanted, 1 / (η * (1 + len(neighbours)) * κ(ξ, ξ).sum(1).max()))
            capped.add(c < wanted)
            slopes = softmax(values[i], 1) - np.eye(5)[labels] + c * sum(values[i] - values[j] for j in neighbours)
            points, weights = np.vstack([before[i][0], ξ]), np.vstack([(1 - η * 0.2) * before[i][1], -η * slopes])
            kept, weights = plain_komp(κ(points, points), weights, 0.5 * η**1.5, 256)
            h[i] = points[kept], weights

    assert capped == {False, True}
    for i, (points, weights) in enumerate(h):
        found_points, found_weights = (outcome.states[f"{i}/{name}"].numpy() for name in ("dictionary", "weights"))
        assert len(found_points) == len(points) < 20
        np.testing.assert_allclose(κ(points, found_points) @ found_weights, κ(points, points) @ weights, atol=1e-5)


def test_defaults_rival_a_central_svc_with_dictionaries_that_stop_growing():
    task = {"kind": "classification", "data": "gaussian-mixture"}
    rows = run({"rounds": 200, "evaluate_every": 100, "task": task, "algorithm": "kernel"}).rows
    _, half, last = (row for row in rows if "accuracy" in row)
    train, test = GaussianMixture().load("train"), GaussianMixture().load("test")
    assert last["worst_accuracy"] > SVC().fit(train.inputs, train.labels).score(test.inputs, test.labels) - 0.03
    assert last["dictionary_size"] < min(half["dictionary_size"] + 1, 50)
    assert last["consensus"] is None


@pytest.mark.parametrize("kind", KERNELS)
def test_a_boundless_penalty_is_capped_and_brings_agreement(kind):
    def last_row(**penalty):
        keys = {"kernel": kind, "penalty": penalty}
        return run(mixture({"partition": "by-label"}, keys, rounds=30, agents=6, topology="star")).rows[-1]

    alone, bound = last_row(weight=0), last_row(weight=1, factor=1e100, every=1)
    assert bound["disagreement"] < alone["disagreement"] / 4
    assert bound["loss"] < np.log(5)


PLACED = {
    "resampled": mixture(topology={"kind": "resampled", "graph": {"kind": "random", "p": 0.4}}),
    "matchings": mixture(keys={"kernel": "chi2"}, topology="matchings"),
    "one-peer": mixture(keys={"kernel": "linear"}, topology="one-peer-exponential"),
    "lossy": mixture(keys={"kernel": "gaussian"}, topology={"kind": "lossy", "graph": "ring", "drop": 0.5}),
    "digits": mixture({"data": "digits", "augment": True}, {"most_points": 21, "penalty": {"every": 2}}),
}


@pytest.mark.parametrize("document", PLACED.values(), ids=PLACED)
def test_neither_placement_nor_a_checkpoint_changes_a_bit(document):
    whole = run(document)
    assert whole.rows[-1]["accuracy"] > 1.5 * whole.rows[0]["accuracy"]
    for workers in (3, 7):
        split = run(document, workers)
        assert_same_bits(split.states, whole.states)
        assert split.rows == whole.rows

    first, second = engine_of(document), engine_of(document)
    for round in (1, 2, 3, 4):
        first.step(round)
        if round < 4:
            first.agents.learner.loss(first.agents.x, round)  # as the measurement after each round does
    second.restore(load(save(freeze(first))), 4)
    assert [timeless(combine(second.spec.task, [each])[0].row) for each in second.run(Horizon())] == whole.rows[4:]
    assert_same_bits({key: part for state in second.final_states() for key, part in state.items()}, whole.states)


def test_dictionaries_keep_to_their_limit_and_images_travel_as_bytes():
    last = run(PLACED["digits"]).rows[-1]
    assert last["dictionary_size"] == 21
    assert last["bytes_sent"] == 8 * 14 * (8 + 9 * 64 + 9 * 10 * 4)


def test_a_resting_agent_takes_no_step_and_is_not_heard():
    engine = engine_of(mixture(agents=2, topology="complete"))
    engine.step(1)
    before = engine.agents.learner.weights[1].clone()
    engine.agents.resting = [1]
    engine.step(2)
    assert torch.equal(engine.agents.learner.weights[1], before)

    alone = engine_of(mixture(keys={"penalty": {"weight": 0}}, agents=2, topology="complete"))
    alone.step(1)
    alone.step(2)
    assert torch.equal(engine.agents.learner.weights[0], alone.agents.learner.weights[0])


@pytest.mark.parametrize(("payload", "field"), [(Batch, "inputs"), (Outputs, "values")])
def test_a_misshapen_letter_counts_as_missing(payload, field):
    def links(spoil):
        class Spoiling(QueueLinks):
            def send(self, ranks, parcel, patience=None):
                if (self.rank, parcel.round) == (1, 3) and any(isinstance(e.payload, payload) for e in parcel.letters):
                    parcel = replace(parcel, letters=spoil(parcel.letters))
                super().send(ranks, parcel)

        return Spoiling

    def cut(letter):
        return replace(letter, payload=replace(letter.payload, **{field: getattr(letter.payload, field)[:, :1]}))

    misshapen = run(mixture(), 2, links(lambda letters: list(map(cut, letters)))).states
    assert_same_bits(misshapen, run(mixture(), 2, links(lambda letters: [])).states)
    assert any(not torch.equal(part, misshapen[key]) for key, part in run(mixture()).states.items())


def test_weights_that_blow_up_end_the_run_as_diverged(tmp_path):
    spec = parse(Spec, mixture(optimizer={"weight_decay": 1e30}))
    assert Simulation(spec, Recorder.queued(spec, ResultFolder(tmp_path))).run()["status"] == "diverged"


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (mixture(optimizer={"momentum": 0.9}), "optimizer: `kernel` takes plain"),
        (mixture(optimizer="adam"), "optimizer: `kernel` takes plain"),
        (mixture() | {"task": {"kind": "quadratic"}}, "labelled inputs"),
        (mixture({"batch_size": 2000}), "task.batch_size"),
        (mixture(keys={"kernel": {"kind": "gaussian", "bandwidths": [1]}}), "lists 1, but inputs have 2"),
        (mixture({"augment": True}), "task.augment"),
        (mixture({"test_data": "digits"}), "are images of 1 × 8 × 8, but the training inputs are 2 features"),
        *(
            (mixture({"model": model}, algorithm="dpsgd"), "task.model: .* needs images")
            for model in ("cnn", "resnet20", {"kind": "torchvision", "name": "resnet18"})
        ),
    ],
)
def test_refusals_name_their_cause(document, message):
    with pytest.raises(InputError, match=message):
        engine_of(document)


def test_the_mixture_follows_its_own_seed_and_keys():
    data = GaussianMixture(modes=1, features=3, variance=0.5)
    train = data.load("train")
    assert train.labels.bincount().tolist() == [1000] * 5
    offsets = train.inputs.numpy() - data.means()[train.labels, 0]
    np.testing.assert_allclose(np.cov(offsets.T), 0.5 * np.eye(3), atol=0.04)
    assert torch.cdist(data.load("test").inputs[:20], train.inputs).min() > 1e-3

    def checksum(data_seed, run_seed):
        return engine_of(mixture({"data": SMALL | {"seed": data_seed}}, seed=run_seed)).facts.data_checksum

    assert checksum(0, 0) == checksum(0, 1) != checksum(1, 0)


@pytest.mark.parametrize(
    ("model", "algorithm"),
    [("linear", "dpsgd"), ("mlp", "choco"), ("two-layer", {"kind": "inex", "send": "index", "blur": {"noise": 0.1}})],
    ids=str,
)
def test_networks_learn_from_features(model, algorithm):
    outcome = run(mixture({"model": model}, algorithm=algorithm, agents=3, rounds=60, evaluate_every=60))
    assert outcome.rows[-1]["accuracy"] > 0.4  # chance is 0.2
    (engine,) = outcome.engines
    scaled = engine.agents.learner.holdings.scaled(engine.spec.task.data.load("train").inputs)
    assert (scaled.mean().item(), scaled.std().item()) == pytest.approx((0, 1), abs=1e-3)
