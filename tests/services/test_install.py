"""The distribution works outside the checkout. Its dependencies are borrowed from here, to save gigabytes."""

import json
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=280, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_quickstart_runs_once_installed(tmp_path, source, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, CHECKOUT)
        (requirement,) = tmp_path.glob("*.whl")
    elif (CHECKOUT / ".git").exists():
        requirement = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    home = tmp_path / "venv"
    call(sys.executable, "-m", "venv", "--without-pip", home)
    call(sys.executable, "-m", "pip", "--python", home / "bin" / "python", "install", "--no-deps", requirement)
    (packages,) = home.glob("lib/*/site-packages")
    # A plain path: the editable install's own .pth file there is not followed.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))

    where = call(home / "bin" / "python", "-c", "import peermix_dashboard as p; print(p.__path__[0])", cwd=tmp_path)
    assert Path(where.strip()).is_relative_to(home)
    assert (Path(where.strip()) / "static" / "index.html").exists()
    call(home / "bin" / "peermix", "run", "quickstart", "--out", "out", cwd=tmp_path)
    assert json.loads((tmp_path / "out" / "summary.json").read_text())["accuracy"] > 0.94
