"""Real peermix processes, with the command lines that a user would type."""

import os
import re
import ssl
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import httpx
import torch
from safetensors.torch import load

from peermix.documents import load_spec
from peermix.engine.engine import Engine
from peermix.placement import Block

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


def assert_replicas_in_step(results, checkpoints):
    """In the checkpoints of all blocks after one round, every neighbour's replica equals its sender's public copy."""
    spec, files = load_spec(str(results / "spec.yaml")), sorted(checkpoints, key=lambda file: file.name)
    engines = [Engine(spec, Block((spec.seed,), spec.placement(len(files)), rank), None) for rank in range(len(files))]
    for engine, file in zip(engines, files, strict=True):
        engine.restore(load(file.read_bytes()), round=int(re.match(r"round-(\d+)", file.name)[1]))
    public = torch.cat([engine.memory["public"].own for engine in engines])
    assert len(engines) > 1
    for engine in engines:
        for agent in engine.exchange.routes.remote:
            assert torch.equal(engine.memory["public"].replica(agent), public[agent])


class Api:
    """The REST API, as its users see it."""

    def __init__(self, url, token, certificate=None):
        self.url, self.token = url, token
        headers, trust = {"Authorization": f"Bearer {token}"}, ssl.create_default_context(cafile=certificate)
        self.http = httpx.Client(base_url=url, headers=headers, timeout=30, verify=trust)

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
        eventually(lambda: self.get(f"runs/{id}").get("round", 0) >= round, 240)

    def train_on(self, id, rounds=100):
        self.wait_for_round(id, self.get(f"runs/{id}").get("round", 0) + rounds)

    def events(self, id, kind):
        return [event for event in self.get(f"runs/{id}/events") if event["kind"] == kind]

    def wait_for_event(self, id, kind, count=1):
        return eventually(lambda: self.events(id, kind)[count - 1 :])[0]

    def assert_every_row_once(self, id):
        spec, rows = self.http.get(f"/api/runs/{id}/files/spec.yaml").text, self.get(f"runs/{id}/metrics")
        every, last = int(re.search(r"sample_every: (\d+)", spec)[1]), rows[-1]["round"]
        assert [row["round"] for row in rows] == [*range(0, last, every), last]
        assert all(before["bytes_sent"] <= after["bytes_sent"] for before, after in pairwise(rows))

    def wait_for_workers(self, count):
        eventually(lambda: sum(worker["alive"] for worker in self.get("workers")) == count, 240)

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

    launch = subprocess.Popen

    def __init__(self, folder, workers):
        self.folder, self.state, self.data_root = folder, folder / "state", folder / "data"
        self.data_root.mkdir()
        self.environment = {key: value for key, value in os.environ.items() if not key.endswith("_TOKEN")}
        self.environment["XDG_STATE_HOME"] = str(folder / "stateless")
        self.processes, self.workers, self._initial_workers = [], {}, workers
        self.grpc_port, self.coordinator_options = 0, []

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
        arguments = ["--state", self.state, "--port", 0, "--grpc-port", self.grpc_port, *self.coordinator_options]
        self.coordinator = self.spawn("coordinator", ["coordinator", *arguments])
        self.link, url = eventually(lambda: re.search(r"((https?://\S+)/#code=\w+)", self.log("coordinator"))).groups()
        self.grpc_port = int(re.search(r"workers join at \S+:(\d+)", self.log("coordinator"))[1])
        self.join_token = self.environment.get("PEERMIX_JOIN_TOKEN") or (self.state / "join-token").read_text().strip()
        certificate = self.state / "dashboard-certificate.pem" if url.startswith("https") else None
        super().__init__(url, (self.state / "api-token").read_text().strip(), certificate)

    def add_workers(self, count, data_root=None):
        self.start_workers(*(f"w{len(self.workers) + number}" for number in range(count)), data_root=data_root)

    def start_workers(self, *names, data_root=None, options=()):
        for name in names:
            self.spawn_worker(name, data_root, options)
        self.wait_for_workers(sum(process.poll() is None for process in self.workers.values()))

    def spawn_worker(self, name, data_root=None, options=()):
        if name in self.workers and not (self.folder / name).exists():  # its key went with its disk
            self.http.post(f"/api/workers/{name}/revoke?keep_token=true").raise_for_status()
        arguments = ["--coordinator", f"127.0.0.1:{self.grpc_port}", "--name", name]
        arguments += ["--data-root", data_root or self.data_root, "--state", self.folder / name, *options]
        self.workers[name] = self.spawn(name, ["worker", *arguments], PEERMIX_JOIN_TOKEN=self.join_token)

    def checkpoints(self, id, worker):
        """The rounds of those that a worker has."""
        files = (self.folder / worker / "checkpoints" / id).glob("round-*")
        return sorted(int(re.match(r"round-(\d+)", file.name)[1]) for file in files)

    def assert_replicas_in_step(self, id):
        """For a `choco` run that was stopped."""
        round = self.get(f"runs/{id}")["round"]
        assert_replicas_in_step(self.state / "runs" / id, self.folder.glob(f"*/checkpoints/{id}/round-{round}.*"))

    def kill(self, *processes):
        for process in processes:
            process.kill()
        for process in processes:
            process.wait(30)

    def spawn(self, name, arguments, **environment):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [PEERMIX, *map(str, arguments)]
            self.processes.append(self.launch(command, stderr=log, env=self.environment | environment))
        return self.processes[-1]

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()
