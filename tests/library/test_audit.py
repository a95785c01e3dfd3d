import networkx as nx
import pytest
import torch
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from peermix.engine.signatures import Keys
from tests import reference, specs
from tests.engines import assert_same_bits, run, tampering


def audited(graph, adversary, **changes):
    spec = {"agents": len(graph), "rounds": 40, "task": "quadratic", "optimizer": {"kind": "sgd", "lr": 0.01}}
    spec |= {"topology": {"kind": "edges", "edges": list(graph.edges)}, "aggregator": "nearest", "audit": True}
    return spec | {"adversary": adversary} | changes


def kinds(outcome):
    return [(event["kind"], event["agent"]) for event in outcome.events]


@pytest.mark.parametrize(
    ("graph", "corrupt"),
    [
        (nx.cycle_graph(13), {"agents": [0]}),  # its two neighbours are the farthest apart
        (nx.path_graph(12), {"added": 1}),
        (nx.circulant_graph(16, [1, 2, 8]), {"agents": [4, 9]}),
    ],
)
@pytest.mark.parametrize("attack", [{"kind": "equivocate", "split": "spectral"}, "dissensus"], ids=str)
@pytest.mark.parametrize("algorithm", ["dpsgd", "choco"])
def test_all_expel_an_equivocator_within_twice_the_diameter(graph, corrupt, attack, algorithm):
    outcome = run(audited(graph, corrupt | {"attack": attack, "from_round": 5}, algorithm=algorithm))
    liars = corrupt.get("agents", [len(graph)])
    expelled = {event["agent"]: event["round"] for event in outcome.events if event["kind"] == "expelled"}
    assert sorted(expelled) == liars
    assert (
        5
        < min(expelled.values())
        <= max(expelled.values())
        <= 5 + 2 * nx.diameter(graph.subgraph(graph.nodes - liars)) + 2
    )


def test_an_expelled_agent_is_no_longer_heard():
    attack = {"kind": "equivocate", "value": 500}
    spec = specs.attacked(attack, rounds=1500, dimension=1, audit=True, sample_every=1500)
    assert run(spec).x.sub(run(spec | {"adversary": {"added": 1, "attack": "silent"}}).x).abs().max() < 1e-3


def test_anyone_can_check_the_proof():
    proof = run(specs.attacked("equivocate", "median", audit=True, rounds=5)).events[0]["proof"]
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(proof["public_key"]))
    first, second = (bytes.fromhex(each["message"]) for each in proof["signed"])
    for each in proof["signed"]:
        key.verify(bytes.fromhex(each["signature"]), bytes.fromhex(each["message"]))
    assert first[:-32] == second[:-32]
    assert first[-32:] != second[-32:]


@pytest.mark.parametrize("corrupt", [{"added": 1}, {"agents": [2, 3]}], ids=str)
def test_forged_accusations_convict_nobody(corrupt, monkeypatch):
    spec = specs.attacked("frame", corrupt=corrupt, audit=True, rounds=20)
    assert run(spec).events == run(spec, 3).events == []
    # The forgeries do arrive: they would work if signatures went unchecked.
    monkeypatch.setattr(Keys, "is_genuine", lambda *_: True)
    assert ("equivocation", 1) in kinds(run(spec))


@pytest.mark.parametrize("algorithm", reference.ALGORITHMS[:2], ids=["dpsgd", "choco"])
def test_an_audit_changes_nothing_but_bytes_where_nobody_equivocates(algorithm):
    spec = specs.attacked("constant", "median", algorithm=algorithm, rounds=12)
    plain, checked = run(spec), run(spec | {"audit": True})
    assert checked.events == []
    assert torch.equal(checked.x, plain.x)
    assert checked.rows[-1]["bytes_sent"] > plain.rows[-1]["bytes_sent"]


def test_placement_changes_no_audit():
    spec = audited(nx.circulant_graph(9, [1, 2]), {"agents": [0, 4], "attack": "stealth", "from_round": 3}, rounds=14)
    whole = run(spec)
    for workers in (2, 9):
        split = run(spec, workers)
        assert_same_bits(split.states, whole.states)
        assert (split.rows, kinds(split)) == (whole.rows, kinds(whole))


@pytest.mark.parametrize("algorithm", ["dpsgd", "choco"])
def test_a_message_that_is_not_the_signed_one_is_rejected_and_leaves_no_trace(algorithm):
    links = tampering(lambda part: part + 1e9 if part.is_floating_point() else part)
    outcome = run(audited(nx.path_graph(2), None, aggregator="mean", algorithm=algorithm), 2, links)
    assert outcome.events[0] == {"round": 4, "kind": "rejected", "agent": 1, "reason": "unsigned"}
    assert outcome.x.abs().max() < 1e3
