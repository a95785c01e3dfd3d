import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from tests.cluster import Service
from tests.forked import Forked

Service.launch = Forked
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job inherits it as ignored
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def missing(reason):
    """Skip, unless this machine was promised to have everything."""
    if os.environ.get("PEERMIX_TEST_EVERYTHING"):
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def fashion_mnist():
    folder = Path(os.environ.get("PEERMIX_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
    if not (folder / "train-images-idx3-ubyte.gz").exists():
        missing("needs Fashion-MNIST: install Debian's dataset-fashion-mnist, or set PEERMIX_FASHION_MNIST")
    return folder


@pytest.fixture(scope="session")
def chromium():
    path = os.environ.get("PEERMIX_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    return path or missing("needs Chromium on PATH, or PEERMIX_CHROMIUM")


@pytest.fixture(scope="session")
def docker_engine():
    import docker

    try:
        for command in (["docker", "info"], ["docker", "compose", "version"]):
            subprocess.run(command, check=True, capture_output=True, timeout=60)
    except OSError, subprocess.SubprocessError:
        missing("needs a running Docker engine and `docker compose`")
    client, image = docker.from_env(), os.environ.get("BASE_IMAGE") or "python:3.15-slim"
    try:
        client.images.list(image) or client.images.pull(image)
    except docker.errors.DockerException:
        missing(f"needs the image {image}, which Docker cannot pull; set BASE_IMAGE to one that it has")
    yield client
    client.close()


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """A real coordinator and two workers."""
    with Service(tmp_path_factory.mktemp("service"), workers=2) as running:
        yield running


@pytest.fixture
def own_kinds(monkeypatch):
    """Kinds and plugins that a test registers are forgotten after it."""
    import peermix.plugin_files
    import peermix.spec
    from peermix.kinds import Kind

    monkeypatch.setattr(peermix.plugin_files, "_loaded", {})
    for slot in Kind.__subclasses__():
        monkeypatch.setattr(slot, "kinds", dict(slot.kinds))
