"""Links that break between workers that live on, and a worker that only seems to be gone."""

import pytest

from tests import specs
from tests.cluster import Service, eventually
from tests.proxy import Proxy

LONG_STEP = """
import ctypes

from peermix.algorithms.dpsgd import Dpsgd


class LongStep(Dpsgd):
    kind: str = "long-step"
    seconds: int

    def step(self, agents, exchange, state):
        if agents.round == 2 and 0 in agents.block.agents:
            ctypes.PyDLL(None).sleep(self.seconds)  # holds the interpreter's lock
        super().step(agents, exchange, state)
"""


@pytest.fixture(scope="module")
def proxy():
    proxy = Proxy()
    yield proxy
    proxy.close()


@pytest.fixture(scope="module")
def service(tmp_path_factory, proxy):
    folder = tmp_path_factory.mktemp("service")
    (folder / "long_step.py").write_text(LONG_STEP)
    service = Service(folder, workers=1)
    service.environment["PEERMIX_PLUGINS"] = str(folder / "long_step.py")
    with service:
        service.start_workers("w1", options=proxy.worker_options)
        yield service


def test_a_broken_link_is_made_anew_and_the_replicas_catch_up(service, proxy):
    id = service.start(specs.UNHURRIED)
    service.wait_for_round(id, 20)
    proxy.cut()
    assert "lost the link to worker" in service.wait_for_event(id, "link-lost")["cause"]
    service.train_on(id)
    summary = service.stop(id)
    assert summary["degraded"]
    assert {fault["kind"] for fault in summary["faults"]} == {"link-lost"}
    service.assert_every_row_once(id)
    service.assert_replicas_in_step(id)


def test_gradient_tracking_is_exact_again_after_a_broken_link(service, proxy):
    id = service.start(specs.UNHURRIED | {"algorithm": "gradient-tracking", "optimizer": {"lr": 0.1}, "slow": {}})
    service.wait_for_round(id)
    proxy.cut()
    service.wait_for_event(id, "link-lost")
    service.train_on(id, 500)
    eventually(lambda: service.get(f"runs/{id}").get("rms", 1) < 1e-9)
    assert service.stop(id)["rms"] < 1e-9


def test_a_worker_in_a_long_step_is_not_dropped(service):
    summary = service.finish(specs.quadratic(algorithm={"kind": "long-step", "seconds": 14}, rounds=3))
    assert summary["seconds"] > 14  # longer than a heartbeat may take
    assert not summary["degraded"]


def test_with_a_deadline_the_others_go_on_without_it_and_name_it(service):
    spec = specs.quadratic(algorithm={"kind": "long-step", "seconds": 6}, rounds=6, evaluate_every=6, round_deadline=2)
    faults = service.finish(spec)["faults"]
    assert [(fault["kind"], fault["agent"]) for fault in faults] == [("straggler", agent) for agent in range(4)]
    # Sending needs the interpreter's lock, so the message of round 1 may be held up too.
    assert {fault["round"] for fault in faults} in ({1}, {2})
