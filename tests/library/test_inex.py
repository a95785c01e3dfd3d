import math
from copy import deepcopy

import pytest
import torch
from torch.nn import functional
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from peermix.engine.engine import Engine
from peermix.errors import InputError
from peermix.letters import Batch, Outputs
from peermix.spec import Spec, parse
from peermix.state import freeze
from tests import specs
from tests.datafiles import write_image_folder
from tests.engines import QueueLinks, assert_same_bits, run

SENDS = ["probe", "index", "batch"]
MLP, NORMED = {"kind": "mlp", "widths": [13]}, {"kind": "mlp", "widths": [9, 7], "batch_norm": True}
MIXED = [MLP, {"kind": "cnn"}, NORMED]
SKEWED = {"partition": {"kind": "dirichlet", "alpha": 0.3}}
BLUR = {"mix": 0.3, "noise": 0.2}
CHANGING = {
    "sequence": {"kind": "sequence", "graphs": [{"kind": "edges", "edges": []}, "star", "line"]},
    "resampled": {"kind": "resampled", "graph": "ring"},
    "matchings": "matchings",
    "one-peer-exponential": "one-peer-exponential",
    "lossy": {"kind": "lossy", "graph": "complete", "drop": 0.5},
}
FORMULAS = {
    "logits": lambda own, other: functional.mse_loss(own, other) * own.shape[1] / 2,
    "probabilities": lambda own, other: functional.mse_loss(own.softmax(1), other.softmax(1)) * own.shape[1] / 2,
    "distill": lambda own, other: functional.cross_entropy(own, other.detach().softmax(1)),
}


def inex(send, task=(), keys=(), **changes):
    """Five agents, each with three batches or so."""
    algorithm = {"kind": "inex", "send": send} | dict(keys)
    short = {"agents": 5, "rounds": 8, "evaluate_every": 8, "algorithm": algorithm}
    return specs.digits({"batch_size": 100} | dict(task), **short | changes)


def joint_gradient(engine, round):
    """Autograd on the sum of all agents' objectives, with a separate module for each."""
    spec, students = engine.spec, engine.agents.learner
    holdings, penalty, modules = students.holdings, spec.algorithm.penalty, []
    for agent, row in enumerate(engine.agents.x):
        modules.append(spec.task.models[agent % len(spec.task.models)].build(holdings.shape, 10))
        vector_to_parameters(row.clone(), modules[-1].parameters())
    total, shown = 0, []
    for agent, h in enumerate(modules):
        if spec.algorithm.send == "probe":
            inputs, labels = holdings.batch(agent, round)
            shown.append(holdings.probe_batch(round))
        else:
            batch = students.fixed[agent].of_round(round)
            inputs, labels = batch.inputs, batch.labels
            shown.append(holdings.scaled(batch.shown.inputs))
        total += functional.cross_entropy(h(holdings.scaled(inputs)), labels)
    graph = spec.graph(round=round)
    for i, j in zip(graph.senders, graph.receivers, strict=True):
        total += penalty.weight * FORMULAS[penalty.kind](modules[j](shown[i]), modules[i](shown[i]))
    total.backward()
    gradients = [parameters_to_vector(each.grad for each in h.parameters()) for h in modules]
    return torch.nn.utils.rnn.pad_sequence(gradients, batch_first=True)


@pytest.mark.parametrize("penalty", FORMULAS)
@pytest.mark.parametrize(
    ("send", "keys", "topology"),
    [
        ("batch", {}, "star"),
        ("index", {"blur": BLUR}, "one-peer-exponential"),
        ("probe", {}, "star"),
        ("probe", {}, {"kind": "edges", "directed": True, "edges": [[0, 1], [1, 0], [1, 2], [2, 3], [3, 4], [4, 0]]}),
    ],
)
def test_a_round_descends_the_joint_objective(penalty, send, keys, topology):
    keys = keys | {"penalty": {"kind": penalty, "weight": 0.3}, "safeguard": False}
    engine = Engine.alone(parse(Spec, inex(send, {"model": MIXED, "batch_size": 16}, keys, topology=topology)))
    engine.step(1)  # so that agents with the same architecture differ
    expected, before = joint_gradient(engine, 2), engine.agents.x.clone()
    engine.step(2)
    torch.testing.assert_close((before - engine.agents.x) / engine.spec.optimizer.lr, expected, atol=1e-5, rtol=1e-4)


def test_the_safeguard_leaves_modest_steps_alone():
    with_it, without = (run(inex("batch", keys={"safeguard": on}, rounds=3)) for on in (True, False))
    assert_same_bits(with_it.states, without.states)


def test_the_safeguard_tames_steps_that_are_too_long():
    def loss(safeguard, penalty, lr):
        keys, changes = {"penalty": penalty, "safeguard": safeguard}, {"topology": "complete", "optimizer": {"lr": lr}}
        return run(inex("probe", SKEWED | {"model": "mlp"}, keys, rounds=25, **changes)).rows[-1]["loss"] or math.inf

    assert loss(True, "distill", lr=1) < loss(False, "distill", lr=1) / 2
    stiff = {"kind": "logits", "weight": 3}
    assert loss(True, stiff, lr=0.1) < 100 < loss(False, stiff, lr=0.1)


def test_batch_statistics_come_from_an_agents_own_batches_alone():
    still = {"optimizer": {"kind": "sgd", "lr": 0}, "rounds": 3}
    ring, star = (run(inex("batch", {"model": NORMED}, topology=graph, **still)).states for graph in ("ring", "star"))
    assert_same_bits(ring, star)
    assert ring["0/1.num_batches_tracked"] == 3


@pytest.mark.parametrize(
    ("task", "keys"),
    [({"augment": True}, {"blur": BLUR, "penalty": "logits"}), (SKEWED, {"cache": 1}), ({"model": NORMED}, {})],
)
def test_index_gives_the_bits_of_batch(task, keys):
    index, batch = (run(inex(send, task, keys)) for send in ("index", "batch"))
    assert_same_bits(index.states, batch.states)
    assert [row | {"bytes_sent": 0} for row in index.rows] == [row | {"bytes_sent": 0} for row in batch.rows]


@pytest.mark.parametrize("topology", CHANGING)
def test_changing_graphs_work_in_every_mode_and_placement(topology):
    def document(send):
        task = SKEWED | {"model": [MLP, NORMED], "augment": True}
        return inex(send, task, {"penalty": "probabilities", "cache": 3}, topology=CHANGING[topology], rounds=6)

    whole = {send: run(document(send)) for send in SENDS}
    assert_same_bits(whole["index"].states, whole["batch"].states)
    for send, workers in zip(SENDS, (2, 3, 5), strict=True):
        split = run(document(send), workers)
        assert_same_bits(split.states, whole[send].states)
        assert split.rows == whole[send].rows
        assert split.rows[-1]["disagreement"] > 0


@pytest.mark.parametrize("penalty", ["distill", "logits"])
def test_after_one_pass_index_sends_a_thirtieth_on_images_of_cifars_size(penalty, tmp_path):
    write_image_folder(tmp_path, classes=tuple("0123456789"), size=(32, 32))
    task = {"data": {"kind": "image-folder", "path": str(tmp_path)}, "batch_size": 4}

    def later_bytes(send):
        rows = run(inex(send, task, {"penalty": penalty}, sample_every=4)).rows
        return rows[-1]["bytes_sent"] - rows[-2]["bytes_sent"]

    assert 0 < later_bytes("index") <= later_bytes("batch") / 30


@pytest.mark.parametrize(("agents", "degree"), [(8, 2), (12, 2), (8, 4), (12, 4)])
def test_visibility_is_the_share_of_an_agent_and_its_neighbours(agents, degree):
    graph = {"agents": agents, "topology": {"kind": "regular", "degree": degree}, "rounds": 5, "evaluate_every": 1}
    seen = [row["visibility"] for row in run(inex("index", SKEWED, {"cache": 2}, **graph)).rows]
    assert seen[0] == pytest.approx(1 / agents)
    assert seen[0] < seen[1] < seen[-1] == pytest.approx((1 + degree) / agents)


def test_visibility_grows_to_everything_when_neighbours_change():
    topology = {"kind": "sequence", "graphs": ["ring", {"kind": "circulant", "offsets": [2]}]}
    rows = run(inex("batch", {"batch_size": 300}, topology=topology, rounds=3, evaluate_every=1)).rows
    assert [row["visibility"] for row in rows] == pytest.approx([0.2, 0.6, 1, 1])


def overheard(document):
    """The outcome with an agent a worker, and all that passed between them."""
    parcels = []

    class Tapped(QueueLinks):
        def send(self, ranks, parcel, patience=None):
            parcels.append(deepcopy(parcel))
            super().send(ranks, parcel)

    return run(document, document["agents"], Tapped), parcels


def test_by_default_nothing_but_outputs_on_public_inputs_leaves_an_agent():
    outcome, parcels = overheard(inex("probe", algorithm="inex"))
    holdings = [engine.agents.learner.holdings for engine in outcome.engines]
    tests = len(holdings[0].test.labels)
    payloads = [letter.payload for parcel in parcels for letter in parcel.letters]
    assert {(type(each), each.values.shape) for each in payloads} == {(Outputs, (100, 10)), (Outputs, (tests, 10))}
    assert {part.shape for parcel in parcels for part in parcel.tensors.values()} == {(1, tests * 10)}  # the ensemble
    assert outcome.rows[-1]["visibility"] == pytest.approx(1 / 5)

    def as_set(images):
        return {image.numpy().tobytes() for image in images}

    private = [as_set(each.scaled(each.shards[0].select(torch.arange(len(each.shards[0])))[0])) for each in holdings]
    public = as_set(torch.cat([holdings[0].probe_batch(round) for round in range(1, 9)]))
    assert len(public) > 100
    assert not public & set().union(*private)


def test_blurred_batches_hold_no_input_as_it_is():
    def share_recognized(keys):
        outcome, parcels = overheard(inex("batch", keys=keys, rounds=1))
        shard = outcome.engines[0].agents.learner.holdings.shards[0]
        private = shard.select(torch.arange(len(shard)))[0].flatten(1)
        letters = [letter for parcel in parcels for letter in parcel.letters if letter.sender == 0]
        sent = next(letter.payload.inputs for letter in letters if isinstance(letter.payload, Batch)).flatten(1)
        return (sent[:, None] == private).all(2).any(1).double().mean()

    assert (share_recognized({}), share_recognized({"blur": BLUR})) == (1, 0)


def test_probe_data_leaves_all_training_samples_to_the_shards():
    def dealt(task):
        return Engine.alone(parse(Spec, inex("probe", task))).agents.learner.holdings.dealt

    everything = dealt({"probe_data": "digits"})
    assert dealt({}) == everything - everything // 10


def test_an_mlp_and_a_cnn_both_beat_their_local_selves():
    def accuracies(algorithm):
        task = {"model": [{"kind": "mlp", "widths": [32]}, "cnn"], "partition": "by-label", "batch_size": 16}
        (engine,) = run(specs.digits(task, agents=2, rounds=200, evaluate_every=200, algorithm=algorithm)).engines
        return engine.agents.learner.evaluate(engine.agents.x)["accuracy"]

    assert (accuracies("inex") > accuracies("local") + 0.1).all()


def test_on_skewed_shards_inex_beats_local_and_choco():
    def accuracy(algorithm):
        task = SKEWED | {"model": {"kind": "mlp", "widths": [32]}}
        return run(specs.digits(task, rounds=70, evaluate_every=70, algorithm=algorithm)).rows[-1]["accuracy"]

    assert accuracy("inex") > accuracy("local") + 0.12
    assert accuracy({"kind": "inex", "send": "index"}) > accuracy("choco")


@pytest.mark.parametrize("send", SENDS)
def test_a_restored_engine_goes_on_with_the_same_bits(send):
    task, keys = {"model": [MLP, NORMED], "augment": True}, {"penalty": "logits", "cache": 4}
    document = inex(send, task, keys, topology="matchings", optimizer={"kind": "sgd", "momentum": 0.9}, local_steps=2)
    whole, resumed = (Engine.alone(parse(Spec, document)) for _ in range(2))
    for round in range(1, 6):
        whole.step(round)
    resumed.restore(freeze(whole), round=5)
    for round in range(6, 12):
        whole.step(round)
        resumed.step(round)
    assert torch.equal(resumed.agents.x, whole.agents.x)
    assert resumed.exchange.bytes_sent == whole.exchange.bytes_sent
    assert resumed.memory["shown"].samples == whole.memory["shown"].samples
    assert torch.equal(*(each.agents.learner.whole_state(each.agents.x) for each in (resumed, whole)))


@pytest.mark.parametrize(
    ("document", "words"),
    [
        (inex("probe", keys={"blur": BLUR}), "`send: probe` sends none"),
        (inex("batch", keys={"blur": {}}), "algorithm.blur: give a `mix` or a `noise`"),
        (inex("batch", keys={"penalty": "logit"}), "did you mean `logits`"),
        (inex("probe", aggregator="median"), "aggregator"),
        (specs.quadratic(algorithm="inex"), "`quadratic` does not have"),
    ],
)
def test_bad_specs_are_refused(document, words):
    with pytest.raises(InputError, match=words):
        parse(Spec, document)
