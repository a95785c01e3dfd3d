import numpy as np
import pytest
import torch

from peermix.aggregators.base import Aggregator
from peermix.attacks.base import Attack
from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.engine.readings import combine
from peermix.errors import InputError
from peermix.forecast import forecast
from peermix.spec import Spec, parse
from tests import reference, specs
from tests.engines import assert_same_bits, run, tampering, timeless

ATTACKS = sorted(Attack.kinds.keys() - {"label-flip", "frame"})
RULES = [{"kind": kind} | ({"radius": 3.0} if kind == "clipped" else {}) for kind in sorted(Aggregator.kinds)]
STILL = {"optimizer": {"kind": "sgd", "lr": 0}, "rounds": 1}


def lies_told(attack, **changes):
    """What each agent got in round 1 from an added attacker, worked back from where the mean moved it."""
    spec = specs.attacked(attack, **STILL, **changes)
    x0 = np.array(spec["task"]["x0"])
    w = reference.mixing_matrix(8, spec["topology"]["edges"] + [[7, i] for i in range(7)])[:7]
    return (run(spec).x.numpy() - w[:, :7] @ x0) / w[:, 7:], x0


@pytest.mark.parametrize("attack", ATTACKS)
@pytest.mark.parametrize("corrupt", [{"added": 2, "from_round": 3}, {"agents": [0, 3, 4], "from_round": 4}], ids=str)
@pytest.mark.parametrize("algorithm", reference.ALGORITHMS[:2], ids=["dpsgd", "choco"])
def test_placement_changes_no_attack(attack, corrupt, algorithm):
    spec = specs.attacked(attack, RULES[ATTACKS.index(attack) % len(RULES)], corrupt, algorithm=algorithm, rounds=9)
    whole = run(spec)
    for workers in (3, 7):
        split = run(spec, workers)
        assert_same_bits(split.states, whole.states)
        assert (split.rows, split.events) == (whole.rows, whole.events)


@pytest.mark.parametrize("rule", RULES, ids=str)
@pytest.mark.parametrize("attack", ["stealth", "label-flip"])
def test_placement_changes_no_defence_of_a_network(rule, attack):
    adversary = {"agents": [1, 6], "attack": attack, "from_round": 2}
    spec = specs.digits(rounds=5, topology={"kind": "regular", "degree": 4}, adversary=adversary, aggregator=rule)
    assert_same_bits(run(spec, 3).states, run(spec).states)


@pytest.mark.parametrize("attack", ATTACKS)
def test_batched_trials_equal_single_ones(attack):
    document = {"agents": 9, "rounds": 40, "task": "quadratic", "topology": {"kind": "random", "p": 0.5}}
    document |= {
        "adversary": {"agents": [2], "attack": attack},
        "aggregator": RULES[ATTACKS.index(attack) % len(RULES)],
    }
    spec = parse(Spec, document)
    *_, last = Engine.alone(spec, [4, 1]).run(Horizon())
    assert [timeless(each.row) for each in combine(spec.task, [last])] == [
        run(document | {"seed": seed}).rows[-1] for seed in (4, 1)
    ]


@pytest.mark.parametrize(
    ("split", "halves"), [("parity", [[0, 2, 4, 6]]), ("spectral", [[0, 1, 2]]), ("random", None)], ids=str
)
def test_an_equivocator_splits_the_agents(split, halves):
    barbell = {
        "kind": "edges",
        "edges": [[0, 1], [1, 2], [0, 2], [2, 3], [3, 4], [3, 5], [3, 6], [4, 5], [5, 6], [4, 6]],
    }
    lies, _ = lies_told({"kind": "equivocate", "value": 50, "split": split}, topology=barbell)
    np.testing.assert_allclose(np.abs(lies), 50)
    upper = np.flatnonzero(lies[:, 0] > 0).tolist()
    assert upper in halves if halves else len(upper) == 4 and upper != [0, 2, 4, 6]


def test_attacks_push_where_they_say():
    def directions(vectors):
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    lies, x = lies_told("sign-flip")
    np.testing.assert_allclose(lies, np.tile(-x.mean(0), (7, 1)))
    np.testing.assert_allclose(directions(lies_told("stealth")[0] - x), 10**-0.5)
    np.testing.assert_allclose(directions(lies_told("dissensus")[0] - x), directions(x - x.mean(0)))
    np.testing.assert_allclose(directions(x.mean(0) - lies_told("alie")[0]), directions(np.tile(x.std(0), (7, 1))))
    assert (lies_told({"kind": "noise", "std": 3})[0] - x.mean(0)).std() == pytest.approx(3, rel=0.25)


def test_ipm_undoes_learning():
    calm, attacked = (run(specs.attacked(attack, "nearest", rounds=60)).rows[-1] for attack in ("silent", "ipm"))
    assert attacked["od"] > 2 * calm["od"]


@pytest.mark.parametrize("rule", [{"kind": "nearest"}, {"kind": "ios"}], ids=str)
def test_stealth_gets_through_where_a_constant_is_dropped(rule):
    spec = {"agents": 20, "rounds": 600, "task": "quadratic", "optimizer": {"kind": "sgd", "lr": 0.005}}
    spec |= {"topology": {"kind": "regular", "degree": 4}, "aggregator": rule, "weights": "uniform"}
    crude, stealthy = (run(spec | {"adversary": {"added": 1, "attack": a}}).rows[-1] for a in ("constant", "stealth"))
    assert stealthy["sd"] > 5 * crude["rms"]


def test_stealth_finds_the_clipping_radius():
    spec = specs.attacked("stealth", {"kind": "clipped", "radius": 0.01}, **STILL | {"rounds": 200}, dimension=1)
    drift = run(spec).x.mean() - np.mean(spec["task"]["x0"])
    assert drift == pytest.approx(200 * 0.01 / 8, rel=0.02)


def test_label_flippers_teach_the_wrong_classes_from_their_round_on():
    def accuracy(from_round):
        adversary = {"agents": [0, 1, 2], "attack": "label-flip", "from_round": from_round}
        return run(specs.digits(agents=4, rounds=100, evaluate_every=100, adversary=adversary)).rows[-1]["accuracy"]

    assert accuracy(1) < 0.4 < 0.8 < accuracy(100)


@pytest.mark.parametrize(
    ("attack", "reason"),
    [("nan", "not finite"), ("silent", "missing"), ({"kind": "constant", "value": 1e300}, "not finite")],
)
def test_useless_messages_are_rejected_and_their_sender_recorded(attack, reason):
    outcome = run(specs.digits(rounds=40, adversary={"agents": [5], "attack": attack, "from_round": 3}))
    assert outcome.events == [{"round": 3, "kind": "rejected", "agent": 5, "reason": reason}]
    assert outcome.rows[-1]["worst_accuracy"] > 0.5


@pytest.mark.parametrize("algorithm", ["dpsgd", "choco"])
def test_a_worker_that_sends_the_wrong_shape_is_rejected(algorithm):
    links = tampering(lambda part: part.repeat(1, 2))
    outcome = run(specs.digits(agents=2, algorithm=algorithm), 2, links)
    assert outcome.events[0] == {"round": 4, "kind": "rejected", "agent": 1, "reason": "wrong shape"}
    assert torch.isfinite(outcome.x).all()


def test_metrics_cover_the_honest_agents_alone():
    spec = specs.attacked("silent", corrupt={"agents": [2]}, dimension=1, rounds=5)
    outcome = run(spec)
    a, v, x = (np.delete(each, 2) for each in (spec["task"]["a"], spec["task"]["v"], outcome.x.numpy()))
    assert outcome.rows[-1]["sd"] == pytest.approx(x.mean() - a @ v / (a @ a))
    assert outcome.rows[-1]["consensus"] == pytest.approx(x.var() / x.mean() ** 2)
    assert outcome.rows[-1]["bytes_sent"] == 5 * (20 - 3) * 8


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"algorithm": "allreduce"}, "adversary: `allreduce` has no messages"),
        ({"algorithm": "local", "adversary": None, "aggregator": "median"}, "aggregator: `local` has no messages"),
        ({"adversary": {"added": 1, "attack": "label-flip"}}, "needs data"),
        ({"adversary": {"agents": [1], "attack": "label-flip"}}, "learn from labels"),
        ({"adversary": {"added": 1, "agents": [1], "attack": "nan"}}, "either `added`"),
        ({"adversary": {"agents": [7], "attack": "nan"}}, "agents run from 0 to 6"),
        ({"adversary": {"agents": list(range(7)), "attack": "nan"}}, "no honest agent"),
        ({"adversary": {"added": 1, "attack": "nan", "from_round": 81}}, "after the last round"),
        ({"adversary": {"added": 1, "attack": "frame"}}, "needs `audit: true`"),
    ],
)
def test_senseless_combinations_are_refused(changes, reason):
    with pytest.raises(InputError, match=reason):
        parse(Spec, specs.attacked("nan") | changes)


@pytest.mark.parametrize(
    ("changes", "carries", "words"),
    [
        ({"topology": "complete"}, True, "the corrupt neighbours"),
        ({"topology": "ring"}, False, "agents 2, 4"),
        ({"topology": "complete", "aggregator": "mean"}, False, "no defence"),
        ({"topology": "complete", "adversary": {"added": 2, "attack": "nan"}}, False, "withstand"),
        ({"topology": "line"}, False, "cut"),
        ({"topology": {"kind": "resampled", "graph": {"kind": "regular", "degree": 4}}}, True, "the corrupt"),
        ({"topology": {"kind": "sequence", "graphs": ["complete", "ring"]}}, False, "agents 2, 4, in some rounds"),
        ({"topology": {"kind": "matchings", "graph": "line"}}, False, "cut"),
        ({"topology": "ring", "adversary": None}, False, "too few"),
        ({"topology": "complete", "adversary": None}, True, "one corrupt neighbour"),
        ({"aggregator": "guarded", "topology": "ring"}, False, "agents 2, 4"),
        ({"aggregator": "guarded", "adversary": {"added": 1, "attack": "nan"}}, True, "`guarded`"),
    ],
)
def test_the_verdict_on_whether_a_graph_can_carry_a_defence(changes, carries, words):
    verdict = forecast(parse(Spec, specs.attacked("nan", "trimmed-mean", {"agents": [3]}) | changes)).eras[0].verdict
    assert verdict.carries == carries
    assert words in verdict.reason


def test_the_forecast_of_bytes_counts_agents_that_arrive_later():
    document = specs.attacked("nan", corrupt={"added": 2, "from_round": 30})
    assert forecast(parse(Spec, document)).traffic.total == run(document).rows[-1]["bytes_sent"]
