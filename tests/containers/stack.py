"""The compose stack, under a name and a port of its own."""

import os
import secrets
import subprocess
from pathlib import Path

from tests.cluster import Api
from tests.proxy import free_port

CHECKOUT = Path(__file__).parents[2]


class Stack:
    def __init__(self, engine):
        self.port = free_port()
        self.engine, self.project = engine, f"peermix-test-{secrets.token_hex(3)}"

    def compose(self, *arguments):
        command = ["docker", "compose", "--project-name", self.project, *arguments]
        environment = os.environ | {"PEERMIX_PORT": str(self.port), "PEERMIX_TOKEN": "", "PEERMIX_JOIN_TOKEN": ""}
        done = subprocess.run(command, cwd=CHECKOUT, env=environment, capture_output=True, text=True, timeout=840)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout

    def up(self, *arguments, workers=4):
        self.compose("up", "--detach", *arguments)  # `--wait` fails on a worker that was paused since its last check
        token = self.compose("exec", "-T", "coordinator", "peermix", "token").strip()
        self.api = Api(f"http://127.0.0.1:{self.port}", token)
        self.api.wait_for_workers(workers)

    def containers(self, service):
        labels = [f"com.docker.compose.project={self.project}", f"com.docker.compose.service={service}"]
        return self.engine.containers.list(filters={"label": labels})
