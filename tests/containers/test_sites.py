"""Three sites in containers that share no volume. One of them can only dial out."""

import io
import secrets
import tarfile
from contextlib import ExitStack

import numpy as np
import pytest
from sklearn import datasets
from sklearn.linear_model import LogisticRegression

from tests import sites
from tests.cluster import Api, eventually
from tests.engines import run

pytestmark = pytest.mark.timeout(1500)

HOME, HIDDEN = "/home/peermix", 64
TASK = {"kind": "classification", "model": {"kind": "mlp", "widths": [HIDDEN]}}
TRAINING = {"rounds": 600, "evaluate_every": 600, "optimizer": {"lr": 0.1}}


def skewed_digits():
    """Each site's rows, and the test rows. A site has 90% of the rows of its own classes, and 5% of the others'."""
    frame = datasets.load_digits(as_frame=True).frame.sample(frac=1, random_state=0)
    test, train = frame[:450], frame[450:]
    place = train.groupby("target").cumcount() % 20
    owner = (train["target"] + np.where(place < 3, place, 0)) % 3
    return [train[owner == site] for site in range(3)], test


class Consortium:
    def __init__(self, engine, image, cleanup):
        self._engine, self._image, self._cleanup = engine, image, cleanup
        self._prefix, self._join_token = f"peermix-test-{secrets.token_hex(3)}", secrets.token_hex(16)
        self.between = self.network("between", internal=True)

    def network(self, name, internal):
        network = self._engine.networks.create(f"{self._prefix}-{name}", internal=internal)
        self._cleanup.callback(network.remove)
        return network

    def start(self, name, command, network, files=(), environment=(), **options):
        """It is `inside` in a network of its own, and `name` to the others."""
        environment = {"PEERMIX_JOIN_TOKEN": self._join_token} | dict(environment)
        inside = {network.name: self._engine.api.create_endpoint_config(aliases=["inside"])}
        container = self._engine.containers.create(
            self._image, command, environment=environment, network=network.name, networking_config=inside, **options
        )
        self._cleanup.callback(container.remove, force=True)
        self.between.connect(container, aliases=[name])
        container.put_archive(HOME, _archive(dict(files)))
        container.start()
        container.reload()
        return container


def _archive(tables):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, frame in tables.items():
            entry, content = tarfile.TarInfo(name), frame.to_csv(index=False).encode()
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def address_in(container, network):
    return container.attrs["NetworkSettings"]["Networks"][network.name]["IPAddress"]


def reaches(container, host):
    return not container.exec_run(["python", "-c", f"import socket; socket.create_connection(({host!r}, 7070), 3)"])[0]


def test_three_sites_train_a_model_that_beats_each_ones_own(docker_engine, image, tmp_path):
    (frames, test), token = skewed_digits(), secrets.token_hex(16)
    with ExitStack() as cleanup:
        consortium, workers = Consortium(docker_engine, image, cleanup), {}
        coordinator = consortium.start(
            "coordinator",
            ["coordinator", "--host=0.0.0.0"],
            consortium.network("front", internal=False),
            environment={"PEERMIX_TOKEN": token},
            ports={8000: ("127.0.0.1", None)},
        )
        for name, frame in zip(sites.NAMES, frames, strict=True):
            # West listens only in its own network, as if behind a firewall.
            inside = consortium.network(name, internal=True)
            options = [f"--name={name}", f"--listen={'inside' if name == 'west' else name}:7070"]
            options += ["--data=own.csv", "--data-root=public", "--allow=paths"]
            files = {"own.csv": frame, "public/test.csv": test}
            workers[name] = consortium.start(
                name, ["worker", "--coordinator=coordinator:7070", *options], inside, files
            )
        eventually(lambda: b"sign in" in coordinator.logs(), 300)
        api = Api(f"http://127.0.0.1:{coordinator.ports['8000/tcp'][0]['HostPort']}", token)
        eventually(lambda: len(api.get("workers")) == 3, 300)

        north, south, west = workers.values()
        assert not any(each.attrs["Mounts"] for each in (coordinator, north, south, west))
        assert reaches(west, "north")
        assert reaches(west, address_in(west, inside))
        for other in (north, south):
            assert not any(reaches(other, address_in(west, network)) for network in (inside, consortium.between))

        data = {"data": {"kind": "site", "label": "target"}, "test_data": {"kind": "csv", "path": "test.csv"}}
        summary = api.finish({"agents": 3, "task": TASK | data} | TRAINING)
        model = tmp_path / "model.safetensors"
        model.write_bytes(api.http.get(f"/api/runs/{summary['id']}/files/{model.name}").raise_for_status().content)

    assert (sorted(summary["sites"]), summary["degraded"]) == (list(sites.NAMES), False)
    assert "agents.safetensors" not in summary["files"]
    together = sites.accuracy_in_plain_torch(model, test, HIDDEN)
    assert together == pytest.approx(summary["average_model_accuracy"])
    test.to_csv(tmp_path / "test.csv", index=False)
    for frame, path in zip(frames, sites.write_sites(tmp_path, frames), strict=True):
        data = {"data": {"kind": "csv", "path": path, "label": "target"}}
        data["test_data"] = {"kind": "csv", "path": tmp_path / "test.csv"}
        alone = run({"agents": 1, "algorithm": "local", "task": TASK | data} | TRAINING).rows[-1]["accuracy"]
        linear = LogisticRegression(max_iter=2000).fit(frame.iloc[:, :-1], frame["target"])
        linear = linear.score(test.iloc[:, :-1], test["target"])
        print(f"{path.stem}: {alone:.1%} alone, {linear:.1%} by logistic regression, {together:.1%} together")
        assert together > max(alone, linear) + 0.03
