import pytest

from peermix import traffic
from peermix.findings import describe
from peermix.forecast import forecast
from peermix.spec import Spec, parse
from tests import specs
from tests.engines import run

NO_EDGES = {"kind": "edges", "edges": []}
TOPOLOGIES = {
    "fixed": "star",
    "sequence": {"kind": "sequence", "graphs": [NO_EDGES, "ring", "star"], "every": 3},
    "resampled": {"kind": "resampled", "graph": {"kind": "random", "p": 0.4}, "every": 2},
    "matchings": "matchings",
    "one-way": "one-peer-exponential",
    "lossy": {"kind": "lossy", "graph": "ring", "drop": 0.4},
}
CHOCO = {"kind": "choco", "compressor": {"kind": "top-k", "k": 1}}
AMENDMENTS = [
    {"round": 1, "topology": "line"},
    {"round": 9, "topology": "matchings", "adversary": {"added": 2, "attack": "constant", "from_round": 15}},
    {"round": 25, "aggregator": "median", "topology": "complete"},
    {"round": 30, "adversary": {"agents": [2], "attack": "sign-flip"}},
    {"round": 36, "adversary": "none", "topology": "ring"},
]


def predicted(document):
    return forecast(parse(Spec, document)).traffic


def sent(document):
    return run(document | {"sample_every": 10**6, "evaluate_every": 10**6}).rows[-1]["bytes_sent"]


def lines(document):
    return list(describe(forecast(parse(Spec, document))))


@pytest.mark.parametrize("algorithm", ["allreduce", "local", "gradient-tracking", "push-sum", "adpsgd"])
def test_bytes_are_exact_for_each_way_of_sending(algorithm):
    document = specs.quadratic(algorithm=algorithm, rounds=30, topology=TOPOLOGIES["resampled"])
    assert predicted(document).total == sent(document)


@pytest.mark.parametrize("topology", TOPOLOGIES)
def test_catch_up_is_exact_and_is_what_choco_adds_to_its_deltas(topology):
    document = specs.quadratic(rounds=40, topology=TOPOLOGIES[topology], algorithm=CHOCO)
    found, edges = predicted(document), sent(document | {"algorithm": "dpsgd"}) / 80
    assert found.total == sent(document)
    assert found.parts["regular"] == edges * predicted(document | {"topology": "ring"}).total / (40 * 14)
    assert ("catch-up" in found.parts) == (topology != "fixed")


@pytest.mark.parametrize("algorithm", ["dpsgd", CHOCO])
def test_bytes_follow_amendments_and_attacks(algorithm):
    document = specs.quadratic(rounds=40, algorithm=algorithm, amendments=AMENDMENTS)
    assert predicted(document).total == sent(document)


@pytest.mark.parametrize(
    ("topology", "keys"),
    [
        ("fixed", {"send": "index"}),
        ("lossy", {"send": "index", "penalty": "logits"}),
        ("matchings", {"send": "index", "cache": 5}),
        ("sequence", {"send": "batch"}),
        ("one-way", {"penalty": "logits"}),
    ],
)
def test_bytes_of_inex_are_exact(topology, keys):
    document = specs.digits(rounds=20, topology=TOPOLOGIES[topology], algorithm={"kind": "inex"} | keys)
    assert predicted(document).total == sent(document)


@pytest.mark.parametrize(
    "algorithm",
    [
        "kernel",
        "deepsqueeze",
        "lottery",
        {"kind": "lottery", "search": "random"},
        {"kind": "lottery", "search": "iterative", "searchers": "all"},
        {"kind": "lottery", "search": "supermask", "searchers": "all", "search_rounds": 14},
    ],
)
def test_bytes_are_exact_for_dictionaries_and_searches(algorithm):
    document = specs.digits({"batch_size": 4}, agents=5, rounds=14, topology=TOPOLOGIES["lossy"], algorithm=algorithm)
    assert predicted(document).total == sent(document)


@pytest.mark.parametrize(
    "document",
    [
        specs.quadratic(rounds=600, topology="matchings", algorithm=CHOCO),
        specs.quadratic(rounds=600, topology=TOPOLOGIES["lossy"]),
        specs.digits(agents=4, rounds=250, topology="matchings", algorithm={"kind": "inex", "send": "index"}),
    ],
)
def test_a_long_run_is_extrapolated(document, monkeypatch):
    monkeypatch.setattr(traffic, "DRY_WORK", 100 * traffic.WORK_OF_A_GRAPH)
    found = predicted(document)
    assert found.extrapolated
    assert found.total == pytest.approx(sent(document), rel=0.05)


def test_each_batch_crosses_an_edge_once_however_long_the_run(monkeypatch):
    monkeypatch.setattr(traffic, "DRY_WORK", 10_000)
    found = predicted(specs.digits(rounds=10**9, algorithm={"kind": "inex", "send": "index"}))
    assert found.parts["batches"] == found.kept == 16 * 6 * (32 * 64 + 12)


def test_check_lists_amendments_and_catch_up():
    shown = lines(specs.quadratic(rounds=40, algorithm=CHOCO, amendments=AMENDMENTS))
    assert ("from round 9", "topology matchings, adversary constant") in shown
    assert ("from round 36", "topology ring, adversary none") in shown
    assert ("  graph", "matchings, 6 directed edges a round, degree 0 to 1") in shown
    assert "catch-up" in dict(shown)


def test_check_gives_the_gap_of_a_changing_graph_over_its_period():
    shown = dict(lines(specs.quadratic(agents=8, topology="one-peer-exponential")))
    assert shown["spectral gap"].startswith("1 a round")


def test_check_says_all_that_leaves_an_agent_that_exchanges_outputs():
    probe, batch = (dict(lines(specs.digits(algorithm={"kind": "inex", "send": send}))) for send in ("probe", "batch"))
    assert "no private input" in probe["leaves an agent"]
    assert "PRIVATE INPUTS" in batch["leaves an agent"]
    assert "outputs on the test set" in probe["for the results"]
    assert "its model, to be saved" in probe["for the results"]
    assert "PRIVATE INPUTS" in dict(lines(specs.digits(algorithm="kernel")))["for the results"]
