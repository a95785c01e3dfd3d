"""`peermix sweep` and `peermix resume`, as a user types them."""

import csv
import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from peermix.sweeps.folder import SweepFolder
from tests import specs
from tests.cluster import PEERMIX, eventually, peermix
from tests.engines import timeless

STUDY = {
    "base": {"agents": 6, "rounds": 4000, "task": "quadratic"},
    "cases": {"ring": {}, "random": {"topology": {"kind": "random", "p": 0.6}}},
    "grid": {"optimizer.lr": [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 50]},
    "seeds": 3,
}


def saved(folder, study):
    (folder / "mine.json").write_text(json.dumps(study))
    return folder / "mine.json"


def rows_in(folder):
    with (folder / "results.csv").open(newline="") as file:
        return [timeless(row) for row in csv.DictReader(file)]


def batches_in(folder):
    return SweepFolder(folder).lines("journal.jsonl")


def is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE


@contextmanager
def under_way(out, *arguments):
    """The command, once it has journalled a further batch. All its processes must be gone soon after the block."""
    before, command = len(batches_in(out)), [PEERMIX, *map(str, arguments), "--jobs=1"]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True, start_new_session=True) as sweep:
        try:
            eventually(lambda: len(batches_in(out)) > before)
            children = psutil.Process(sweep.pid).children(recursive=True)
            assert children
            yield sweep
            eventually(lambda: not any(map(is_alive, children)), seconds=20)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(sweep.pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """An uninterrupted sweep's folder."""
    home = tmp_path_factory.mktemp("whole")
    done = peermix("sweep", saved(home, STUDY), "--out", home / "out", "--jobs=2")
    assert (done.returncode, done.stderr) == (0, "")
    assert "48 of 48 runs (6 diverged)" in done.stdout
    return home / "out"


def test_a_sweep_writes_a_row_a_run_and_is_never_overwritten(whole):
    rows = rows_in(whole)
    assert [(row["case"], float(row["optimizer.lr"]), int(row["seed"]), row["status"]) for row in rows] == [
        (case, lr, seed, "diverged" if lr == 50 else "finished")
        for case in STUDY["cases"]
        for lr in STUDY["grid"]["optimizer.lr"]
        for seed in range(3)
    ]
    assert "no longer finite" in rows[-1]["error"]
    again = peermix("sweep", whole / "study.yaml", "--out", whole)
    assert (again.returncode, "already holds results" in again.stderr) == (2, True)


def test_resuming_a_finished_sweep_only_redraws(whole):
    before = batches_in(whole)
    (whole / "results.png").unlink()
    assert peermix("resume", whole).returncode == 0
    assert (whole / "results.png").read_bytes().startswith(b"\x89PNG")
    assert batches_in(whole) == before


def test_an_interrupted_then_killed_sweep_resumes_to_the_same_table(whole, tmp_path):
    out = tmp_path / "out"
    with under_way(out, "sweep", saved(tmp_path, STUDY), "--out", out) as sweep:
        os.killpg(sweep.pid, signal.SIGINT)
        said, complaints = sweep.communicate(timeout=60)
    assert (sweep.returncode, complaints, "peermix resume" in said) == (1, "", True)
    assert 0 < len(rows_in(out)) < 48

    (tmp_path / "mine.json").unlink()
    out = out.rename(tmp_path / "moved")
    with under_way(out, "resume", out) as sweep:
        sweep.kill()
    kept = batches_in(out)
    with (out / "journal.jsonl").open("ab") as journal:
        journal.write(kept[0][:50])

    done = peermix("resume", out, "--jobs=1")
    assert f"{48 - sum(len(json.loads(line)['trials']) for line in kept)} of 48 runs to do" in done.stdout
    assert (done.returncode, rows_in(out)) == (0, rows_in(whole))


def test_a_short_sweep_is_saved_as_it_ran(tmp_path):
    study = STUDY | {"short": {"seeds": 2, "base.rounds": 5, "grid.optimizer.lr": 0.01}}
    done = peermix("sweep", saved(tmp_path, study), "--short", "--set=seeds=1", "--out", tmp_path / "out", "--jobs=1")
    assert (done.returncode, [row["round"] for row in rows_in(tmp_path / "out")]) == (0, ["5", "5"])
    before = batches_in(tmp_path / "out")
    assert peermix("resume", tmp_path / "out").returncode == 0
    assert batches_in(tmp_path / "out") == before


def test_two_processes_may_not_share_a_folder(whole):
    with SweepFolder(whole).locked():
        done = peermix("resume", whole)
    assert (done.returncode, "another process is working" in done.stderr) == (2, True)


def test_missing_data_stops_the_sweep_and_leaves_its_folder_free(tmp_path):
    study = {"base": specs.digits({"data": {"kind": "mnist", "path": "absent"}}), "grid": {"agents": [4]}}
    done = peermix("sweep", saved(tmp_path, study), "--out", tmp_path / "out")
    assert done.returncode == 2
    assert done.stderr.startswith("error: agents=4: ")
    assert str(tmp_path / "absent") in done.stderr
    SweepFolder(tmp_path / "out").check_free()


def test_a_folder_with_nothing_but_a_spec_cannot_be_resumed(tmp_path):
    (tmp_path / "spec.yaml").touch()
    done = peermix("resume", tmp_path)
    assert (done.returncode, "summary.json" in done.stderr) == (2, True), done.stderr
