"""Plugins in the processes that commands start."""

import csv
import json
import shlex
import signal
import subprocess

import psutil
import pytest
from safetensors.torch import load_file

import peermix as library
from tests import engines, manual
from tests.cluster import PEERMIX, eventually, peermix

pytestmark = pytest.mark.usefixtures("own_kinds")


def test_the_tutorial_leads_from_an_algorithm_to_a_figure(tmp_path):
    files = manual.files_to_save("plugins.md")
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert files["exact_diffusion.py"] == (manual.EXAMPLES / "exact_diffusion.py").read_text()
    assert len(files["exact_diffusion.py"].splitlines()) < 40
    (script,) = manual.blocks("plugins.md", "sh")
    for line in script.splitlines():
        done = peermix(*shlex.split(line)[1:], cwd=tmp_path)
        assert done.returncode == 0, done.stderr

    assert (tmp_path / "runs/compare/error.pdf").read_bytes().startswith(b"%PDF")
    rows = list(csv.DictReader((tmp_path / "runs/compare/results.csv").read_text().splitlines()))
    errors = {
        name: [float(row["rms"]) for row in rows if row["algorithm"] == name] for name in ("dpsgd", "exact-diffusion")
    }
    assert [len(each) for each in errors.values()] == [5, 5]
    assert max(errors["exact-diffusion"]) < 1e-6 < 1 < min(errors["dpsgd"])

    library.load_plugin(tmp_path / "exact_diffusion.py")
    simulated = library.simulate(tmp_path / "skewed.yaml")
    assert simulated.summary["rms"] == errors["exact-diffusion"][0]
    states = {f"{agent}/x": state["x"] for agent, state in simulated.states.items()}
    engines.assert_same_bits(load_file(tmp_path / "runs/skewed-1/agents.safetensors"), states)


def test_a_restarted_worker_has_the_plugins_and_a_result_folder_has_none(tmp_path):
    def rows(name):
        path = tmp_path / name
        return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []

    plugins = [f"--plugin={path}" for path in manual.PLUGINS if path.stem != "fine_tuning"]
    command = [PEERMIX, "run", manual.EXAMPLES / "all_slots.yaml", "--set=rounds=1000000", "--workers=2", *plugins]
    with subprocess.Popen([*command, "--out", tmp_path], stdout=subprocess.PIPE, text=True) as launcher:
        try:
            eventually(lambda: len(rows("metrics.jsonl")) > 1)
            psutil.Process(launcher.pid).children()[-1].kill()
            eventually(lambda: "worker-joined" in [event["kind"] for event in rows("events.jsonl")])
            launcher.send_signal(signal.SIGINT)
            said = launcher.communicate(timeout=60)[0]
        finally:
            launcher.kill()
    assert json.loads((tmp_path / "summary.json").read_text())["status"] == "stopped"
    assert shlex.join(["peermix", "resume", str(tmp_path), *plugins]) in said

    refused = peermix("resume", tmp_path)
    assert refused.returncode == 2
    assert "unknown kind `spirals`" in refused.stderr
    assert "--plugin FILE" in refused.stderr
