"""Three sites and an ordinary worker, as real processes."""

import pytest

from tests import sites, specs
from tests.cluster import Service
from tests.engines import assert_same_bits, run


def start_sites(service, *names):
    for name in names:
        service.spawn_worker(name, options=["--data", service.folder / f"{name}.csv"])
    service.start_workers()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    sites.write_sites(folder, sites.hospitals())
    with Service(folder, workers=0) as running:
        running.spawn_worker("w0")
        start_sites(running, *sites.NAMES)
        yield running


def hosting(service):
    return {worker["name"]: worker["agents"] for worker in service.get("workers") if worker["agents"]}


def test_sites_train_the_model_of_their_rehearsal_and_give_only_the_average(service):
    data = {"weight": "samples", "sites": sites.NAMES}
    summary = service.finish(sites.spec(data))
    id, files = summary["id"], [service.folder / f"{name}.csv" for name in sites.NAMES]
    rehearsed = run(sites.spec(data | {"rehearse": files}))
    assert_same_bits(service.tensors(id, "model.safetensors"), rehearsed.engines[0].average_model())
    assert summary["average_model_accuracy"] == rehearsed.rows[-1]["average_model_accuracy"] > 0.85
    assert summary["sites"] == list(sites.NAMES)
    assert "agents.safetensors" not in summary["files"]
    assert [row["round"] for row in service.get(f"runs/{id}/metrics") if row["consensus"] is not None] == [0, 20, 40]
    for name in sites.NAMES:
        assert (
            sites.accuracy_in_plain_torch(service.folder / name / f"models/{id}.safetensors", sites.patients()) > 0.85
        )


def test_a_refusal_or_a_mismatch_fails_the_run_and_names_a_site(service):
    south = service.folder / "south.csv"
    summary = service.wait(service.start(sites.spec({"export_state": True})))
    assert (summary["status"], summary["bad_input"]) == ("failed", True)
    assert "--allow state` (on worker " in summary["error"]
    assert "refuses this run" in "".join(map(service.log, sites.NAMES))
    original = south.read_text()
    try:
        south.write_text(original.replace("mean area", "area"))
        assert "site south lacks the column `mean area`" in service.wait(service.start(sites.spec()))["error"]
    finally:
        south.write_text(original)


def test_an_ordinary_run_leaves_the_sites_alone(service):
    assert service.finish(specs.attacked("nan"))["workers"] == 1


def test_agents_stay_on_their_sites_through_a_refused_change_a_loss_a_restart_and_a_resume(service):
    slow = dict.fromkeys(range(3), 10)
    id = service.start(sites.spec({"sites": sites.NAMES}, rounds=10**9, sample_every=5, checkpoint_every=50, slow=slow))
    service.train_on(id, 60)
    placed = {"north": [0], "south": [1], "west": [2]}
    assert hosting(service) == placed

    refused = service.http.patch(f"/api/runs/{id}", json={"adversary": {"agents": [0], "attack": "nan"}})
    assert refused.status_code == 422
    assert "site north refuses this change" in refused.json()["detail"]
    service.http.patch(f"/api/runs/{id}", json={"aggregator": "median"}).raise_for_status()

    service.kill(service.workers["south"])
    service.wait_for_event(id, "worker-lost")
    service.kill(service.coordinator)
    service.start_coordinator()
    service.wait_for_workers(3)
    service.train_on(id, 60)
    assert hosting(service) == {"north": [0], "west": [2]}
    start_sites(service, "south")
    assert service.wait_for_event(id, "worker-joined")["worker"] == "south"
    service.train_on(id, 20)

    stopped = service.stop(id)
    service.http.post(f"/api/runs/{id}/resume").raise_for_status()
    service.wait_for_round(id, stopped["round"] + 20)
    assert hosting(service) == placed
    assert service.stop(id)["average_model_accuracy"] > 0.85
    assert f"run={id}" not in service.log("w0")


def test_nothing_rare_has_reached_the_coordinator(service):
    service.finish(sites.spec())
    kept = [file.read_bytes() for file in service.state.rglob("*") if file.is_file()]
    assert any(b"malignant" in each for each in kept)
    assert not any(b"Secret" in each for each in [*kept, service.log("coordinator").encode()])
