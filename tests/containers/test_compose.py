"""The stack that `docker compose up` starts."""

import re
import shutil
from pathlib import Path

import httpx
import pytest

from tests import manual, specs
from tests.cluster import eventually
from tests.containers.stack import CHECKOUT, Stack
from tests.engines import timeless

pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def stack(docker_engine, image):
    stack = Stack(docker_engine)
    try:
        stack.up("--build")
        yield stack
    finally:
        stack.compose("down", "--volumes", "--rmi", "local", "--timeout", "5")


def test_containers_are_healthy_unprivileged_and_closed_off(stack):
    eventually(lambda: all(worker.health == "healthy" for worker in stack.containers("worker")))
    (coordinator,), workers = stack.containers("coordinator"), stack.containers("worker")
    assert len(workers) == 4
    for container in (coordinator, *workers):
        assert container.health == "healthy"
        assert container.exec_run("id -u").output.strip() == b"10001"
    published = {port: binding for port, binding in coordinator.ports.items() if binding}
    assert published == {"8000/tcp": [{"HostIp": "127.0.0.1", "HostPort": str(stack.port)}]}
    for worker in workers:
        assert not any(worker.ports.values())
        assert {mount["Destination"]: mount["RW"] for mount in worker.attrs["Mounts"]} == {
            "/join": False,
            "/data": False,
            "/home/peermix/plugins": False,
            "/state": True,
        }
        (network,) = worker.attrs["NetworkSettings"]["Networks"]
        assert stack.engine.networks.get(network).attrs["Internal"]


def test_the_logged_link_signs_in(stack):
    log = stack.containers("coordinator")[0].logs().decode()
    url, code = re.search(r"(http://\S+)/#code=(\w+)", log).groups()
    assert httpx.post(f"{url}/sign-in", json={"code": code}).json() == {"token": stack.api.token}
    assert stack.api.token not in log


def test_a_run_by_rest_learns(stack):
    summary = stack.api.finish(specs.digits(rounds=300, evaluate_every=300, algorithm="choco"))
    assert summary["workers"] == 4
    assert summary["accuracy"] > 0.9


def test_a_run_outlives_killed_paused_and_disconnected_workers_and_a_restarted_coordinator(stack):
    api, workers, (coordinator,) = stack.api, stack.containers("worker"), stack.containers("coordinator")
    network = stack.engine.networks.get(f"{stack.project}_mesh")
    faults = [
        (workers[0].pause, workers[0].unpause),
        (lambda: network.disconnect(workers[1]), lambda: network.connect(workers[1])),
        (workers[2].kill, workers[2].start),  # last: if it starts slowly, another worker is given a second block
    ]
    id = api.start(specs.UNHURRIED)
    for count, ((strike, mend), worker) in enumerate(zip(faults, workers, strict=False), start=1):
        api.train_on(id, 60)
        strike()
        lost = api.wait_for_event(id, "worker-lost", count)
        assert lost["worker"].startswith(worker.attrs["Config"]["Hostname"])
        api.train_on(id, 20)
        mend()
        assert api.wait_for_event(id, "worker-joined", count)["agents"] == lost["agents"]
        api.wait_for_workers(4)

    started, before = coordinator.attrs["State"]["StartedAt"], api.get(f"runs/{id}")["round"]
    coordinator.restart()
    coordinator.reload()
    assert coordinator.attrs["State"]["StartedAt"] != started
    eventually(lambda: b"taken up" in coordinator.logs(), 240)
    eventually(lambda: coordinator.logs().count(b"sign in") == 2, 240)
    api.wait_for_round(id, before + 200)
    summary = api.stop(id)
    assert [fault["kind"] for fault in summary["faults"]] == ["worker-lost", "worker-joined"] * 3
    assert (summary["status"], summary["resumes"], len(api.tensors(id))) == ("stopped", 0, 4)
    assert summary["rms"] < api.get(f"runs/{id}/metrics")[0]["rms"] / 2
    api.assert_every_row_once(id)


def test_stacks_of_any_size_give_the_same_bits(stack):
    results = []
    for workers in (4, 3, 1):
        stack.up("--scale", f"worker={workers}", workers=workers)
        summary = stack.api.finish(specs.SENSITIVE)
        assert summary["workers"] == workers
        states = stack.api.http.get(f"/api/runs/{summary['id']}/files/agents.safetensors").raise_for_status().content
        results.append((states, [timeless(row) for row in stack.api.get(f"runs/{summary['id']}/metrics")]))
    assert results[0] == results[1] == results[2]


def test_runs_outlive_the_containers(stack):
    summary = stack.api.finish(specs.quadratic())
    stack.compose("down", "--timeout", "5")
    eventually(lambda: not stack.containers("coordinator"))
    stack.up("--scale", "worker=1", workers=1)
    assert stack.api.get(f"runs/{summary['id']}") == summary
    assert len(stack.api.tensors(summary["id"])) == 7


def test_a_plugin_works_in_containers(stack, monkeypatch):
    plugin = Path("plugins", f"{stack.project}.py")
    shutil.copy(manual.EXAMPLES / "exact_diffusion.py", CHECKOUT / plugin)
    try:
        monkeypatch.setenv("PEERMIX_PLUGINS", str(plugin))
        stack.up("--scale", "worker=2", workers=2)
        summary = stack.api.finish(specs.quadratic(rounds=1500, algorithm="exact-diffusion"))
    finally:
        (CHECKOUT / plugin).unlink()
    assert summary["workers"] == 2
    assert summary["rms"] < 1e-6  # where dpsgd keeps a bias
