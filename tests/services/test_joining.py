"""What a worker checks before it trusts a coordinator, a relay or a neighbour."""

import os
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
import torch

from peermix.engine.links import Parcel
from peermix.errors import InputError
from peermix.letters import Behind, Letter, Offer, Snapshot, Vectors
from peermix_coordinator import tokens
from peermix_coordinator.authority import Authority, AuthoritySettings
from peermix_coordinator.coordinator import Coordinator
from peermix_proto import peermix_pb2_grpc
from peermix_proto.certificates import FOREVER, Identity, as_pem, new_key, public_key_of, requested_key
from peermix_proto.parcels import MalformedParcel
from peermix_proto.peermix_pb2 import Admission
from peermix_proto.sealing import Seal
from peermix_worker.credentials import Credentials
from peermix_worker.posers import without_posers
from tests.cluster import peermix
from tests.proxy import free_port


class Impostor(peermix_pb2_grpc.CoordinatorServicer):
    """Admits anyone, without knowing the token."""

    def __init__(self):
        self.identity, self.heard = Identity.self_signed(new_key(), "peermix coordinator"), []
        self.server = grpc.server(ThreadPoolExecutor(1))
        peermix_pb2_grpc.add_CoordinatorServicer_to_server(self, self.server)
        port = self.server.add_secure_port("127.0.0.1:0", grpc.ssl_server_credentials([self.identity.pair]))
        self.address = f"127.0.0.1:{port}"
        self.server.start()

    def Enrol(self, request, context):
        self.heard.append(f"{request} {context.invocation_metadata()}")
        return Admission(certificate=as_pem(self.identity.issue(requested_key(request.request), FOREVER)))


@pytest.fixture
def impostor():
    yield (impostor := Impostor())
    impostor.server.stop(grace=None)


@pytest.fixture
def coordinator(tmp_path, monkeypatch):
    monkeypatch.delenv(tokens.JOIN, raising=False)
    coordinator = Coordinator(tmp_path, "127.0.0.1:0", AuthoritySettings())
    coordinator.address, coordinator.token = f"127.0.0.1:{coordinator.port}", tokens.read(tokens.JOIN, tmp_path)
    yield coordinator
    coordinator.close()


def test_an_impostor_is_found_out_and_not_told_the_token(impostor):
    with pytest.raises(InputError, match="does not know the join token"):
        Credentials(lambda: "hunter2", None, lasting=False).ensure(impostor.address, "w")
    assert ["hunter2" in each for each in impostor.heard] == [False]


def test_a_generated_token_names_its_coordinator(coordinator, impostor):
    with pytest.raises(InputError, match="not the coordinator that made this token"):
        Credentials(lambda: coordinator.token, None, lasting=False).ensure(impostor.address, "w")
    assert impostor.heard == []


def test_a_worker_that_has_joined_needs_no_token_and_trusts_no_other(coordinator, impostor, tmp_path):
    Credentials(lambda: coordinator.token, tmp_path / "identity", lasting=True).ensure(coordinator.address, "w")
    restarted = Credentials(lambda: "outdated", tmp_path / "identity", lasting=True)
    restarted.ensure(coordinator.address, "w")
    with pytest.raises(InputError, match="not the coordinator that this worker joined"):
        restarted.ensure(impostor.address, "w")


def test_a_revocation_brings_no_earlier_token_back(tmp_path, monkeypatch):
    monkeypatch.delenv(tokens.JOIN, raising=False)
    Authority(tmp_path, AuthoritySettings())
    earlier = tokens.read(tokens.JOIN, tmp_path)
    monkeypatch.setenv(tokens.JOIN, "one's own token")
    Authority(tmp_path, AuthoritySettings()).replace_token()
    assert tokens.read(tokens.JOIN, tmp_path) not in (earlier, "one's own token")


@pytest.mark.parametrize(("data", "state"), [("own.csv", "../state"), ("../own.csv", "state")])
def test_a_site_does_not_open_the_folder_with_its_own_data_or_key(tmp_path, data, state):
    options = ["--coordinator", f"127.0.0.1:{free_port()}", "--data", data, "--allow", "paths"]
    environment = os.environ | {tokens.JOIN: "any", "XDG_STATE_HOME": str(tmp_path / state)}
    refused = peermix("worker", *options, cwd=tmp_path, env=environment)
    assert (refused.returncode, "give --data-root a public one" in refused.stderr) == (2, True)


def test_an_empty_token_file_is_named(coordinator, tmp_path):
    (tmp_path / "token.txt").write_text("\n")
    options = ["--coordinator", coordinator.address, "--join-token-file", "token.txt", "--state", "worker"]
    refused = peermix("worker", *options, cwd=tmp_path)
    assert (refused.returncode, "token.txt is empty" in refused.stderr) == (2, True), refused.stderr


def test_only_runs_that_cannot_go_on_lose_their_checkpoints(coordinator):
    for status in ("finished", "diverged", "stopped", "failed"):
        coordinator._store.add(status, {}, {"id": status, "status": status})
    assert coordinator._over(["finished", "diverged", "stopped", "failed", "unknown"]) == ["finished", "diverged"]


def test_a_relay_can_neither_read_nor_alter_nor_reorder():
    sender, receiver, relay = new_key(), new_key(), new_key()
    salt, *sealed = Seal(sender, public_key_of(receiver), "route").close([b"first", b"second"])

    def opened(chunks, key=receiver, route="route"):
        return list(Seal(key, public_key_of(sender), route).open(iter([salt, *chunks])))

    assert opened(sealed) == [b"first", b"second"]
    for misuse in ((sealed, relay), (sealed, receiver, "other"), (sealed[::-1],), ([sealed[0][::-1]],)):
        with pytest.raises(MalformedParcel):
            opened(*misuse)


def test_a_block_speaks_only_for_its_own_agents():
    values = torch.zeros(1)
    rows, request, own = Letter(0, (), Vectors({})), Letter(7, (), Behind(1)), Letter(2, (7,), Offer(values))
    forged = [Letter(5, (7,), Offer(values)), Letter(6, (), Snapshot(1, values))]
    kept, posed_as = without_posers(Parcel(1, "broadcast", {}, [rows, request, own, *forged], 1, (3, 4)), range(2, 4))
    assert (kept.letters, kept.resting, posed_as) == ([rows, request, own], (3,), [5, 6, 4])
    assert without_posers(Parcel(1, "broadcast", letters=forged), range(2, 4))[0].letters == []
