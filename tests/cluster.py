"""Real peermix processes, started as a user would start them."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import httpx
from safetensors.torch import load

PEERMIX = str(Path(sys.executable).with_name("peermix"))
ONGOING = ("queued", "running")


def eventually(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still not so after {seconds} s"
        time.sleep(0.05)
    return found


def peermix(*arguments, **options):
    return subprocess.run([PEERMIX, *map(str, arguments)], capture_output=True, text=True, timeout=240, **options)


class Api:
    """The REST API, as its users see it."""

    def __init__(self, url, token):
        self.url, self.token = url, token
        self.http = httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, timeout=30)

    def get(self, path):
        return self.http.get(f"/api/{path}").raise_for_status().json()

    def start(self, spec):
        response = self.http.post("/api/runs", json=spec)
        assert response.status_code == 201, response.text
        return response.json()["id"]

    def wait(self, id, seconds=200):
        eventually(lambda: self.get(f"runs/{id}")["status"] not in ONGOING, seconds)
        return self.get(f"runs/{id}")

    def wait_for_round(self, id, round=1):
        eventually(lambda: self.get(f"runs/{id}").get("round", 0) >= round)

    def wait_for_workers(self, count):
        eventually(lambda: sum(worker["alive"] for worker in self.get("workers")) == count)

    def stop(self, id):
        self.http.post(f"/api/runs/{id}/stop").raise_for_status()
        return self.wait(id)

    def finish(self, spec):
        summary = self.wait(self.start(spec))
        assert summary["status"] == "finished", summary["error"]
        return summary

    def tensors(self, id, name="agents.safetensors"):
        return load(self.http.get(f"/api/runs/{id}/files/{name}").raise_for_status().content)


class Service(Api):
    """A coordinator and its workers on loopback. `link` is the single-use sign-in link."""

    def __init__(self, folder, workers):
        self.folder, self.state, self.data_root = folder, folder / "state", folder / "data"
        self.data_root.mkdir()
        self.environment = {key: value for key, value in os.environ.items() if not key.endswith("_TOKEN")}
        self.environment["XDG_STATE_HOME"] = str(folder / "workers")
        self.processes, self.workers, self._initial_workers = [], {}, workers
        self.grpc_port = 0

    def __enter__(self):
        try:
            self.start_coordinator()
            self.add_workers(self._initial_workers)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait(30)

    def start_coordinator(self):
        arguments = ["--state", self.state, "--port", 0, "--grpc-port", self.grpc_port]
        self.coordinator = self.spawn("coordinator", ["coordinator", *arguments])
        self.link, url = eventually(lambda: re.search(r"((http://\S+)/#code=\w+)", self.log("coordinator"))).groups()
        self.grpc_port = int(re.search(r"workers join at \S+:(\d+)", self.log("coordinator"))[1])
        self.join_token = (self.state / "join-token").read_text().strip()
        super().__init__(url, (self.state / "api-token").read_text().strip())

    def add_workers(self, count, data_root=None):
        for _ in range(count):
            name = f"w{len(self.workers)}"
            arguments = ["--coordinator", f"127.0.0.1:{self.grpc_port}", "--name", name]
            arguments += ["--data-root", data_root or self.data_root]
            self.workers[name] = self.spawn(name, ["worker", *arguments], PEERMIX_JOIN_TOKEN=self.join_token)
        self.wait_for_workers(sum(process.poll() is None for process in self.workers.values()))

    def spawn(self, name, arguments, **environment):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [PEERMIX, *map(str, arguments)]
            self.processes.append(subprocess.Popen(command, stderr=log, env=self.environment | environment))
        return self.processes[-1]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()
