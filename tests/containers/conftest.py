import os
import secrets
import subprocess

import pytest

from tests.manual import CHECKOUT


@pytest.fixture(scope="session")
def image(docker_engine):
    """Built as Compose builds it, so that the two share every layer."""
    tag, base = f"peermix-test-{secrets.token_hex(3)}", os.environ.get("BASE_IMAGE") or "python:3.15-slim"
    options = [
        f"--tag={tag}",
        f"--build-arg=BASE_IMAGE={base}",
        f"--network={os.environ.get('BUILD_NETWORK', 'default')}",
    ]
    done = subprocess.run(["docker", "build", *options, CHECKOUT], capture_output=True, text=True, timeout=840)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    yield tag
    docker_engine.images.remove(tag, noprune=True)
