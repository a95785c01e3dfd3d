"""Workers that do not fit in. Their runs fail with the cause."""

import re

from tests import specs
from tests.datafiles import write_mnist


def test_workers_with_different_data_are_refused(service, tmp_path):
    write_mnist(service.data_root / "mnist", train=40)
    write_mnist(tmp_path / "mnist", train=41)
    service.add_workers(1, data_root=tmp_path)
    summary = service.wait(service.start(specs.digits({"data": {"kind": "mnist", "path": "mnist"}}, agents=3)))
    assert summary["status"] == "failed"
    assert "read different data" in summary["error"]


def test_a_worker_that_advertises_anothers_address_is_named(service):
    taken = re.search(r"worker w0 joined from (\S+)", service.log("coordinator"))[1]
    arguments = ["--coordinator", f"127.0.0.1:{service.grpc_port}", "--listen", "127.0.0.1:0", "--advertise", taken]
    service.spawn("copy", ["worker", *arguments, "--name", "copy"], PEERMIX_JOIN_TOKEN=service.join_token)
    service.wait_for_workers(len(service.workers) + 1)
    summary = service.wait(service.start(specs.UNHURRIED), seconds=60)
    assert summary["status"] == "failed"
    assert f"worker copy at {taken}" in summary["error"]
    assert "--advertise" in summary["error"]
