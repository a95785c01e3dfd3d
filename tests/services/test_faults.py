"""Processes die. Runs then fail with the cause, and the service goes on."""

import re

from tests import specs
from tests.cluster import peermix
from tests.datafiles import write_mnist


def test_a_killed_worker_fails_the_run_and_the_rest_carry_on(service):
    id = service.start(specs.ENDLESS)
    service.wait_for_round(id)
    service.workers["w1"].kill()
    summary = service.wait(id, seconds=30)
    assert (summary["status"], summary["error"]) == ("failed", "worker w1 was lost")
    assert [event["kind"] for event in service.get(f"runs/{id}/events")] == ["worker-lost", "failed"]
    assert {worker["name"]: worker["alive"] for worker in service.get("workers")} == {"w0": True, "w1": False}
    assert service.finish(specs.quadratic())["workers"] == 1


def test_a_restarted_coordinator_has_its_runs_its_queue_and_its_workers(service):
    finished, token = service.finish(specs.quadratic()), service.token
    interrupted, queued = service.start(specs.ENDLESS), service.start(specs.quadratic())
    service.wait_for_round(interrupted)
    rival = peermix("coordinator", "--state", service.state, "--port", 0, "--grpc-port", 0)
    assert "in use by another coordinator" in rival.stderr
    service.coordinator.kill()
    service.coordinator.wait()
    service.start_coordinator()
    assert service.token == token
    assert service.get(f"runs/{finished['id']}") == finished
    summary = service.get(f"runs/{interrupted}")
    assert summary["status"] == "failed"
    assert summary["round"] == service.get(f"runs/{interrupted}/metrics")[-1]["round"] > 0
    assert service.wait(queued)["status"] == "finished"


def test_workers_with_different_data_are_refused(service, tmp_path):
    write_mnist(service.data_root / "mnist", train=40)
    write_mnist(tmp_path / "mnist", train=41)
    service.add_workers(1, data_root=tmp_path)
    summary = service.wait(service.start(specs.digits({"data": {"kind": "mnist", "path": "mnist"}}, agents=3)))
    assert summary["status"] == "failed"
    assert "read different data" in summary["error"]


def test_a_worker_that_advertises_anothers_address_is_named(service):
    taken = re.search(r"worker w0 joined from (\S+)", service.log("coordinator"))[1]
    arguments = ["--coordinator", f"127.0.0.1:{service.grpc_port}", "--listen", "127.0.0.1:0", "--advertise", taken]
    service.spawn("copy", ["worker", *arguments, "--name", "copy"], PEERMIX_JOIN_TOKEN=service.join_token)
    service.wait_for_workers(3)
    summary = service.wait(service.start(specs.ENDLESS), seconds=60)
    assert summary["status"] == "failed"
    assert f"worker copy at {taken}" in summary["error"]
    assert "--advertise" in summary["error"]
