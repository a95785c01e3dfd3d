"""Changing graphs and amendments, over gRPC."""

import numpy as np
import pytest

from peermix.documents import decode
from tests import reference, specs
from tests.engines import assert_same_bits, run, timeless

PATCHES = [
    {"topology": {"kind": "matchings"}},
    {"adversary": {"added": 1, "attack": {"kind": "equivocate", "value": 1e3}}},
    {"aggregator": {"kind": "median"}, "topology": "complete"},
    {"adversary": None},
]
OVER_GRPC = {
    "index": specs.digits(algorithm={"kind": "inex", "send": "index", "penalty": "logits"}, topology="matchings"),
    "probe": specs.digits(algorithm="inex", topology="one-peer-exponential"),
    "snapshots": specs.digits(algorithm={"kind": "choco", "compressor": "qsgd"}, topology="matchings", rounds=20),
    "kernel": specs.digits({"model": None}, algorithm="kernel"),
    "lottery": specs.digits(algorithm="lottery", topology={"kind": "lossy", "graph": "ring", "drop": 0.3}),
    "deepsqueeze": specs.digits(algorithm="deepsqueeze"),
}
del OVER_GRPC["kernel"]["task"]["model"]


@pytest.mark.parametrize("algorithm", reference.ALGORITHMS[:2], ids=str)
def test_a_sequence_equals_the_numpy_transcription(service, algorithm):
    spec = specs.quadratic(algorithm=algorithm, topology=specs.SEQUENCE)
    states = service.tensors(service.finish(spec)["id"])
    np.testing.assert_allclose([states[f"{n}/x"].numpy() for n in range(7)], reference.train(spec), rtol=0, atol=1e-9)


@pytest.mark.parametrize("spec", OVER_GRPC.values(), ids=OVER_GRPC)
def test_every_payload_gives_the_simulators_bits(service, spec):
    id, simulated = service.finish(spec)["id"], run(spec)
    assert_same_bits(service.tensors(id), simulated.states)
    assert [timeless(row) for row in service.get(f"runs/{id}/metrics")] == simulated.rows


def test_adpsgd_learns(service):
    assert service.finish(specs.digits(algorithm="adpsgd", rounds=100, slow={0: 10}))["accuracy"] > 0.85


def test_a_patched_run_is_repeated_by_its_spec(service):
    id, rounds = service.start(specs.UNHURRIED), []
    for patch in PATCHES:
        service.train_on(id, 10)
        rounds.append(service.http.patch(f"/api/runs/{id}", json=patch).raise_for_status().json()["round"])
    service.wait_for_round(id, rounds[-1])
    service.stop(id)
    service.http.post(f"/api/runs/{id}/resume").raise_for_status()
    service.train_on(id, 10)
    summary = service.stop(id)
    spec = decode(service.http.get(f"/api/runs/{id}/files/spec.yaml").content, "spec.yaml", is_json=False)
    repeated = run(spec | {"rounds": summary["round"], "slow": {}})
    assert [event["round"] for event in service.events(id, "amended")] == rounds
    assert_same_bits(service.tensors(id), repeated.states)
    assert [timeless(row) for row in service.get(f"runs/{id}/metrics")] == repeated.rows
    assert service.http.patch(f"/api/runs/{id}", json=PATCHES[0]).status_code == 409


def test_a_bad_patch_is_refused_and_the_run_goes_on(service):
    id = service.start(specs.UNHURRIED)
    service.wait_for_round(id)
    for patch, cause in [
        ({}, "give a new"),
        ({"rounds": 5}, "unknown key `rounds`"),
        ({"topology": {"kind": "edges", "edges": [[0, 1]]}}, "not connected"),
        ({"topology": {"kind": "file", "path": "graph.txt"}}, "send its `edges`"),
        ({"adversary": {"agents": [4], "attack": "nan"}}, "adversary.agents: names 4"),
    ]:
        response = service.http.patch(f"/api/runs/{id}", json=patch)
        assert (response.status_code, cause in response.json()["detail"]) == (422, True), response.text
    service.train_on(id, 20)
    assert service.stop(id)["status"] == "stopped"
    assert service.events(id, "amended") == []
