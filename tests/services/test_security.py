"""Strangers and misbehaving members are refused and logged, while one run goes on to finish.

The coordinator has a join token of its user's own, and certificates that last seconds.
"""

import json
import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import grpc
import httpx
import pytest
from cryptography import x509

from peermix.errors import InputError
from peermix_client import Client
from peermix_proto import peermix_pb2 as wire
from peermix_proto import peermix_pb2_grpc
from peermix_proto.addresses import split
from peermix_proto.certificates import (
    FOREVER,
    Identity,
    as_pem,
    issuer_of,
    key_from_pem,
    new_key,
    public_key_of,
    server_name,
)
from peermix_proto.channels import Caller, dial
from peermix_proto.health import ask
from peermix_proto.joining import certificate_at, token_key
from peermix_worker.credentials import Credentials
from peermix_worker.streams import COLLECT, DELIVER, Route
from tests import specs
from tests.cluster import Service, eventually, peermix

TOKEN = "any words: grün & blau"
LIFE = 12  # seconds
PLUGIN = """
import os
import time

import torch

from peermix.algorithms.dpsgd import Dpsgd
from peermix.engine.links import Parcel
from peermix.letters import Letter, Offer


class Dawdling(Dpsgd):
    kind: str = "dawdling"

    def step(self, agents, exchange, state):
        if agents.round == 3 and 1 in agents.block.agents:
            forged = Letter(2, (0,), Offer(torch.zeros(1)))
            exchange.courier.send([0], Parcel(agents.round, "letters", letters=[forged]))
        if not os.path.exists(os.environ["HURRY"]):
            time.sleep(0.5)
        super().step(agents, exchange, state)
"""


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    (folder / "dawdling.py").write_text(PLUGIN)
    service = Service(folder, workers=3)
    service.coordinator_options = ["--certificate-life", LIFE, "--https"]
    service.environment |= {"PEERMIX_PLUGINS": str(folder / "dawdling.py"), "HURRY": str(folder / "hurry")}
    service.environment["PEERMIX_JOIN_TOKEN"] = TOKEN
    with service:
        service.address = f"127.0.0.1:{service.grpc_port}"
        service.authority = certificate_at(service.address, timeout=20)
        service.first = certificate_of(service, "w0")
        spec = {"agents": 3, "rounds": 400, "sample_every": 2, "task": "quadratic", "algorithm": "dawdling"}
        service.id = service.start(spec)
        service.wait_for_round(service.id)
        yield service


def assert_logged(service, process, text):
    assert eventually(lambda: text in service.log(process), 30)


def address_of(service, name):
    return next(each["address"] for each in service.get("workers") if each["name"] == name)


def certificate_of(service, name):
    return x509.load_pem_x509_certificate((service.folder / name / "identity" / "certificates.pem").read_bytes())


def credentials_of(service, name):
    return Credentials(lambda: TOKEN, service.folder / name / "identity", lasting=True)


def enrol(service, name, token=TOKEN, lasting=False):
    """As a worker does, which tries again when the connection breaks."""
    credentials = Credentials(lambda: token, None, lasting)
    while True:
        try:
            credentials.ensure(service.address, name)
            return credentials
        except grpc.RpcError as error:
            if error.code() != grpc.StatusCode.UNAVAILABLE:
                raise


def attend(service, caller, **hello):
    with dial(service.address, caller) as channel:
        reports = iter([wire.Report(hello=wire.Hello(**hello))])
        next(peermix_pb2_grpc.CoordinatorStub(channel).Attend(reports, timeout=30))


def open_stream(service, caller, sender, receiver, method=DELIVER):
    """At w0, with the run's own key, which every member knows."""
    with closing(sqlite3.connect(service.state / "coordinator.sqlite")) as database:
        roster = json.loads(database.execute("SELECT roster FROM runs WHERE id = ?", [service.id]).fetchone()[0])
    route = Route(roster["key"], roster["linked"], sender, receiver)
    with dial(address_of(service, "w0"), caller) as channel:
        channel.stream_unary(method)(iter([b""]), metadata=route.metadata, timeout=30)


def test_connections_that_arrive_together_crash_nobody(service):
    addresses = [split(each) for each in (service.address, address_of(service, "w0"))]
    with ThreadPoolExecutor(8) as callers:
        list(callers.map(lambda address: socket.create_connection(address, 30).close(), addresses * 1500))
    assert [process.poll() for process in service.processes] == [None] * 4


def test_a_missing_or_wrong_api_token_and_a_foreign_host_or_origin(service):
    for headers, status, reason in [
        ({"Authorization": ""}, 401, "missing or wrong API token"),
        ({"Authorization": "Bearer guess"}, 401, "missing or wrong API token"),
        ({"Host": "elsewhere.example"}, 403, "does not answer to that host name"),
        ({"Origin": "https://elsewhere.example"}, 403, "other sites' pages"),
    ]:
        before = service.log("coordinator").count(reason)
        assert service.http.post(f"/api/runs/{service.id}/stop", headers=headers).status_code == status
        assert service.log("coordinator").count(reason) == before + 1


def test_a_missing_join_token(service):
    name = [("grpc.ssl_target_name_override", server_name(public_key_of(service.authority)))]
    anonymous = grpc.secure_channel(service.address, grpc.ssl_channel_credentials(as_pem(service.authority)), name)
    plain = grpc.insecure_channel(service.address)
    for channel, reason in ((anonymous, "it showed no certificate"), (plain, "it does not speak TLS")):
        with channel:
            assert ask(channel, 20).code() == grpc.StatusCode.UNAVAILABLE
        assert_logged(service, "coordinator", f"refused a connection: {reason}")


def test_a_wrong_join_token(service):
    with pytest.raises(InputError, match="wrong join token"):
        enrol(service, "guesser", token=TOKEN.upper())
    assert_logged(service, "coordinator", "wrong join token")


@pytest.mark.parametrize("process", ["coordinator", "w0"])
def test_a_certificate_from_another_authority(service, process):
    address = service.address if process == "coordinator" else address_of(service, process)
    other, key = Identity.self_signed(new_key(), "peermix coordinator"), new_key()
    host = public_key_of(certificate_at(address, 20))
    before = service.log(process).count("another authority")
    with dial(
        address, Caller(Identity(key, other.issue(public_key_of(key), FOREVER)), service.authority, host)
    ) as line:
        assert ask(line, 20).code() == grpc.StatusCode.UNAVAILABLE
    assert eventually(lambda: service.log(process).count("another authority") > before, 30)


def test_the_token_cannot_vouch_for_a_key_by_itself(service):
    key, w0 = credentials_of(service, "w1").key, public_key_of(certificate_of(service, "w0"))
    signer = token_key(TOKEN, issuer_of(service.authority))._signer
    forged = Identity(key, signer.issue(public_key_of(key), FOREVER))
    with pytest.raises(grpc.RpcError, match="not from this coordinator"):
        attend(service, Caller(forged, service.authority, public_key_of(service.authority)), name="w1")
    with pytest.raises(grpc.RpcError, match="not from this coordinator"):
        open_stream(service, Caller(forged, service.authority, w0), sender=1, receiver=0)


def test_a_worker_posing_as_anothers_agent(service):
    w0 = public_key_of(certificate_of(service, "w0"))
    with pytest.raises(grpc.RpcError, match="worker w2 poses as block 1"):
        open_stream(service, credentials_of(service, "w2").as_caller(of=w0), sender=1, receiver=0)
    with pytest.raises(grpc.RpcError, match="worker w2 poses as block 1"):
        open_stream(service, credentials_of(service, "w2").as_caller(of=w0), sender=0, receiver=1, method=COLLECT)
    assert_logged(service, "w0", "worker w2 poses as block 1")
    assert_logged(service, "w0", "refused what worker w1 sent as agent 2")


def test_a_name_belongs_to_its_key(service):
    enrol(service, "away", lasting=True)
    for name in ("w1", "away"):
        with pytest.raises(grpc.RpcError, match=f"the name {name} belongs to another worker"):
            enrol(service, name)
    with pytest.raises(grpc.RpcError, match="not issued for that name"):
        attend(service, enrol(service, "passing").as_caller(), name="away")
    enrol(service, "passing")  # it kept no key, so it is gone
    assert service.http.post("/api/workers/away/revoke?keep_token=true").json()["token_replaced"] is False
    enrol(service, "away")


def test_another_version_is_told_the_fix(service):
    with pytest.raises(grpc.RpcError, match=r"it runs peermix 0\.0\.1; install the coordinator's version"):
        attend(service, enrol(service, "old").as_caller(), name="old", version="0.0.1")
    assert_logged(service, "coordinator", "it runs peermix 0.0.1")


def test_certificates_renew_themselves_and_health_checks_work(service):
    eventually(lambda: (datetime.now(UTC) - service.first.not_valid_after_utc).total_seconds() > 1)
    assert certificate_at(address_of(service, "w0"), 20).not_valid_after_utc > datetime.now(UTC)
    assert peermix("health", address_of(service, "w0"), env=service.environment).returncode == 0
    assert service.log("coordinator").count("enrolled worker w0") == 1


def test_https_needs_the_dashboards_certificate(service):
    with Client(service.url, service.token, service.state / "dashboard-certificate.pem") as client:
        assert len(client.workers()) == 3
    with Client(service.url, service.token) as client, pytest.raises(InputError, match="PEERMIX_CERTIFICATE"):
        client.workers()
    with pytest.raises(httpx.TransportError):
        httpx.get(service.url.replace("https", "http"))


def test_a_revoked_worker_stays_out_and_its_token_is_of_no_use(service):
    summary = service.get(f"runs/{service.id}")
    assert (summary["status"], summary["degraded"]) == ("running", False)
    trusting = service.environment | {"PEERMIX_CERTIFICATE": str(service.state / "dashboard-certificate.pem")}
    w0 = public_key_of(certificate_of(service, "w0"))
    done = peermix("revoke", "w2", "--on", service.url, "--state", service.state, env=trusting)
    assert done.returncode == 0, done.stderr
    assert service.wait_for_event(service.id, "worker-lost")["worker"] == "w2"
    service.train_on(service.id, 4)
    authority = Identity(key_from_pem((service.state / "authority.pem").read_bytes()), service.authority)
    unexpired = Identity(key := credentials_of(service, "w2").key, authority.issue(public_key_of(key), FOREVER))
    with pytest.raises(grpc.RpcError, match="worker w2 poses as block 2"):
        open_stream(service, Caller(unexpired, service.authority, w0), sender=2, receiver=0)
    assert service.workers["w2"].wait(60) == 2
    for process in ("coordinator", "w2"):
        assert_logged(service, process, "it has been revoked")
    with pytest.raises(InputError, match="wrong join token"):
        enrol(service, "disguised")
    assert service.http.post("/api/workers/w2/revoke").status_code == 404

    service.join_token = peermix("token", "--join", "--state", service.state, env=service.environment).stdout.strip()
    service.start_workers("w3")
    assert service.wait_for_event(service.id, "worker-joined")["agents"] == [2]


def test_the_run_finishes_and_a_path_outside_the_data_root_is_refused(service):
    (service.folder / "private.txt").write_text("0 1\n1 2\n")
    prying = service.start(specs.quadratic(agents=3, topology={"kind": "file", "path": "../private.txt"}))
    (service.folder / "hurry").touch()
    summary = service.wait(service.id)
    assert (summary["status"], summary["round"]) == ("finished", 400)
    assert service.wait(prying)["status"] == "failed"
    assert_logged(service, "coordinator", "outside this worker's data root")


def test_revocations_outlast_a_restart_and_secrets_stay_private(service):
    logs = "".join(map(service.log, ("coordinator", *service.workers)))
    assert not any(secret in logs for secret in (TOKEN, service.join_token, service.token, "PRIVATE KEY"))
    for path in (service.state / "authority.pem", service.folder / "w0" / "identity" / "key.pem"):
        assert path.stat().st_mode & 0o077 == 0
    shelf = service.folder / "w0" / "checkpoints"
    for run in (service.id, "another"):  # as if w0 had been away when that run ended
        (shelf / run).mkdir(parents=True, exist_ok=True)
    for name in ("w0", "w1"):  # their certificates may run out meanwhile, and they know only the old token
        service.kill(service.workers[name])
    new_token = service.join_token
    service.kill(service.coordinator)
    service.start_coordinator()
    service.join_token = new_token
    service.spawn_worker("w0")
    with pytest.raises(InputError, match="wrong join token"):
        enrol(service, "disguised")
    assert [each["revoked"] for each in service.get("identities") if each["name"] == "w2"] == [True]
    assert eventually(lambda: not (shelf / service.id).exists())
    assert (shelf / "another").exists()
