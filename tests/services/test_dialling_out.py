"""One worker that can be dialled and two that cannot. All that they say passes through a counting proxy."""

import socket

import pytest

from tests import specs
from tests.cluster import Service, eventually
from tests.engines import assert_same_bits, run, timeless
from tests.proxy import Proxy

STAR = {"kind": "edges", "edges": [[0, 1], [0, 2]]}
CHAIN = {"kind": "edges", "edges": [[0, 1], [1, 2]]}
UNHURRIED = specs.UNHURRIED | {"agents": 3, "topology": STAR, "slow": dict.fromkeys(range(3), 10)}


def on_a_star(dimension=10, **changes):
    task = {"kind": "quadratic", "dimension": dimension}
    return {"agents": 3, "rounds": 12, "evaluate_every": 6, "task": task, "topology": STAR} | changes


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), workers=0) as service, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        service.among_workers, service.to_coordinator = Proxy(), Proxy(service.grpc_port)
        common = ["--coordinator", service.to_coordinator.address]
        service.hub = [*common, *service.among_workers.worker_options]
        service.hidden = [*common, "--listen", "127.0.0.1:0", "--advertise", f"127.0.0.1:{deaf.getsockname()[1]}"]
        service.spawn_worker("w0", options=service.hub)
        service.start_workers("w1", "w2", options=service.hidden)
        yield service
        service.among_workers.close()
        service.to_coordinator.close()


@pytest.mark.parametrize(
    "spec",
    [
        on_a_star(dimension=300_000, rounds=2, evaluate_every=2),  # several chunks to a parcel
        on_a_star(algorithm={"kind": "choco", "compressor": {"kind": "top-k", "k": 3}}),
        on_a_star(algorithm="allreduce"),
    ],
    ids=["dpsgd", "choco", "allreduce"],
)
def test_workers_that_only_dial_out_give_the_simulators_bits(service, spec):
    summary, simulated = service.finish(spec), run(spec)
    assert (summary["workers"], summary["degraded"]) == (3, False)
    assert_same_bits(service.tensors(summary["id"]), simulated.states)
    assert [timeless(row) for row in service.get(f"runs/{summary['id']}/metrics")] == simulated.rows


def test_they_can_train_without_rounds_in_step(service):
    assert not service.finish(on_a_star(algorithm="adpsgd"))["degraded"]


@pytest.mark.parametrize(
    ("changes", "edge"),
    [
        ({"topology": "ring"}, "the edge 1-2 has"),
        ({"topology": {"kind": "sequence", "graphs": [STAR, CHAIN], "every": 4}}, "the edge 1-2 of round 5 has"),
        ({"amendments": [{"round": 9, "topology": CHAIN}]}, "the edge 1-2 of round 9 has"),
    ],
)
def test_an_edge_without_a_reachable_end_is_refused(service, changes, edge):
    summary = service.wait(service.start(on_a_star(**changes)))
    assert (summary["status"], summary["bad_input"], summary["files"]) == ("failed", True, [])
    for part in (edge, "worker w1 cannot reach worker w2 at 127.0.0.1", "connection refused", "--advertise"):
        assert part in summary["error"]


def test_a_run_outlives_a_refused_amendment_a_cut_and_the_worker_in_between(service):
    id = service.start(UNHURRIED)
    service.wait_for_round(id, 30)
    refused = service.http.patch(f"/api/runs/{id}", json={"topology": "complete"})
    assert refused.status_code == 422
    assert "the edge 1-2" in refused.json()["detail"]
    service.among_workers.cut()
    service.wait_for_event(id, "link-lost")
    service.train_on(id, 30)
    service.kill(service.workers["w0"])
    service.wait_for_event(id, "worker-lost")
    service.train_on(id, 30)
    service.start_workers("w0", options=service.hub)
    service.wait_for_event(id, "worker-joined")
    service.train_on(id, 30)
    assert service.stop(id)["status"] == "stopped"
    service.assert_replicas_in_step(id)


def test_bytes_sent_is_what_a_proxy_counts(service):
    before = service.among_workers.bytes
    summary = service.finish(on_a_star(dimension=5000, rounds=200, evaluate_every=200))
    assert summary["bytes_sent"] < service.among_workers.bytes - before < 1.05 * summary["bytes_sent"]


def test_the_coordinators_traffic_does_not_grow_with_the_model(service):
    def bytes_a_round(dimension):
        before = service.to_coordinator.bytes
        id = service.start(on_a_star(dimension, rounds=10**6, evaluate_every=20, sample_every=1))
        eventually(lambda: service.get(f"runs/{id}").get("round", 0) >= 60)
        service.http.post(f"/api/runs/{id}/stop?now=true")
        rounds = service.wait(id)["round"]
        return (service.to_coordinator.bytes - before) / rounds

    assert bytes_a_round(100_000) < 2 * bytes_a_round(1000)
