"""Graphs that differ from round to round, against dense NumPy."""

import gc
import json
from collections import Counter
from functools import reduce

import networkx as nx
import numpy as np
import pytest

from peermix.documents import load_spec
from peermix.errors import InputError
from peermix.spec import Spec, parse
from peermix.topologies import memo, mixing
from peermix.topologies.base import Topology
from peermix.topologies.graph import build_graph
from peermix.topologies.mixing import mixing_rate
from peermix.topologies.random import Random

RANDOM = {"kind": "random", "p": 0.4}
RUN = {"agents": 4, "rounds": 5, "task": "quadratic"}


def edges(*pairs, directed=False):
    return {"kind": "edges", "edges": pairs, "directed": directed}


def sequence(*graphs, every=1):
    return {"kind": "sequence", "graphs": graphs, "every": every}


def lossy(graph, drop=0.3):
    return {"kind": "lossy", "graph": graph, "drop": drop}


def resampled(graph, every=1):
    return {"kind": "resampled", "graph": graph, "every": every}


def matrices(keys, agents, rounds, weighting="metropolis", seed=0):
    topology = Topology.model_validate(keys)
    graphs = (build_graph(topology, agents, weighting, seed, round) for round in range(1, rounds + 1))
    return np.array([graph.matrix().toarray() for graph in graphs])


def linked(mixing):
    return (mixing > 0) & ~np.eye(mixing.shape[-1], dtype=bool)


def metropolis(agents, *pairs):
    degrees, mixing = Counter(agent for pair in pairs for agent in pair), np.zeros((agents, agents))
    for a, b in pairs:
        mixing[a, b] = mixing[b, a] = 1 / (1 + max(degrees[a], degrees[b]))
    return mixing + np.diag(1 - mixing.sum(axis=1))


def gap_of(rounds):
    """Each factor loses its mean, since the product less 11ᵀ/N would drown in rounding."""
    product = reduce(lambda before, mixing: (mixing - mixing.mean(axis=0)) @ before, rounds, np.eye(len(rounds[0])))
    return 1 - np.linalg.norm(product, 2) ** (1 / len(rounds))


def rate(keys, agents, weighting="metropolis"):
    return mixing_rate(Topology.model_validate(keys), agents, weighting, 0)


CHANGING = [
    sequence("ring", RANDOM, edges(), every=2),
    sequence("matchings", lossy("star"), every=3),
    resampled(RANDOM, every=2),
    resampled("ring"),
    {"kind": "matchings", "every": 2},
    {"kind": "matchings", "graph": RANDOM},
    "one-peer-exponential",
    lossy(RANDOM),
    lossy(resampled("line", every=3)),
]


@pytest.mark.parametrize("keys", CHANGING)
def test_a_graph_depends_on_its_phase_alone_and_keeps_the_mean(keys):
    topology, forwards = Topology.model_validate(keys), matrices(keys, 9, 13)
    by_phase = {}
    for round in range(13, 0, -1):
        build_graph(topology, 9, "metropolis", 1, round)  # another trial in the same process
        mixing = build_graph(topology, 9, "metropolis", 0, round).matrix().toarray()
        np.testing.assert_array_equal(mixing, forwards[round - 1])
        np.testing.assert_array_equal(mixing, by_phase.setdefault(topology.phase(round, 9), mixing))
    assert topology.changes
    assert len({mixing.tobytes() for mixing in forwards}) > 2
    np.testing.assert_allclose(forwards.sum(axis=1), 1)
    assert np.array_equal(forwards, matrices(keys, 9, 13, seed=1)) == (keys == "one-peer-exponential")


@pytest.mark.parametrize("keys", CHANGING)
def test_a_saved_spec_has_the_same_topology(keys):
    spec = parse(Spec, RUN | {"topology": keys})
    assert parse(Spec, json.loads(json.dumps(spec.as_document()))) == spec


@pytest.mark.parametrize("keys", ["matchings", "one-peer-exponential", resampled("ring"), lossy("ring", 0)])
def test_one_and_two_agents(keys):
    assert matrices(keys, 1, 2).tolist() == [[[1]]] * 2
    assert matrices(keys, 2, 2).tolist() == [[[0.5, 0.5], [0.5, 0.5]]] * 2
    assert rate(keys, 1) == rate(keys, 2) == 1


def test_a_sequence_weighs_each_graph_by_its_own_degrees():
    first, second = [(0, 1), (1, 2)], [(2, 3)]
    keys = sequence(edges(*first), edges(*second), edges(), every=2)
    period = [metropolis(4, *pairs) for pairs in (first, first, second, second, [], [])]
    np.testing.assert_allclose(matrices(keys, 4, 12), period * 2)
    assert len({Topology.model_validate(keys).phase(round, 4) for round in range(1, 50)}) == 3
    np.testing.assert_allclose(matrices(keys, 4, 1, "uniform")[0, 0], [0.5, 0.5, 0, 0])


def test_random_members_of_a_sequence_differ_and_recur():
    first, second, third = matrices(sequence(RANDOM, RANDOM), 12, 3).tolist()
    assert first == third != second


def test_a_changing_member_counts_its_own_rounds():
    rounds = matrices(sequence("one-peer-exponential", edges(), every=2), 8, 12)
    np.testing.assert_array_equal(rounds[[0, 1, 4, 5, 8, 9]], matrices("one-peer-exponential", 8, 6))


def test_an_undirected_member_links_both_ways_in_a_directed_union():
    rounds = matrices(sequence(edges((0, 1)), edges((1, 2), (2, 1), directed=True)), 3, 2)
    np.testing.assert_allclose(rounds, [metropolis(3, (0, 1)), metropolis(3, (1, 2))])


def test_resampling_keeps_the_shape_and_visits_every_pair():
    rounds = linked(matrices(resampled("ring", every=2), 7, 80))
    np.testing.assert_array_equal(rounds[::2], rounds[1::2])
    assert all(nx.is_isomorphic(nx.from_numpy_array(each), nx.cycle_graph(7)) for each in rounds)
    assert rounds.any(axis=0).sum() == 7 * 6
    assert len(set(linked(matrices(resampled(RANDOM), 10, 10)).sum(axis=(1, 2)))) > 1
    assert linked(matrices(resampled(edges((0, 1), directed=True)), 2, 20, "uniform")).any(axis=0).sum() == 2


@pytest.mark.parametrize("agents", [6, 7])
def test_matchings_pair_all_agents_evenly(agents):
    rounds = matrices("matchings", agents, 600)
    assert set(np.unique(rounds)) <= {0, 0.5, 1}
    assert (linked(rounds).sum(axis=(1, 2)) == 6).all()
    shares = linked(rounds).mean(axis=0)[~np.eye(agents, dtype=bool)]
    np.testing.assert_allclose(shares, 6 / (agents * (agents - 1)), atol=0.06)


def test_matchings_within_a_graph_are_maximal_and_use_all_its_links():
    (base,) = linked(matrices(RANDOM, 11, 1))
    rounds = linked(matrices({"kind": "matchings", "graph": RANDOM}, 11, 150))
    for each in rounds:
        assert nx.is_maximal_matching(nx.from_numpy_array(base), set(nx.from_numpy_array(each).edges))
    np.testing.assert_array_equal(rounds.any(axis=0), base)


@pytest.mark.parametrize(("agents", "offsets"), [(8, [1, 2, 4, 1]), (9, [1, 2, 4, 8, 1]), (3, [1, 2, 1])])
@pytest.mark.parametrize("weighting", ["metropolis", "uniform"])
def test_one_peer_exponential_doubles_its_offset(agents, offsets, weighting):
    expected = [(np.eye(agents) + np.roll(np.eye(agents), offset, axis=0)) / 2 for offset in offsets]
    np.testing.assert_array_equal(matrices("one-peer-exponential", agents, len(offsets), weighting), expected)


def test_lossy_cuts_both_directions_and_leaves_other_weights_alone():
    (base,), rounds = matrices(RANDOM, 10, 1), matrices(lossy(RANDOM), 10, 500)
    np.testing.assert_array_equal(rounds, rounds.transpose(0, 2, 1))
    np.testing.assert_array_equal(rounds * linked(rounds), base * linked(rounds))
    np.testing.assert_allclose(linked(rounds).mean(axis=0), 0.7 * linked(base), atol=0.07)


def test_lossy_cuts_directed_edges_apart_and_may_cut_all():
    rounds = linked(matrices(lossy(edges((0, 1), (1, 0), directed=True), 0.5), 2, 40, "uniform"))
    assert len({each.tobytes() for each in rounds}) == 4


def test_lossy_follows_a_changing_graph():
    intact, rounds = matrices("matchings", 8, 20), matrices(lossy("matchings"), 8, 20)
    np.testing.assert_array_equal(rounds * linked(rounds), intact * linked(rounds))
    assert 0 < linked(rounds).sum() < linked(intact).sum()


def test_a_nested_graph_is_drawn_once_and_forgotten_with_its_topology(monkeypatch):
    topology, remembered = Topology.model_validate(lossy(RANDOM)), set(memo._memos)
    build_graph(topology, 10, "metropolis", 0)
    monkeypatch.setattr(Random, "links", lambda *_: pytest.fail("drawn again"))
    build_graph(topology, 10, "metropolis", 0, round=2)
    del topology
    gc.collect()
    assert set(memo._memos) <= remembered


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        (sequence(edges((0, 1)), edges((1, 2))), "union .* not connected: no path joins agent 3"),
        (lossy(sequence(edges((0, 1)), edges((1, 2)))), "union .* not connected"),
        (sequence(edges((0, 1), (1, 2)), edges((0, 1), (1, 0), directed=True)), "not strongly connected: agent 3"),
        (sequence("ring", edges((0, 4))), "graphs.1: an edge names agent 4"),
        (lossy(sequence("ring", {"kind": "torus", "rows": 3})), "graph: graphs.1: a torus"),
        (sequence("ring", edges((0, 1), directed=True)), "graphs.1: Metropolis .*`weights: uniform`"),
        (sequence(), "topology.graphs: .*at least 1"),
        (sequence("ring", "rnig"), "topology.graphs.1: unknown kind `rnig`"),
        (sequence("ring", every=0), "topology.every"),
        (resampled(edges()), "not connected"),
        (resampled(edges((0, -1))), "topology.graph.edges"),
        (resampled("matchings"), "topology.graph: must be a fixed graph, but `matchings` changes"),
        ({"kind": "matchings", "graph": edges((0, 1), (2, 3))}, "not connected"),
        ({"kind": "matchings", "graph": edges((0, 1), directed=True)}, "graph: must be undirected"),
        (lossy("ring", 1), "topology.drop: should be less than 1"),
        (lossy(lossy("ring")), "topology.graph: is `lossy` already"),
        (lossy("one-peer-exponential"), "`weights: uniform`"),
    ],
)
def test_unfit_topologies(keys, message):
    with pytest.raises(InputError, match=message):
        parse(Spec, RUN | {"topology": keys}).graph()


def test_nested_files_are_read_once_and_may_leave_agents_out(tmp_path):
    (tmp_path / "a.txt").write_text("0 1\n2 3\n")
    nx.write_graphml(nx.Graph({0: [], 1: [2], 3: []}), tmp_path / "b.graphml")

    def keys(folder):
        first, second = ({"kind": "file", "path": f"{folder}{name}"} for name in ("a.txt", "b.graphml"))
        return lossy(sequence({"kind": "matchings", "graph": first}, second, resampled(second)))

    (tmp_path / "spec.json").write_text(json.dumps(RUN | {"topology": keys("")}))
    inlined = load_spec(str(tmp_path / "spec.json"), remote=True).topology
    direct = Topology.model_validate(keys(f"{tmp_path}/"))
    assert (direct.reads_files, inlined.reads_files) == (True, False)
    assert inlined.graph.graphs[1].edges == ((1, 2),)
    for round in range(1, 9):
        one, other = (build_graph(each, 4, "metropolis", 0, round).matrix().toarray() for each in (inlined, direct))
        np.testing.assert_array_equal(one, other)
        (tmp_path / "a.txt").unlink(missing_ok=True)


@pytest.mark.parametrize(
    ("keys", "agents", "weighting", "rounds"),
    [
        (sequence(edges((0, 1), (1, 2)), edges((2, 3)), every=3), 4, "metropolis", 6),
        (sequence("star", "line"), 9, "uniform", 64),
        ("one-peer-exponential", 12, "metropolis", 4),
        ("one-peer-exponential", 310, "metropolis", 9),
        (sequence("ring", "line"), 310, "metropolis", 2),
        ("matchings", 20, "metropolis", 64),
        ("matchings", 310, "metropolis", 64),
        (lossy("complete", 0.1), 30, "metropolis", 64),
        (lossy("ring"), 310, "metropolis", 64),
    ],
)
def test_the_rate_is_that_of_the_product(keys, agents, weighting, rounds):
    assert rate(keys, agents, weighting) == pytest.approx(gap_of(matrices(keys, agents, rounds, weighting)), rel=1e-5)


def test_rates_with_closed_forms():
    assert rate("ring", 8) == pytest.approx(0.195262, abs=1e-6)
    assert rate(sequence("ring", edges()), 8) == pytest.approx(1 - (1 - 0.195262) ** 0.5, abs=1e-6)
    assert rate("one-peer-exponential", 16) == rate("one-peer-exponential", 4096) == 1


def test_an_endless_period_is_cut_short(monkeypatch):
    monkeypatch.setattr(mixing, "MOST_ENTRIES", 100_000)
    assert rate(sequence("ring", "star", every=10**9), 8) == pytest.approx(0.195262, abs=1e-6)
