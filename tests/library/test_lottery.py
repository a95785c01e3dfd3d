import math
import time
from concurrent.futures import ThreadPoolExecutor
from queue import Queue

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from peermix.engine.engine import Engine
from peermix.engine.horizon import Change, Horizon, Regrouping
from peermix.errors import InputError, PeermixError
from peermix.placement import Block
from peermix.spec import Spec, parse
from peermix.state import freeze
from tests import reference, specs
from tests.engines import QueueLinks, assert_same_bits, run

AGENTS, LAST_SEARCH, ROUNDS = 4, 6, 10
SHAPES = [(13, 64), (13,), (10, 13), (10,)]
PARAMETERS, KEPT = 985, 208 + 13 + 32 + 10  # a quarter of each layer, and the biases
RING = torch.tensor(reference.mixing_matrix(AGENTS, [[i, (i + 1) % AGENTS] for i in range(AGENTS)])).float()
LEARNED = [(search, by) for search in ("edge-popup", "supermask", "iterative") for by in ("one", "all")]


def lottery(search="edge-popup", searchers="one", keys=(), **changes):
    algorithm = {"kind": "lottery", "density": 0.25, "search": search, "searchers": searchers}
    algorithm |= {"search_rounds": 0 if search == "random" else LAST_SEARCH} | dict(keys)
    return specs.digits(**{"agents": AGENTS, "rounds": ROUNDS, "evaluate_every": 50, "algorithm": algorithm} | changes)


def engine_after(document, rounds):
    engine = Engine.alone(parse(Spec, document))
    for round in range(1, rounds + 1):
        engine.step(round)
    return engine


def layers(flat):
    return [part.view(shape) for part, shape in zip(flat.split([math.prod(s) for s in SHAPES]), SHAPES, strict=True)]


def loss(flat, engine, agent, round):
    holdings, (w1, b1, w2, b2) = engine.agents.learner.holdings, layers(flat)
    inputs, labels = holdings.batch(agent, round)
    return functional.cross_entropy(torch.relu(holdings.scaled(inputs).flatten(1) @ w1.T + b1) @ w2.T + b2, labels)


def top(scores, density=0.25):
    masks = []
    for part in layers(scores.detach()):
        mask = torch.ones(part.numel())
        if part.dim() == 2:
            mask[part.flatten().argsort(descending=True, stable=True)[int(density * part.numel()) :]] = 0
        masks.append(mask)
    return torch.cat(masks)


def dense_start():
    return engine_after(specs.digits(), 0).agents.x[0]


def signed_constants():
    parts = [p.sign() * math.sqrt(2 / (p.shape[1] * 0.25)) if p.dim() == 2 else p for p in layers(dense_start())]
    return torch.cat([part.flatten() for part in parts])


def scores_of(engine):
    return engine.memory["searchers"].state["scores"]


@pytest.mark.parametrize("searchers", ["one", "all"])
def test_edge_popup_and_training_equal_plain_pytorch(searchers):
    document = lottery(searchers=searchers, optimizer={"lr": 0.1, "momentum": 0.5, "weight_decay": 0.01})
    engine, weights = engine_after(document, 0), signed_constants()

    def descend(values, optimizer, model, round, mixing):
        optimizer.zero_grad()
        sum(loss(model(row), engine, agent, round) for agent, row in enumerate(values)).backward()
        pull = mixing @ values.data - values.data
        optimizer.step()
        values.data += pull

    def popped(s):
        return weights * (top(s.abs()) + (s.abs() - s.abs().detach()))

    scores = nn.Parameter(scores_of(engine).clone())
    optimizer = torch.optim.Adam([scores], lr=0.0007, weight_decay=0.001)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, LAST_SEARCH)
    for round in range(1, LAST_SEARCH + 1):
        descend(scores, optimizer, popped, round, RING if searchers == "all" else torch.eye(1))
        cosine.step()
    mask = top(scores[0].abs())
    assert not torch.equal(mask, top(scores_of(engine)[0].abs()))

    x = nn.Parameter((weights * mask).repeat(AGENTS, 1))
    optimizer = torch.optim.SGD([x], lr=0.1, momentum=0.5, weight_decay=0.01)
    for round in range(LAST_SEARCH + 1, ROUNDS + 1):
        descend(x, optimizer, lambda row: row * mask, round, RING)
    torch.testing.assert_close(run(document).x, x.data)


def test_iterative_pruning_equals_plain_pytorch():
    engine, initial = engine_after(lottery("iterative"), LAST_SEARCH), dense_start()
    mask = torch.ones(PARAMETERS)
    for stage in range(3):
        weights = nn.Parameter(initial.clone())
        for round in (2 * stage + 1, 2 * stage + 2):
            weights.data -= 0.1 * torch.autograd.grad(loss(weights * mask, engine, 0, round), weights)[0]
        mask = top(weights.abs() * mask, 0.25 ** ((stage + 1) / 3))
    assert torch.equal(engine.agents.x, (initial * mask).repeat(AGENTS, 1))


def test_supermask_follows_the_straight_through_gradient_of_its_sample():
    engine = engine_after(lottery({"kind": "supermask", "optimizer": {"kind": "sgd", "lr": 100}}), 0)
    before, weights = scores_of(engine)[0].clone(), signed_constants()
    engine.step(1)
    for first in (0, 2):
        centered = layers(before)[first]
        p = centered.sigmoid()
        centered -= (p.sum() - 0.25 * p.numel()) / (p * (1 - p)).sum()
    p = before.requires_grad_().sigmoid()
    sample = (engine.agents.x[0] != 0) + (p - p.detach())
    (gradient,) = torch.autograd.grad(loss(weights * sample, engine, 0, 1), before)
    torch.testing.assert_close(scores_of(engine)[0], before.detach() - 100 * gradient)


def test_supermask_holds_its_density_and_keeps_the_likeliest_weights():
    engine = engine_after(lottery("supermask", keys={"search_rounds": 60}, rounds=60), 59)
    scores = scores_of(engine)[0]
    assert layers(scores)[0].sigmoid().mean() == pytest.approx(0.25, abs=0.01)
    assert layers(engine.agents.x[0])[0].count_nonzero() / 832 == pytest.approx(0.25, abs=0.03)
    engine.step(60)
    assert torch.equal(engine.agents.x[0] != 0, top(scores).bool())


@pytest.mark.parametrize("search", ["edge-popup", "supermask", "iterative"])
def test_a_search_beats_the_random_mask(search):
    def accuracy(search):
        algorithm = {"kind": "lottery", "density": 0.05, "search": search}
        task = {"model": {"kind": "mlp", "widths": [128]}}
        engine = engine_after(specs.digits(task, agents=2, rounds=240, algorithm=algorithm), 240)
        return engine.agents.learner.evaluate(engine.agents.x)["accuracy"].mean()

    assert accuracy(search) > accuracy("random") + 0.02


@pytest.mark.parametrize(("search", "searchers"), [*LEARNED, ("random", "one")])
def test_bytes_follow_the_formulas(search, searchers):
    """A ring of 4 has 8 directed edges."""
    outcome = run(lottery(search, searchers))
    expected = np.full(ROUNDS, 8 * 4 * KEPT)
    if search != "random":
        expected[:LAST_SEARCH] = 8 * 4 * PARAMETERS if searchers == "all" else 0
        expected[LAST_SEARCH - 1] += 3 * math.ceil(PARAMETERS / 8)
    assert np.diff([row["bytes_sent"] for row in outcome.rows]).tolist() == expected.tolist()
    assert outcome.engines[0].spec.algorithm.milestones == tuple(np.flatnonzero(np.diff(expected)) + 2)


def test_idle_agents_take_no_gradient(monkeypatch):
    engine, passes = engine_after(lottery(), 0), []
    gradient = engine.agents.learner.gradient

    def counting(x, tick, rows=slice(None)):
        passes.extend(range(len(x))[rows])
        return gradient(x, tick, rows)

    monkeypatch.setattr(engine.agents.learner, "gradient", counting)
    for round in range(1, LAST_SEARCH + 2):
        engine.step(round)
    assert passes == [0] * LAST_SEARCH + [0, 1, 2, 3]


def test_final_models_are_plain_and_share_their_zeros():
    outcome = run(lottery(task=specs.DIGITS | {"model": "cnn"}, optimizer={"kind": "adam", "weight_decay": 0.1}))
    stages = [(nn.Conv2d(*channels, 3), nn.ReLU(), nn.MaxPool2d(2)) for channels in ((1, 16), (16, 32))]
    plain = nn.Sequential(*stages[0], *stages[1], nn.Flatten(), nn.Linear(128, 10))
    plain.load_state_dict(outcome.engines[0].average_model())
    for name, part in plain.state_dict().items():
        assert part.count_nonzero() == part.numel() // (4 if name.endswith("weight") else 1)
        assert all(torch.equal(outcome.states[f"{agent}/{name}"] != 0, part != 0) for agent in range(AGENTS))


@pytest.mark.parametrize(("search", "searchers"), [*LEARNED, ("random", "one")])
def test_placement_changes_nothing_on_a_changing_graph(search, searchers):
    task = specs.DIGITS | {"model": {"kind": "mlp", "widths": [67, 13], "batch_norm": True}}
    document = lottery(search, searchers, task=task, agents=5, topology={"kind": "lossy", "graph": "ring", "drop": 0.3})
    whole, split = run(document), run(document, 3)
    assert_same_bits(split.states, whole.states)
    assert split.rows == whole.rows


@pytest.mark.parametrize(("search", "searchers"), LEARNED)
def test_a_restored_run_ends_with_the_same_bits(search, searchers):
    document = lottery(search, searchers, optimizer={"momentum": 0.9})
    engine, frozen = engine_after(document, 0), {}
    for round in range(1, ROUNDS + 1):
        engine.step(round)
        frozen[round] = freeze(engine)
    for round in (3, LAST_SEARCH, LAST_SEARCH + 2):
        resumed = engine_after(document, 0)
        resumed.restore(frozen[round], round)
        for later in range(round + 1, ROUNDS + 1):
            resumed.step(later)
        assert torch.equal(resumed.agents.x, engine.agents.x)
        assert resumed.exchange.bytes_sent == engine.exchange.bytes_sent


def fresh_queues():
    return {(sender, receiver): Queue() for sender in range(2) for receiver in range(2)}


def run_with_restart(document, restarted, round):
    """Two blocks, of which the `restarted` ones lose all their state just before that round."""
    spec, old, new = parse(Spec, document), fresh_queues(), fresh_queues()

    def block(rank):
        def built():
            return Engine(spec, Block((spec.seed,), spec.placement(2), rank), QueueLinks(rank, old))

        engine, horizon, links = built(), Horizon(), QueueLinks(rank, new)
        for each in range(1, round):
            engine.step(each)
        engine = built() if rank in restarted else engine
        engine.courier.links.finish = lambda: None
        horizon.commit(round, Change(regrouping=Regrouping(links, [0, 1], restarted)))
        list(engine.run(horizon, join_at=round))
        return engine.agents.x

    with ThreadPoolExecutor(2) as pool:
        return torch.cat(list(pool.map(block, range(2))))


@pytest.mark.parametrize("restarted", [[0], [1], [0, 1]], ids=str)
def test_a_lone_search_survives_a_restart_bit_for_bit(restarted):
    assert torch.equal(run_with_restart(lottery(), restarted, round=LAST_SEARCH), run(lottery()).x)


def test_a_restarted_searcher_takes_over_the_others_scores():
    document = lottery(searchers="all")
    undisturbed, found = run(document).x[0] != 0, run_with_restart(document, [0], round=LAST_SEARCH)[0] != 0
    forgotten = run_with_restart(document, [0, 1], round=LAST_SEARCH)[0] != 0
    assert (found != undisturbed).sum() < (forgotten != undisturbed).sum() / 2


@pytest.mark.parametrize("restarted", [[0], [1]], ids=str)
def test_a_block_that_restarts_after_the_search_gets_the_mask(restarted):
    found, undisturbed = run_with_restart(lottery(), restarted, round=LAST_SEARCH + 2), run(lottery()).x
    assert torch.equal(found != 0, undisturbed != 0)
    assert 0 < (found - undisturbed).norm() < 0.05 * undisturbed.norm()


def test_a_mask_that_nobody_has_fails_the_run():
    with pytest.raises(PeermixError, match=r"lottery's search could be reached; resume"):
        run_with_restart(lottery(), [0, 1], round=LAST_SEARCH + 2)


class Deserted(QueueLinks):
    def receive(self, rank, patience=None):
        return None

    def is_up(self, rank):
        return False


def survivor(searchers):
    spec = parse(Spec, lottery(searchers=searchers))
    engine = Engine(spec, Block((spec.seed,), spec.placement(2), rank=1), Deserted(1, fresh_queues()))
    for round in range(1, ROUNDS + 1):
        engine.step(round)
    return engine


def test_losing_the_lone_searcher_fails_the_run():
    with pytest.raises(PeermixError, match=f"in round {LAST_SEARCH}, no worker that has the result"):
        survivor("one")


def test_a_joint_search_outlives_agent_0():
    assert survivor("all").agents.x.count_nonzero(1).tolist() == [KEPT, KEPT]


@pytest.mark.parametrize("searchers", ["one", "all"])
@pytest.mark.parametrize("straggler", [0, 1])
def test_a_straggler_never_misses_the_mask(straggler, searchers):
    class Straggling(QueueLinks):
        def send(self, ranks, parcel, patience=None):
            if (self.rank, parcel.round, parcel.label) == (straggler, LAST_SEARCH + 1, "broadcast"):
                time.sleep(0.1)
            super().send(ranks, parcel)

        def receive(self, rank, patience=None):
            parcel = super().receive(rank, patience)
            if parcel and parcel.phase and (self.rank, parcel.round) == (straggler, LAST_SEARCH - 2):
                time.sleep(0.3)
            return parcel

    outcome = run(lottery(searchers=searchers, round_deadline=0.02), 2, Straggling)
    assert "straggler" in {event["kind"] for event in outcome.events}
    assert outcome.x.count_nonzero(1).tolist() == [KEPT] * AGENTS
    assert (outcome.x != 0).all(0).sum() == KEPT


@pytest.mark.parametrize(
    ("search", "rounds", "expected"), [("edge-popup", 5000, 300), ("supermask", 55, 16), ("random", 5000, 0)]
)
def test_the_search_has_a_default_length_that_the_saved_spec_repeats(search, rounds, expected):
    resolved = engine_after(specs.digits(rounds=rounds, algorithm={"kind": "lottery", "search": search}), 0).spec
    assert resolved.algorithm.search_rounds == expected
    assert parse(Spec, resolved.as_document()).algorithm == resolved.algorithm


@pytest.mark.parametrize(
    ("document", "message"),
    [
        (specs.quadratic(algorithm="lottery"), "prunes the layers of a network"),
        (lottery(keys={"density": 0}), "algorithm.density"),
        (lottery("edgepopup"), "did you mean `edge-popup`"),
        (lottery("random", keys={"search_rounds": 5}), "`random` learns none"),
        (lottery(rounds=5), "algorithm.search_rounds: is 6, but the whole run has only 5"),
        (lottery(aggregator="median"), "aggregator: .*`lottery`"),
    ],
)
def test_bad_specs_are_explained(document, message):
    with pytest.raises(InputError, match=message):
        engine_after(document, 0)
