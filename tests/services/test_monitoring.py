"""What an operator sees of a real coordinator and two real workers."""

import re

import httpx
from prometheus_client.parser import text_string_to_metric_families

from peermix_dashboard.rates import MOST_ANONYMOUS
from tests import specs
from tests.cluster import eventually


def samples(response):
    families = text_string_to_metric_families(response.raise_for_status().text)
    return {(each.name, *sorted(each.labels.values())): each.value for family in families for each in family.samples}


def test_anyone_sees_counts_and_only_the_token_shows_names_and_results(service):
    service.wait_for_round(id := service.start(specs.UNHURRIED | {"name": "private"}), 5)
    anonymous, signed_in = httpx.get(f"{service.url}/metrics"), samples(service.http.get("/metrics"))
    service.stop(id)
    counts, rows = samples(anonymous), {row["round"]: row for row in service.get(f"runs/{id}/metrics")}
    assert (counts["peermix_runs", "running"], counts["peermix_workers",], counts["peermix_run_agents",]) == (1, 2, 4)
    assert counts["peermix_run_sent_bytes_total",] == rows[counts["peermix_run_round",]]["bytes_sent"]
    assert not re.search(f"{id}|private|w0|loss", anonymous.text)
    assert signed_in["peermix_worker_up", "w0"] == 1
    assert signed_in["peermix_run_metric", *sorted([id, "loss"])] == rows[signed_in["peermix_run_round",]]["loss"]
    assert ("peermix_run_round",) not in samples(service.http.get("/metrics"))
    assert service.http.get("/metrics", headers={"Authorization": "Bearer guess"}).status_code == 401


def test_logs_carry_run_worker_and_round_and_neither_a_token_nor_a_forged_line(service):
    pasted = f"{service.token} {service.join_token}\nFORGED"
    id = service.finish(specs.attacked("silent", corrupt={"agents": [3], "from_round": 9}, name=pasted))["id"]
    unreadable = specs.digits(topology={"kind": "file", "path": f"{service.join_token}\nFORGED"})
    assert service.wait(service.start(unreadable))["status"] == "failed"
    assert httpx.get(f"{service.url}/api/{service.token}/{service.join_token}%0AFORGED").status_code == 401
    service.http.get("/api/runs", headers={"Host": "elsewhere.example"})
    service.http.get("/api/runs", headers={"Origin": "http://elsewhere.example"})
    httpx.post(f"{service.url}/sign-in", json={"code": service.token})

    logs = "".join(service.log(name) for name in ("coordinator", "w0", "w1"))
    assert service.token not in logs
    assert service.join_token not in logs
    assert all(re.match(r"\d{4}-\d\d-\d\d \S+ [A-Z]+ ", line) for line in logs.splitlines())
    assert r"(GET /api/<token>/<token>\nFORGED)" in logs
    assert re.search(r"ERROR \[run=\w+ worker=w\d round=0\] .*<token>\\nFORGED", logs)
    assert f"[run={id} worker=w1 round=0] hosting agents 4 to 6" in logs
    assert f"[run={id} round=9] rejected" in logs
    for reason in ("wrong API token", "that host name", "other sites' pages", "sign-in link is wrong"):
        assert re.search(f"WARNING refused a request from 127.0.0.1: .*{reason}", logs)


def test_a_flood_without_the_token_shuts_out_nobody_else(service):
    def refused_for_its_rate():
        answers = [stranger.get("/api/runs") for _ in range(MOST_ANONYMOUS + 20)]
        return answers if answers[-10].status_code == answers[-1].status_code == 429 else None

    with httpx.Client(base_url=service.url, headers={"Connection": "close"}) as stranger:
        answers = eventually(refused_for_its_rate)
        assert service.http.get("/api/runs").status_code == 200
        assert [stranger.get(path).status_code for path in ("/", "/healthz", "/metrics")] == [200] * 3
    assert 1 <= int(answers[-1].headers["Retry-After"]) <= 10
    assert 1 <= service.log("coordinator").count("at most 200 requests without the API token") < 10
