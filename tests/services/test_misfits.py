"""Workers that do not fit in. They are named, with the cause."""

import re

from tests import specs
from tests.cluster import eventually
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
    warning = rf"cannot reach worker copy at {taken} \(another worker answers there\).*--advertise"
    assert eventually(lambda: all(re.search(warning, service.log(name)) for name in ("coordinator", "copy")))
    assert service.finish(specs.quadratic())["workers"] == len(service.workers) + 1  # it dials out
