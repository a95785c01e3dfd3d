import math

import networkx as nx
import numpy as np
import pytest
from pydantic import ValidationError

from peermix.errors import InputError
from peermix.topologies.base import Topology
from peermix.topologies.edges import ListedEdges
from peermix.topologies.file import GraphFile
from peermix.topologies.graph import Graph, build_graph

TRIANGLE_WITH_TAIL = ((0, 1), (1, 2), (2, 0), (2, 3))


def build(kind, agents, weighting="metropolis", seed=0, **keys):
    return build_graph(Topology.model_validate({"kind": kind, **keys}), agents, weighting, seed)


def neighbours(graph, agent):
    return graph.senders[graph.starts[agent] : graph.starts[agent + 1]].tolist()


def as_networkx(graph):
    return nx.Graph(zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True))


def read(tmp_path, text, name="graph.txt", **keys):
    (tmp_path / name).write_bytes(text.encode())
    return GraphFile(path=tmp_path / name, **keys).as_edges()


@pytest.mark.parametrize(
    ("kind", "keys", "agents", "gap"),
    [
        ("ring", {}, 8, 0.195262),
        ("ring", {}, 12, 0.089316),
        ("ring", {}, 16, 0.050747),
        ("torus", {}, 12, 0.4),
        ("torus", {}, 16, 0.4),
        ("torus", {}, 36, 0.2),
        ("torus", {}, 8, 0.5),
        ("circulant", {"offsets": [1, 2]}, 8, 0.517157),
        ("star", {}, 10, 0.1),
        ("star", {}, 1000, 0.001),
        ("complete", {}, 7, 1),
        ("complete", {}, 400, 1),
    ],
)
def test_reference_gaps(kind, keys, agents, gap):
    assert build(kind, agents, **keys).spectral_gap() == pytest.approx(gap, abs=1e-6)


def test_gap_of_a_huge_ring_has_its_closed_form():
    assert build("ring", 10_000).spectral_gap() == pytest.approx(2 / 3 * (1 - math.cos(2 * math.pi / 10_000)), rel=1e-5)


def test_gap_of_a_huge_regular_graph_is_near_the_ramanujan_bound():
    gap = build("regular", 10_000, degree=4).spectral_gap()
    assert gap == pytest.approx(1 - (1 + 2 * math.sqrt(3)) / 5, abs=0.002)


@pytest.mark.parametrize(
    ("kind", "keys"),
    [
        ("random", {"p": 0.03}),
        ("line", {}),
        ("edges", {"edges": [(i, (i + 1) % 400) for i in range(400)], "directed": True}),
        ("edges", {"edges": [(i, j) for i in range(200) for j in range(200, 400)]}),  # its extreme eigenvalue is < 0
    ],
)
def test_sparse_gap_equals_the_dense_formula(kind, keys):
    graph = build(kind, 400, **keys)
    assert graph.spectral_gap() == pytest.approx(1 - np.linalg.norm(graph.matrix().toarray() - 1 / 400, 2), rel=1e-6)


def test_gap_under_uniform_weights_is_the_rate_of_gossip():
    graph = build("star", 20, "uniform")
    second_largest = np.sort(np.abs(np.linalg.eigvals(graph.matrix().toarray())))[-2]
    assert graph.spectral_gap() == pytest.approx(1 - second_largest)


@pytest.mark.parametrize(
    ("weighting", "twelfths"),
    [
        ("metropolis", [[5, 4, 3, 0], [4, 5, 3, 0], [3, 3, 3, 3], [0, 0, 3, 9]]),
        ("uniform", [[4, 4, 4, 0], [4, 4, 4, 0], [3, 3, 3, 3], [0, 0, 6, 6]]),
    ],
)
def test_weights(weighting, twelfths):
    graph = build("edges", 4, weighting, edges=TRIANGLE_WITH_TAIL)
    np.testing.assert_allclose(12 * graph.matrix().toarray(), twelfths)


def test_links_are_deduplicated_and_sorted_by_receiver():
    graph = Graph.from_links(4, np.array([[2, 0], [0, 2], [1, 0], [2, 0], [1, 1]]), False, "metropolis")
    assert graph.agents == 4
    assert graph.starts.tolist() == [0, 2, 3, 4, 4]
    assert graph.senders.tolist() == [1, 2, 0, 0]
    assert graph.receivers.tolist() == [0, 0, 1, 2]


@pytest.mark.parametrize(
    ("kind", "keys", "expected"),
    [
        ("ring", {}, nx.cycle_graph(12)),
        ("line", {}, nx.path_graph(12)),
        ("star", {}, nx.star_graph(11)),
        ("complete", {}, nx.complete_graph(12)),
        ("circulant", {"offsets": [1, 6, 11]}, nx.circulant_graph(12, [1, 6])),
        ("torus", {}, nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4, periodic=True))),
        ("torus", {"rows": 6}, nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 2, periodic=True))),
        ("small-world", {"p": 0}, nx.circulant_graph(12, [1, 2])),
        ("random", {"p": 1}, nx.complete_graph(12)),
    ],
)
def test_shapes(kind, keys, expected):
    assert nx.utils.edges_equal(as_networkx(build(kind, 12, **keys)).edges, expected.edges)


@pytest.mark.parametrize("kind", ["ring", "line", "star", "complete"])
def test_one_and_two_agents(kind):
    assert build(kind, 1).matrix().toarray().tolist() == [[1]]
    assert build(kind, 2).matrix().toarray().tolist() == [[0.5, 0.5], [0.5, 0.5]]


@pytest.mark.parametrize(("kind", "keys"), [("random", {"p": 0.05}), ("regular", {"degree": 3}), ("small-world", {})])
def test_drawn_graphs_follow_the_seed(kind, keys):
    first, again, other = (build(kind, 50, seed=seed, **keys).senders.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_random_links_every_pair_with_probability_p():
    shares = np.mean([build("random", 10, seed=seed, p=0.7).matrix().toarray() > 0 for seed in range(500)], axis=0)
    np.testing.assert_allclose(shares[~np.eye(10, dtype=bool)], 0.7, atol=0.08)


def test_random_scales_to_many_agents():
    assert build("random", 10_000, p=0.001).degrees.mean() == pytest.approx(10, rel=0.02)


@pytest.mark.parametrize(("agents", "degree"), [(2, 1), (500, 2), (20, 3), (20, 10), (60, 57), (9, 8)])
def test_regular_degrees(agents, degree):
    assert build("regular", agents, degree=degree).degrees.tolist() == [degree] * agents


def test_a_directed_pair_is_sender_then_receiver():
    graph = build("edges", 3, edges=[(0, 1), (1, 2), (2, 0)], directed=True)
    assert [neighbours(graph, agent) for agent in range(3)] == [[2], [0], [1]]


def test_an_unbalanced_directed_graph_needs_uniform_weights():
    keys = {"edges": [(0, 1), (1, 2), (2, 3), (3, 0), (0, 2), (0, 3), (1, 3)], "directed": True}
    with pytest.raises(InputError, match=r"^topology: .*`weights: uniform`"):
        build("edges", 4, **keys)
    graph = build("edges", 4, "uniform", **keys)
    assert 0 < graph.spectral_gap() <= 1 - np.sort(np.abs(np.linalg.eigvals(graph.matrix().toarray())))[-2]


@pytest.mark.parametrize(
    ("kind", "agents", "keys", "message"),
    [
        ("edges", 3, {"edges": [(0, 1), (1, 3)]}, "agent 3, .* 0 to 2"),
        ("edges", 2, {"edges": [(0, 1), (1, 1)]}, "agent 1 is linked to itself"),
        ("edges", 5, {"edges": [(0, 1), (2, 3), (3, 4)]}, "not connected: .* agents 0, 1 to"),
        ("edges", 100, {"edges": [(0, 1)]}, "agents 2, 3, .* and 90 more"),
        ("edges", 4, {"edges": TRIANGLE_WITH_TAIL, "directed": True}, "not strongly connected: agent 3"),
        ("circulant", 8, {"offsets": [2]}, "not connected"),
        ("circulant", 8, {"offsets": [8]}, "`offsets`"),
        ("torus", 7, {}, "1x7"),
        ("torus", 8, {"rows": 3}, "3 equal `rows`"),
        ("regular", 7, {"degree": 3}, "even"),
        ("regular", 4, {"degree": 4}, "less than"),
        ("regular", 4, {"degree": 1}, "cannot connect"),
        ("small-world", 4, {}, "less than"),
        ("random", 1000, {"p": 0.001}, "raise `p`"),
        ("random", 5, {"p": 1e-30}, "draws .* raise `p`"),
        ("complete", 10**6, {}, "limit is 20,000,000"),
        ("random", 10**6, {"p": 0.5}, "limit"),
        ("regular", 10**6, {"degree": 1000}, "limit"),
        ("ring", 10**12, {}, "limit"),
    ],
)
def test_impossible_graphs(kind, agents, keys, message):
    with pytest.raises(InputError, match=f"^topology: .*{message}"):
        build(kind, agents, **keys)


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "edges", "edges": [(0, 1, 0.5)]},
        {"kind": "edges", "edges": [(0, 10**30)]},
        {"kind": "small-world", "degree": 3},
        {"kind": "circulant", "offsets": []},
    ],
)
def test_bad_keys(keys):
    with pytest.raises(ValidationError):
        Topology.model_validate(keys)


@pytest.mark.parametrize(
    "text",
    [
        "0 1\n1 2\n2 0\n2 3",
        "\ufeff0,1\r\n1,2\r\n2,0\r\n2,3\r\n",
        "Links of 4 sites;;\n;;\nsource;target;\n0;1;\n1;2;\n;;\n2;0;\n2;3;\n",
        "% made by a script\n# 4 agents\n0\t1 # first\n\n  1\t2\n2\t0\n2\t3\n",
        '"node 1","node 2"\n"0","1"\n"1","2"\n"2","0"\n"2","3"\n',
        "0 1 {}\n1 2 {}\n2 0 {}\n2 3 {}\n",
        "0.0e+00 1.0e+00\n1.0 2.0\n2 0\n2 3\n",
        "Target,Source\n1,0\n2,1\n0,2\n3,2\n",
    ],
)
def test_edge_lists_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text) == ListedEdges(edges=TRIANGLE_WITH_TAIL)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,weight\n0,1,0.5\n", "line 2 .*weight"),
        ("0 1 {'weight': 2}\n", "line 1 .*weight"),
        ("source,target\n#REF!,#REF!\n1,2\n", "line 2"),
        ("0,1\n#N/A,2\n", "line 2"),
        ("O 1\n1 2\n", "line 1"),
        ("0 1\n1 2\nparis rome\n", "line 3"),
        ("0 1\n2\n", "line 2"),
        ("0 1.5\n", "line 1 .*1.5 is not an agent"),
        ("0 -1\n", "line 1 .*-1 is not an agent"),
        ("paris rome\n", "no edges"),
    ],
)
def test_unclear_edge_lists(tmp_path, text, message):
    with pytest.raises(InputError, match=rf"graph\.txt.*{message}"):
        read(tmp_path, text)


def test_unreadable_files(tmp_path):
    (tmp_path / "wide.txt").write_text("0 1", encoding="utf-16")
    assert neighbours(build("file", 2, path=tmp_path / "wide.txt"), 0) == [1]
    (tmp_path / "latin.txt").write_text("# Zürich\n0 1", encoding="cp1252")
    (tmp_path / "cut.graphml").write_text("<graphml><graph")
    for name in ("missing.txt", "missing.graphml", "latin.txt", "cut.graphml"):
        with pytest.raises(InputError, match=f"^topology: .*{name}"):
            build("file", 2, path=tmp_path / name)


def graphml(graph):
    return "\n".join(nx.generate_graphml(graph))


def test_graphml_keeps_numbers_and_direction(tmp_path):
    edges = read(tmp_path, graphml(nx.DiGraph([(2, 1), (1, 0), (0, 2)])), "g.GraphML")
    assert edges == ListedEdges(edges=((2, 1), (1, 0), (0, 2)), directed=True)
    assert neighbours(build("file", 3, path=tmp_path / "g.GraphML"), 0) == [1]
    assert neighbours(build("file", 3, path=tmp_path / "g.GraphML", directed=False), 0) == [1, 2]


def test_graphml_numbers_named_nodes_in_order(tmp_path):
    edges = read(tmp_path, graphml(nx.path_graph(["rome", "paris", "oslo"])), "g.graphml")
    assert edges == ListedEdges(edges=((0, 1), (1, 2)))


@pytest.mark.parametrize(
    ("graph", "keys", "message"),
    [
        (nx.Graph([(0, 1, {"weight": 0.3})]), {}, "weight"),
        (nx.Graph({0: [1], 2: []}), {}, "node 2 has no edge"),
        (nx.path_graph(2), {"directed": True}, "undirected"),
    ],
)
def test_graphml_that_would_lose_information(tmp_path, graph, keys, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, graphml(graph), "g.graphml", **keys)
