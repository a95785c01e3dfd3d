"""Processes die and freeze in mid-run. The run goes on, and so does the service."""

import shutil
import signal

import pytest

from tests import specs
from tests.cluster import Service, eventually, peermix
from tests.engines import assert_same_bits, run, timeless


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), workers=3) as running:
        yield running


@pytest.fixture
def id(service):
    """A run that has a checkpoint."""
    id = service.start(specs.UNHURRIED)
    eventually(lambda: service.get(f"runs/{id}").get("checkpoint"))
    yield id
    service.http.post(f"/api/runs/{id}/stop?now=true")
    service.wait(id)


def assert_undisturbed(service, id):
    summary = service.stop(id)
    whole = run(specs.UNHURRIED | {"rounds": summary["round"], "slow": {}})
    assert (summary["status"], summary["degraded"]) == ("stopped", False)
    assert_same_bits(service.tensors(id), whole.states)
    assert [timeless(row) for row in service.get(f"runs/{id}/metrics")] == whole.rows


def assert_recovered(service, id):
    service.train_on(id)
    summary = service.stop(id)
    assert (summary["status"], summary["degraded"], len(service.tensors(id))) == ("stopped", True, 4)
    assert summary["checkpoint"] == summary["round"]
    assert [fault["kind"] for fault in summary["faults"]] == ["worker-lost", "worker-joined"]
    service.assert_every_row_once(id)
    service.assert_replicas_in_step(id)


@pytest.mark.parametrize("keeps_its_disk", [True, False])
def test_survivors_go_on_and_a_killed_worker_comes_back(service, id, keeps_its_disk):
    service.kill(service.workers["w1"])
    assert service.wait_for_event(id, "worker-lost")["agents"] == [2]
    service.train_on(id)
    assert "sd" in [row for row in service.get(f"runs/{id}/metrics") if "od" in row][-1]  # measured among the rest
    if not keeps_its_disk:
        shutil.rmtree(service.folder / "w1")
    service.start_workers("w1")
    assert service.wait_for_event(id, "worker-joined")["agents"] == [2]
    assert ("without a checkpoint" in service.log("w1")) != keeps_its_disk
    assert_recovered(service, id)


def test_a_frozen_worker_is_lost_and_a_survivor_takes_its_agents(service, id):
    service.workers["w2"].send_signal(signal.SIGSTOP)
    try:
        assert service.wait_for_event(id, "worker-lost")["worker"] == "w2"
        assert service.wait_for_event(id, "worker-joined")["worker"] != "w2"
    finally:
        service.workers["w2"].send_signal(signal.SIGCONT)
    service.wait_for_workers(3)
    assert_recovered(service, id)


def test_workers_train_on_while_the_coordinator_is_down(service, id):
    rival = peermix("coordinator", "--state", service.state, "--port", 0, "--grpc-port", 0)
    assert "in use by another coordinator" in rival.stderr
    queued, token = service.start(specs.quadratic()), service.token
    service.kill(service.coordinator)
    recorded = len((service.state / "runs" / id / "metrics.jsonl").read_text().splitlines()) * 5
    eventually(lambda: max(service.checkpoints(id, "w0")) > recorded + 25)
    service.start_coordinator()
    assert service.token == token
    service.wait_for_round(id, recorded + 100)
    assert service.get(f"runs/{id}/events") == []
    assert_undisturbed(service, id)
    assert service.wait(queued)["status"] == "finished"


def test_after_all_processes_are_killed_the_run_goes_on_from_its_checkpoint(service, id):
    service.kill(*service.workers.values(), service.coordinator)
    service.start_coordinator()
    service.start_workers(*service.workers)
    assert service.wait_for_event(id, "resumed")["round"] > 0
    service.train_on(id)
    assert_undisturbed(service, id)


def test_a_stopped_run_resumes(service, id):
    stopped = service.stop(id)
    assert eventually(lambda: service.checkpoints(id, "w0") == [stopped["round"]])
    assert service.http.post(f"/api/runs/{id}/resume").json()["status"] in ("queued", "running")
    service.wait_for_round(id, stopped["round"] + 50)
    assert_undisturbed(service, id)


def test_a_run_waits_with_its_last_round_for_a_lost_worker(service):
    # The deadline sets the pace, so that the end comes before a survivor is given the lost agents.
    id = service.start(specs.UNHURRIED | {"rounds": 200, "slow": dict.fromkeys(range(4), 1000), "round_deadline": 0.02})
    service.wait_for_round(id)
    service.kill(service.workers["w1"])
    service.wait_for_round(id, 195)
    service.start_workers("w1")
    summary = service.wait(id)
    assert (summary["status"], len(service.tensors(id))) == ("finished", 4)
    assert [event["round"] for event in service.events(id, "worker-joined")] == [200]
    assert eventually(lambda: not (service.folder / "w0" / "checkpoints" / id).exists())
    assert service.http.post(f"/api/runs/{id}/resume").status_code == 409


def test_a_run_that_is_stopped_without_some_agents_names_the_rest(service, id):
    service.kill(service.workers["w0"])
    service.wait_for_event(id, "worker-lost")
    summary = service.stop(id)
    assert summary["covers"] == [2, 3]
    assert set(service.tensors(id)) == {"2/x", "3/x"}
