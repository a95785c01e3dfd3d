"""A run that is stopped and resumed, in the simulator."""

import pytest
import safetensors.torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file

from peermix.documents import load_spec
from peermix.results.folder import ResultFolder
from peermix.results.recorder import Recorder
from peermix.simulation import Simulation
from peermix.spec import Spec, parse
from tests import specs
from tests.engines import timeless

EQUIVOCATOR = {"agents": [3], "attack": "equivocate", "from_round": 6}
SPECS = {
    "sensitive": specs.SENSITIVE | {"topology": "matchings", "sample_every": 3},
    "adam, local steps": specs.digits(optimizer="adam", local_steps=2, sample_every=5),
    "inex": specs.digits(algorithm={"kind": "inex", "send": "index", "cache": 3}, topology="matchings"),
    "amended": specs.quadratic(rounds=36, algorithm="choco", amendments=specs.AMENDMENTS),
    "adaptive attack": specs.attacked("ipm", "guarded", rounds=12),
    "audit": specs.quadratic(rounds=16, topology="ring", audit=True, adversary=EQUIVOCATOR, aggregator="nearest"),
    **{kind: specs.quadratic(rounds=12, algorithm=kind) for kind in ("gradient-tracking", "quasi-global", "push-sum")},
    "adpsgd": specs.quadratic(rounds=12, algorithm="adpsgd", slow={1: 3}),
}


def simulate(document, path, stop_after=None):
    """Starts the run, or resumes it if there is no document."""
    folder = ResultFolder(path)
    spec = parse(Spec, document) if document else load_spec(str(path / "spec.yaml"))
    recorder = (
        Recorder.queued(spec, folder) if document else Recorder.reopened(folder, folder.read_json("summary.json"))
    )
    simulation, record = Simulation(spec, recorder), recorder.record

    def record_and_stop(readings):
        record(readings)
        if readings[0].round == stop_after:
            simulation.stop()

    recorder.record = record_and_stop
    return simulation.run()


def results_in(path):
    folder = ResultFolder(path)
    events = [event for event in folder.rows("events.jsonl") if event["kind"] not in ("stopped", "failed", "resumed")]
    rows = [timeless(row) for row in folder.rows("metrics.jsonl")]
    return (path / "agents.safetensors").read_bytes(), rows, [event | {"proof": None} for event in events]


@pytest.mark.parametrize("spec", SPECS.values(), ids=SPECS)
def test_a_resumed_run_has_the_bits_rows_and_events_of_an_uninterrupted_one(spec, tmp_path):
    whole = simulate(spec, tmp_path / "whole")
    assert simulate(spec, tmp_path / "cut", stop_after=6)["status"] == "stopped"
    assert [path.name for path in (tmp_path / "cut" / "checkpoints").iterdir()] == ["round-7.block-0.safetensors"]
    summary = simulate(None, tmp_path / "cut", stop_after=24)
    if spec["rounds"] > 24:
        summary = simulate(None, tmp_path / "cut")
    assert (summary["status"], summary["degraded"], summary["expelled"]) == ("finished", False, whole["expelled"])
    assert results_in(tmp_path / "cut") == results_in(tmp_path / "whole")
    assert not (tmp_path / "cut" / "checkpoints").exists()


def test_a_resumed_run_can_be_stopped_before_its_first_round(tmp_path):
    simulate(specs.quadratic(), tmp_path, stop_after=6)
    folder = ResultFolder(tmp_path)
    recorder = Recorder.reopened(folder, folder.read_json("summary.json"))
    simulation = Simulation(load_spec(str(tmp_path / "spec.yaml")), recorder)
    simulation.stop()
    summary = simulation.run()
    assert (summary["status"], summary["round"]) == ("stopped", 8)


def test_a_full_disk_fails_the_run_and_spoils_no_checkpoint(tmp_path, monkeypatch):
    spec, write = specs.quadratic(checkpoint_every=10), safetensors.torch.save_file

    def filling_up(tensors, path, metadata):
        if "round-30" not in path.name:
            return write(tensors, path, metadata)
        path.write_bytes(b"cut short")
        raise SafetensorError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("peermix.results.folder.save_file", filling_up)
        summary = simulate(spec, tmp_path / "cut")
    assert (summary["status"], summary["checkpoint"]) == ("failed", 20)
    assert summary["error"].endswith("round-30.block-0.safetensors: No space left on device")
    assert [path.name for path in (tmp_path / "cut" / "checkpoints").iterdir()] == ["round-20.block-0.safetensors"]
    simulate(None, tmp_path / "cut")
    simulate(spec, tmp_path / "whole")
    assert results_in(tmp_path / "cut") == results_in(tmp_path / "whole")


DAMAGE = {
    "cannot read the checkpoint": lambda file: file.write_bytes(file.read_bytes()[:-9]),
    "has format 2": lambda file: save_file(load_file(file), file, {"format": "2"}),
    "another spec": lambda file: (spec := file.parents[1] / "spec.yaml").write_text(
        spec.read_text().replace("lr: 0.02", "lr: 0.03")
    ),
}


@pytest.mark.parametrize(("cause", "damage"), DAMAGE.items(), ids=DAMAGE)
def test_a_checkpoint_that_does_not_fit_is_refused_and_nothing_is_lost(tmp_path, cause, damage):
    simulate(specs.quadratic(), tmp_path, stop_after=6)
    damage(next((tmp_path / "checkpoints").iterdir()))
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    summary = simulate(None, tmp_path)
    assert summary["bad_input"]
    assert cause in summary["error"]
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
