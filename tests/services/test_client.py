"""The client, against a coordinator and a worker that have different plugins."""

import json
import socket

import pytest
from torch import nn

from peermix import InputError, RunError
from peermix_client import Client, Unreachable
from peermix_client import run as runs
from tests import manual, specs
from tests.cluster import Service, eventually

HYPERCUBE, TRUST_RADIUS = manual.EXAMPLES / "hypercube.py", manual.EXAMPLES / "trust_radius.py"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    service = Service(tmp_path_factory.mktemp("service"), workers=0)
    service.environment["PEERMIX_PLUGINS"] = f"{HYPERCUBE}:{TRUST_RADIUS}"
    with service:
        service.environment["PEERMIX_PLUGINS"] = str(HYPERCUBE)
        service.add_workers(1)
        yield service


@pytest.fixture
def client(service):
    with Client(service.link, service.token) as client:
        yield client


def test_the_manual_s_example_runs(service, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PEERMIX_TOKEN", service.token)
    exec(manual.blocks("python.md", "python")[2].replace("http://127.0.0.1:8000", service.url), {})
    assert capsys.readouterr().out == "stopped\n"
    assert "equivocate" in (tmp_path / "runs/attacked/spec.yaml").read_text()


def test_following_gives_every_row_once(client):
    run = client.start(specs.quadratic(agents=8), {"topology": "hypercube"})
    rows = list(run.follow(60))
    assert [row["round"] for row in rows] == list(range(81))
    assert rows == run.metrics() == list(client.run(run.id).follow(60))
    assert client.runs()[0] == run.summary()
    assert list(run.summary()["plugins"]) == ["hypercube"]
    assert [worker["alive"] for worker in client.workers()] == [True]


def test_a_run_is_amended_stopped_resumed_and_downloaded(client, tmp_path):
    run = client.start(specs.ENDLESS | {"adversary": {"added": 1, "attack": "silent"}})
    next(run.follow(60))
    amended = run.amend(topology="hypercube", adversary=None)
    for waiting in (run.wait, lambda timeout: list(run.follow(timeout))):
        with pytest.raises(TimeoutError, match="still running"):
            waiting(0.1)
    run.stop()
    stopped = run.wait(60)
    assert {"round": amended, "kind": "amended", "topology": {"kind": "hypercube"}, "adversary": "none"} in run.events()
    run.download(tmp_path)
    run.resume()
    eventually(lambda: run.summary().get("round", 0) > stopped["round"])
    run.stop(now=True)
    assert run.wait(60)["status"] == "stopped"
    assert json.loads((run.download(tmp_path) / "summary.json").read_text())["resumes"] == 1
    assert not (tmp_path / "agents.safetensors").exists()

    other = client.start("quickstart", {"task": "quadratic", "rounds": 2})
    assert other.wait(60)["name"] == "quickstart"
    with pytest.raises(InputError, match="already holds results"):
        other.download(tmp_path)


def test_a_bad_ending_raises(client):
    run = client.start(specs.DIVERGING)
    with pytest.raises(RunError, match="the run diverged"):
        list(run.follow(60))
    with pytest.raises(RunError, match="the run diverged"):
        run.wait(60)
    assert run.wait(60, check=False)["status"] == "diverged"


def test_a_worker_without_the_plugin_says_so_and_stays(client):
    aggregator, message = {"kind": "trust-radius", "radius": 1}, r"unknown kind `trust-radius`.*--plugin"
    with pytest.raises(InputError, match=message):
        client.start(specs.ENDLESS, {"aggregator": aggregator}).wait(60)
    run = client.start(specs.ENDLESS)
    next(run.follow(60))
    run.amend(aggregator=aggregator)
    with pytest.raises(InputError, match=message):
        run.wait(60)
    assert client.start(specs.quadratic()).wait(60)["status"] == "finished"


def test_refusals_are_explained(client, service, monkeypatch):
    with pytest.raises(InputError, match="did you mean `rounds`"):
        client.start({"roudns": 1})
    with pytest.raises(InputError, match="code needs --plugin"):
        client.start(specs.digits({"model": nn.Linear(2, 2)}))
    with pytest.raises(InputError, match="there is no run"):
        client.run("nothing").summary()
    with Client(service.url, "wrong") as stranger, pytest.raises(InputError, match="token"):
        stranger.runs()
    monkeypatch.delenv("PEERMIX_TOKEN", raising=False)
    with pytest.raises(InputError, match="set PEERMIX_TOKEN"):
        Client(service.url)


def test_a_silent_coordinator_is_waited_for_and_then_given_up(monkeypatch):
    monkeypatch.setattr(runs, "OUTAGE_SECONDS", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with Client(f"127.0.0.1:{deaf.getsockname()[1]}", "token") as client:
            run = client.run("any")
            assert run.poll()["status"] == "queued"
            with pytest.raises(Unreachable, match="no answer from the coordinator"):
                list(run.follow(30))


def test_workers_with_different_versions_of_a_plugin_do_not_train_together(client, service, tmp_path):
    (tmp_path / "edited.py").write_text(HYPERCUBE.read_text().replace("range(agents)", "reversed(range(agents))"))
    service.environment["PEERMIX_PLUGINS"] = str(tmp_path / "edited.py")
    service.add_workers(1)
    try:
        with pytest.raises(InputError, match="different versions of a plugin"):
            client.start(specs.ENDLESS, {"topology": "hypercube"}).wait(60)
    finally:
        service.workers["w1"].kill()
