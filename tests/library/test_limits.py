import re
import subprocess
import sys

import pytest

from peermix import adversary, document_size, limits, spec
from peermix.documents import decode
from peermix.engine.engine import Engine
from peermix.errors import InputError
from peermix.spec import Spec, parse
from peermix.tasks import analytic
from peermix.topologies.size import MAX_DIRECTED_EDGES
from peermix_coordinator.coordinator import MOST_QUEUED
from peermix_dashboard import rates
from peermix_dashboard.server import MOST_CONNECTIONS
from peermix_proto import parcels
from peermix_proto.channels import MOST_WORKERS
from peermix_proto.peermix_pb2 import Chunk, Header, TensorLayout
from tests import specs
from tests.manual import CHECKOUT


def doubling(first, next):
    return "\n".join([f"a0: &a0 {first}", *(f"a{n + 1}: &a{n + 1} {next.replace('@', f'*a{n}')}" for n in range(25))])


TEXTS = {
    "aliases": (doubling("[1]", "[@, @]"), "aliases written out"),
    "merges": (doubling("{x: 1}", "{<<: [@, @]}"), "aliases written out"),
    "a long text, many times": (f"a: &a {'x' * 50_000}\nb: [{'*a, ' * 2500}]", "aliases written out"),
    "a list within itself": ("a: &a [*a]", "aliases written out"),
    "many values": (f"a: [{'0,' * 10**6}]", "at most 1,000,000 values"),
    "nesting": (f"a: {'[' * 40}{']' * 40}", "nested at most 32"),
    "nesting by aliases": (doubling("[1]", "[[@]]"), "nested at most 32"),
    "a long number": (f"agents: 0x{'f' * 5000}", "at most 100 digits"),
}


@pytest.mark.parametrize("name", TEXTS)
def test_a_text_that_stands_for_too_much_is_refused(name):
    text, cause = TEXTS[name]
    with pytest.raises(InputError, match=cause):
        decode(text.encode(), "spec", is_json=False)


def test_aliases_and_merges_still_work():
    assert decode(b"a: &a {x: 1}\nb: {<<: *a, y: [*a]}", "spec", is_json=False)["b"] == {"x": 1, "y": [{"x": 1}]}


@pytest.mark.parametrize(
    ("document", "cause"),
    [
        (specs.digits(agents=10**9), "agents: .* 100000"),
        (specs.digits(agents=10**5, topology="complete"), "topology: .* limit is 20,000,000"),
        (specs.digits({"model": {"kind": "mlp", "widths": [10**99]}}), "task.model: .* limit is 1,000,000,000"),
        (specs.digits({"model": {"kind": "two-layer", "width": 10**8}}), "task.model: .* limit is 1,000,000,000"),
        (specs.digits({"model": {"kind": "mlp", "widths": [10**7]}}), "750,000,010 parameters needs at least 18.00 GB"),
        (specs.digits({"model": {"kind": "mlp", "widths": [10**5]}}, agents=1000), "for each of 1,000 agents needs"),
        (specs.ENDLESS | {"task": {"kind": "quadratic", "dimension": 2**26}}, "task.dimension: .* left of 8.00 GB"),
    ],
)
def test_what_is_too_large_is_refused_before_it_is_allocated(document, cause, monkeypatch):
    monkeypatch.setattr(limits, "memory_cap", lambda: 8 * 10**9)
    with pytest.raises(InputError, match=cause):
        Engine.alone(parse(Spec, document))


@pytest.mark.parametrize(
    ("shape", "cause"), [([2**40], "at most 64 GiB"), ([2**35], "left of 8.00 GB"), ([2**63] * 10**5, "dimensions")]
)
def test_a_header_that_claims_too_much_is_refused(shape, cause, monkeypatch):
    monkeypatch.setattr(limits, "memory_cap", lambda: 8 * 10**9)
    header = Chunk(header=Header(tensors=[TensorLayout(dtype="uint8", shape=shape)])).SerializeToString()
    with pytest.raises(parcels.MalformedParcel, match=cause):
        parcels.Assembler().feed(bytes([0x12, 0x80, 0x80, 0x80, 0]) + header)


def test_the_memory_cap_follows_ulimit():
    ask = f"ulimit -v 500000; {sys.executable} -c 'from peermix.limits import memory_cap; print(memory_cap())'"
    assert subprocess.check_output(["sh", "-c", ask], text=True) == "512000000\n"


@pytest.mark.parametrize(
    ("own", "files"),
    [
        ("0::/job/step", {"job/memory.max": "7000", "job/step/memory.max": "max"}),
        ("5:cpu:/\n4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "7000"}),
    ],
)
def test_the_memory_cap_follows_control_groups(own, files, tmp_path, monkeypatch):
    for name, content in (files | {"own": own}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(limits, "GROUPS", tmp_path)
    assert limits.memory_cap.__wrapped__() == 7000


def test_a_rate_is_each_callers_own_and_starts_anew():
    now = [0]
    counting = rates.Rates(lambda: now[0])
    assert [counting.count(caller) for caller in "aab"] == [1, 2, 1]
    now[0] = 7
    assert (counting.count("a"), counting.seconds_left) == (3, 3)
    now[0] = 10
    assert counting.count("a") == 1


def test_the_manual_states_the_limits_that_hold():
    first_section = (CHECKOUT / "docs" / "limits.md").read_text().partition("\n## ")[0]
    stated = re.findall(r"^\|[^|]+\| ([\d,]+)", first_section, re.M)
    assert [int(each.replace(",", "")) for each in stated] == [
        *(document_size.LARGEST_SPEC >> 20, document_size.MOST_VALUES, document_size.DEEPEST_NESTING),
        *(spec.MOST_AGENTS, adversary.MOST_ADDED, spec.MOST_AUDITED_AGENTS, MAX_DIRECTED_EDGES, spec.MOST_AMENDMENTS),
        *(limits.MOST_PARAMETERS, analytic.MOST_VALUES, parcels.LARGEST_PARCEL >> 30, parcels.MOST_PIECES),
        *(MOST_QUEUED, MOST_WORKERS, MOST_CONNECTIONS, rates.MOST_SIGNED_IN, rates.MOST_ANONYMOUS),
    ]
