"""Schemathesis, on a real coordinator. `PEERMIX_FUZZ_EXAMPLES` sets the number of requests to each route."""

import os

import httpx
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from peermix.schema import spec_schema
from tests import specs
from tests.cluster import Service
from tests.fuzzing.targets import SMALL, SPECS

EXAMPLES = int(os.environ.get("PEERMIX_FUZZ_EXAMPLES", "8"))
AMENDABLE = ("topology", "adversary", "aggregator")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), workers=1) as running:
        yield running


def operations(service):
    """The API's own description, with the keys of a spec filled in where a route takes one."""
    document, spec = httpx.get(f"{service.url}/openapi.json").json(), spec_schema()
    document["$defs"] = spec.pop("$defs")
    for path, method in [("/api/runs", "post"), ("/api/check", "post"), ("/api/runs/{id}", "patch")]:
        keys = {key: each for key, each in spec["properties"].items() if method == "post" or key in AMENDABLE}
        body = {"type": "object", "properties": keys, "additionalProperties": False, "maxProperties": 2}
        document["paths"][path][method]["requestBody"]["content"]["application/json"] = {"schema": body}
    return [each.ok() for each in schemathesis.openapi.from_dict(document).get_all_operations()]


def statuses(service, operation, ids):
    """Generated keys go into a sound spec, since few whole specs would get past the first check."""
    seen = set()

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(
        st.one_of(operation.as_strategy(mode) for mode in schemathesis.GenerationMode),
        st.sampled_from([*ids, None]),
        st.sampled_from(SPECS),
    )
    def ask(case, id, spec):
        if id and "id" in case.path_parameters:
            case.path_parameters["id"] = id
        if case.method == "POST" and isinstance(case.body, dict):
            case.body = SMALL | spec | case.body
        response = case.call(base_url=service.url, headers={"Authorization": f"Bearer {service.token}"}, timeout=120)
        assert response.status_code < 500, (case.as_curl_command(), service.log("coordinator")[-3000:])
        seen.add(response.status_code)

    ask()
    return seen


def test_no_request_gets_a_500(service):
    finished, routes = service.finish(specs.quadratic())["id"], operations(service)
    (amend,) = (each for each in routes if each.method == "patch")
    service.wait_for_round(live := service.start(specs.UNHURRIED))
    seen = statuses(service, amend, [live])
    service.stop(live)
    service.kill(*service.workers.values())  # so that no generated spec is run, to download data or to fill the memory
    service.wait_for_workers(0)
    queued = service.start(specs.ENDLESS)
    for operation in routes:
        seen |= statuses(service, operation, [finished] if "stream" in operation.path else [finished, live, queued])
    assert seen >= {200, 201, 404, 422}
    assert "Traceback" not in service.log("coordinator")
