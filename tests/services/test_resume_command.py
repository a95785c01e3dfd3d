"""The local cluster, when its processes are killed."""

import json
import re
import subprocess
from contextlib import contextmanager

import psutil
from safetensors.torch import load_file

from peermix.results.folder import ResultFolder
from tests import specs
from tests.cluster import PEERMIX, eventually, peermix
from tests.engines import assert_same_bits, run, timeless

SPEC = specs.SENSITIVE | {"rounds": 60, "checkpoint_every": 7, "sample_every": 2, "evaluate_every": 30}


@contextmanager
def launched(folder, spec):
    """A launcher whose run has a checkpoint, and the run's folder."""
    (folder / "spec.json").write_text(json.dumps(spec))
    out = ResultFolder(folder / "out")
    with psutil.Popen(
        [PEERMIX, "run", folder / "spec.json", "--workers=2", "--out", out.path], stdout=subprocess.PIPE
    ) as launcher:
        try:
            eventually(lambda: "summary.json" in out.files() and out.read_json("checkpoint.json")["round"])
            yield launcher, out
        finally:
            if launcher.poll() is None:
                launcher.kill()


def test_a_run_whose_processes_are_all_killed_resumes_to_the_same_bits(tmp_path):
    with launched(tmp_path, SPEC | {"slow": {0: 2}}) as (launcher, out):
        for process in (launcher, *launcher.children()):
            process.kill()
    assert out.read_json("summary.json")["status"] == "running"
    assert "--jobs is for sweeps" in peermix("resume", out.path, "--jobs=2").stderr
    resumed, whole = peermix("resume", out.path), run(SPEC)
    assert resumed.returncode == 0, resumed.stderr
    assert out.rows("events.jsonl")[0]["round"] >= 7
    assert_same_bits(load_file(out.path / "agents.safetensors"), whole.states)
    assert [timeless(row) for row in out.rows("metrics.jsonl")] == whole.rows
    assert not (out.path / "checkpoints").exists()


def test_the_local_cluster_restarts_its_own_worker(tmp_path):
    with launched(tmp_path, specs.UNHURRIED) as (launcher, out):
        assert "another process is working" in peermix("resume", out.path).stderr
        launcher.children()[0].kill()
        eventually(lambda: any(event["kind"] == "worker-joined" for event in out.rows("events.jsonl")))
        launcher.terminate()
        said, _ = launcher.communicate(timeout=60)
    assert re.search(rb"Degraded: round [\d,]+: .*worker w", said)
    assert len(load_file(out.path / "agents.safetensors")) == 4
