"""A real coordinator and two real workers, through the REST API."""

import json
import shutil

import httpx
import numpy as np
import pytest

from peermix_proto.health import is_healthy
from tests import reference, specs
from tests.cluster import eventually, peermix
from tests.engines import assert_same_bits, run, timeless


@pytest.mark.parametrize("algorithm", reference.ALGORITHMS, ids=str)
def test_grpc_equals_the_numpy_transcription(service, algorithm):
    spec = specs.quadratic(algorithm=algorithm)
    summary = service.finish(spec)
    states = service.tensors(summary["id"])
    assert summary["workers"] == 2
    np.testing.assert_allclose([states[f"{n}/x"].numpy() for n in range(7)], reference.train(spec), rtol=0, atol=1e-9)


def test_messages_beyond_grpcs_limit_travel_in_chunks(service):
    spec = {"agents": 2, "rounds": 2, "task": {"kind": "quadratic", "dimension": 4_500_000}}
    assert_same_bits(service.tensors(service.finish(spec)["id"]), run(spec).states)


def test_a_stopped_run_equals_a_shorter_one(service):
    id = service.start(specs.ENDLESS)
    service.wait_for_round(id, 40)
    assert [worker["agents"] for worker in service.get("workers")] == [[0, 1], [2, 3]]
    summary = service.stop(id)
    shorter = run(specs.ENDLESS | {"rounds": summary["round"], "evaluate_every": 10**9})
    assert summary["status"] == "stopped"
    assert_same_bits(service.tensors(id), shorter.states)
    assert [timeless(row) for row in service.get(f"runs/{id}/metrics")] == shorter.rows
    assert service.get(f"runs/{id}/events") == [{"round": summary["round"], "kind": "stopped"}]


def test_stopping_now_keeps_the_metrics_alone(service):
    id = service.start(specs.ENDLESS)
    service.wait_for_round(id)
    service.http.post(f"/api/runs/{id}/stop?now=true").raise_for_status()
    summary = service.wait(id)
    assert summary["status"] == "stopped"
    assert {"metrics.jsonl", "agents.safetensors"} & set(summary["files"]) == {"metrics.jsonl"}


def test_runs_wait_their_turn_and_can_be_withdrawn(service):
    first, withdrawn, last = service.start(specs.ENDLESS), service.start(specs.ENDLESS), service.start(specs.digits())
    service.wait_for_round(first)
    assert [(run["id"], run["status"]) for run in service.get("runs")[:3]] == [
        (last, "queued"),
        (withdrawn, "queued"),
        (first, "running"),
    ]
    assert service.stop(withdrawn)["files"] == []
    service.stop(first)
    assert service.wait(last)["status"] == "finished"


def test_the_stream_carries_every_row_once_and_ends(service):
    id = service.start(specs.quadratic(rounds=4000))
    frames = [frame.splitlines() for frame in service.http.get(f"/api/runs/{id}/stream").text.split("\n\n")]
    events = [(frame[0], json.loads(frame[1].removeprefix("data: "))) for frame in frames if len(frame) == 2]
    assert [data for name, data in events if name == "event: metrics"] == service.get(f"runs/{id}/metrics")
    assert events[-1][1]["status"] == "finished"


def test_a_diverged_run_stays_viewable(service):
    summary = service.wait(service.start(specs.DIVERGING))
    rows = service.get(f"runs/{summary['id']}/metrics")
    assert summary["status"] == "diverged"
    assert rows[0]["loss"] > 0
    assert rows[-1]["loss"] is None
    assert "<svg" in service.http.get(f"/api/runs/{summary['id']}/files/report.html").text


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"roudns": 1}, "did you mean `rounds`"),
        ({"optimizer": {"kind": "sgd", "lr": "fast"}}, "optimizer.lr"),
        ({"topology": {"kind": "edges", "edges": [[0, 1]]}}, "not connected"),
        ({"agents": 7, "topology": {"kind": "regular", "degree": 3}}, "topology"),
        ({"name": "\ud800"}, "name"),
    ],
)
def test_a_bad_spec_gets_422(service, changes, cause):
    body = json.dumps(specs.digits(**changes))
    response = service.http.post("/api/runs", content=body, headers={"Content-Type": "application/json"})
    assert response.status_code == 422
    assert cause in response.json()["detail"]


def test_an_oversized_body_gets_413(service):
    assert service.http.post("/api/runs", content=b" " * 9 * 2**20).status_code == 413


@pytest.mark.parametrize("path", ["runs/none", "runs/none/metrics", "runs/none/stream", "runs/%2E%2E/files/spec.yaml"])
def test_what_is_not_there_gets_404(service, path):
    assert service.http.get(f"/api/{path}").status_code == 404


def test_specs_read_only_under_the_data_root(service):
    (service.data_root / "graph.txt").write_text("0 1\n1 2\n")
    shutil.copy(service.data_root / "graph.txt", service.folder / "private.txt")
    (service.data_root / "link.txt").symlink_to(service.folder / "private.txt")

    def attempt(path):
        return service.wait(service.start(specs.digits(agents=3, topology={"kind": "file", "path": path})))

    assert attempt("graph.txt")["status"] == "finished"
    for path in ("../private.txt", str(service.folder / "private.txt"), "link.txt"):
        summary = attempt(path)
        assert (summary["status"], summary["bad_input"], summary["files"]) == ("failed", True, [])
        assert "outside this worker's data root" in summary["error"]


def test_an_exception_in_one_worker_fails_the_run_with_its_cause(service):
    """Batch normalization cannot train on one value, which is all that is left deep in the last agent's model."""
    models = [{"kind": "linear"}] * 3 + [{"kind": "torchvision", "name": "mobilenet_v3_small"}]
    spec = specs.digits({"model": models, "batch_size": 1}, agents=4, rounds=10**9, algorithm="local")
    summary = service.wait(service.start(spec), seconds=60)
    assert summary["status"] == "failed"
    assert "more than 1 value per channel" in summary["error"]
    assert "w1" in summary["error"]
    service.finish(specs.quadratic())


def test_the_api_needs_its_token_and_its_own_origin(service):
    url = f"{service.url}/api/runs"
    assert httpx.get(url).status_code == 401
    assert httpx.get(url, headers={"Authorization": f"Bearer {service.join_token}"}).status_code == 401
    assert service.http.get(url, headers={"Host": "elsewhere.example"}).status_code == 403
    assert service.http.get(url, headers={"Origin": "http://elsewhere.example"}).status_code == 403
    assert service.http.get(url, headers={"Origin": service.url}).status_code == 200
    assert httpx.get(f"{service.url}/healthz").status_code == 200


def test_the_sign_in_code_works_once_and_tokens_stay_private(service):
    code = service.link.rpartition("=")[2]
    answers = [httpx.post(f"{service.url}/sign-in", json={"code": each}) for each in ("guess", code, code)]
    assert [answer.status_code for answer in answers] == [401, 200, 401]
    assert answers[1].json()["token"] == peermix("token", "--state", service.state).stdout.strip() == service.token
    assert (service.state / "api-token").stat().st_mode & 0o077 == 0
    assert service.token not in service.log("coordinator")
    assert service.join_token not in service.log("coordinator") + service.log("w0")


def test_a_worker_needs_the_join_token(service):
    address = f"127.0.0.1:{service.grpc_port}"
    refused = peermix("worker", "--coordinator", address, env=service.environment | {"PEERMIX_JOIN_TOKEN": "guess"})
    assert refused.returncode == 2
    assert "wrong join token" in refused.stderr
    assert len(service.get("workers")) == 2
    assert eventually(lambda: is_healthy(address, service.join_token))


def test_run_on_follows_and_fetches(service, tmp_path):
    environment = service.environment | {"PEERMIX_TOKEN": service.token}
    done = peermix("run", "quickstart", "--set", "rounds=9", "--on", service.url, "--out", tmp_path, env=environment)
    assert done.returncode == 0, done.stderr
    kept = service.state / "runs" / service.get("runs")[0]["id"]
    assert {f.name: f.read_bytes() for f in tmp_path.iterdir()} == {f.name: f.read_bytes() for f in kept.iterdir()}


@pytest.mark.parametrize("option", ["--port", "--grpc-port"])
def test_a_port_in_use_is_named(service, tmp_path, option):
    taken = {"--port": httpx.URL(service.url).port, "--grpc-port": service.grpc_port}[option]
    refused = peermix("coordinator", "--state", tmp_path, "--port", 0, "--grpc-port", 0, option, taken)
    assert refused.returncode == 2
    assert f"127.0.0.1:{taken}: the port is in use" in refused.stderr
    assert len(refused.stderr.splitlines()) == 1


@pytest.mark.parametrize("rule", ["median", "trimmed-mean"])
@pytest.mark.parametrize("attack", ["constant", "equivocate"])
def test_an_attack_over_grpc_gives_the_simulators_bits_and_numpys_numbers(service, rule, attack):
    spec = specs.attacked({"kind": attack, "value": 1e6}, {"kind": rule})
    states = service.tensors(service.finish(spec)["id"])
    assert_same_bits(states, run(spec).states)
    for agent, expected in reference.train_under_attack(spec).items():
        np.testing.assert_allclose(states[f"{agent}/x"], expected, rtol=0, atol=1e-9)


def test_an_equivocator_is_expelled_over_grpc(service):
    spec = specs.attacked("equivocate", "median", {"added": 2, "from_round": 5}, audit=True)
    summary = service.finish(spec)
    assert sorted(summary["expelled"]) == [7, 8]
    assert_same_bits(service.tensors(summary["id"]), run(spec).states)


def test_a_silent_agent_is_named_and_holds_nobody_up(service):
    id = service.finish(specs.attacked("silent", corrupt={"agents": [3], "from_round": 9}))["id"]
    assert service.get(f"runs/{id}/events") == [{"round": 9, "kind": "rejected", "agent": 3, "reason": "missing"}]
    assert "3/x" not in service.tensors(id)
