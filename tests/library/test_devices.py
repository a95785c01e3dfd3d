"""`device: cuda` against the CPU: on a real GPU where there is one, and otherwise on a stand-in."""

from contextlib import nullcontext

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from peermix.aggregators.middle import AS_MANY_AS_POSSIBLE, pull_to_middle
from peermix.compressors.base import Compressor
from peermix.engine.engine import Engine
from peermix.engine.horizon import Horizon
from peermix.errors import InputError
from peermix.inbox import Inbox
from peermix.randomness import generator
from peermix.spec import Spec, parse
from peermix.state import freeze
from tests import engines
from tests.pretend_gpu import GPU, PretendGpu
from tests.specs import digits, quadratic

REAL = torch.cuda.is_available()
gpu = nullcontext if REAL else PretendGpu
CNN = {"model": [{"kind": "cnn"}], "augment": True}
CASES = {
    **{kind: {"algorithm": kind} for kind in ("dpsgd", "allreduce", "gradient-tracking", "quasi-global", "push-sum")},
    **{
        name: {"algorithm": {"kind": "choco", "compressor": compressor}, "topology": "matchings"}
        for name, compressor in {"top-k": {"kind": "top-k", "k": 99}, "rand-k": {"kind": "rand-k", "k": 99}}.items()
    },
    "deepsqueeze": {"algorithm": {"kind": "deepsqueeze", "compressor": "sign"}},
    "qsgd": {"algorithm": {"kind": "choco", "compressor": "qsgd"}, "optimizer": {"kind": "adam"}},
    "cnn": {"task": CNN, "critical_distance": True},
    "batch norm": {"task": {"model": {"kind": "mlp", "widths": [9], "batch_norm": True}}},
    "inex": {"algorithm": "inex"},
    "inex index": {"algorithm": {"kind": "inex", "send": "index", "penalty": "logits"}},
    **{
        search: {"algorithm": {"kind": "lottery", "search": search, "searchers": "all", "search_rounds": 3}}
        for search in ("edge-popup", "supermask", "iterative")
    },
    **{
        f"{attack}, {rule}": {
            "topology": "complete",
            "aggregator": rule,
            "adversary": {"agents": [1], "attack": attack},
        }
        for attack, rule in {"alie": "guarded", "noise": "median", "nan": "ios", "label-flip": "bridge"}.items()
    },
    "audit": {"topology": "complete", "aggregator": "nearest", "adversary": {"added": 1, "attack": "equivocate"}}
    | {"audit": True},
}


@pytest.fixture
def cuda(monkeypatch):
    if not REAL:
        monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
        monkeypatch.setattr(torch.cuda, "default_generators", [torch.default_generator])


def small(**changes):
    return digits(**changes) | {"agents": 5, "rounds": 5, "evaluate_every": 5}


@pytest.mark.parametrize("case", CASES)
def test_a_run_on_the_gpu_matches_the_cpu(case, cuda):
    expected = engines.run(small(**CASES[case]))
    found = engines.run(small(**CASES[case], device="cuda"), workers=2, context=gpu)
    with gpu():
        assert all(engine.agents.x.device == GPU for engine in found.engines)
    torch.testing.assert_close(found.states, expected.states, atol=2e-3, rtol=0)
    for name, value in expected.rows[-1].items():
        assert found.rows[-1][name] == (value and pytest.approx(value, rel=0.05)), name
    assert found.rows[-1]["bytes_sent"] == expected.rows[-1]["bytes_sent"]
    assert [event["kind"] for event in found.events] == [event["kind"] for event in expected.events]


@pytest.mark.parametrize("algorithm", ["choco", "adpsgd"])
def test_a_checkpoint_goes_back_onto_the_gpu(algorithm, cuda):
    spec = parse(Spec, small(algorithm=algorithm, device="cuda", optimizer={"momentum": 0.9}))
    with gpu():
        whole, resumed = Engine.alone(spec), Engine.alone(spec)
        whole.step(1)
        frozen = freeze(whole)
        assert all(part.is_cpu for part in frozen.values())
        resumed.restore(frozen, round=1)
        for engine in (whole, resumed):
            list(engine.run(Horizon()))
        assert resumed.agents.x.device == GPU
        torch.testing.assert_close(resumed.agents.x.cpu(), whole.agents.x.cpu())


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.sampled_from([AS_MANY_AS_POSSIBLE, 1, 2, 9]), st.booleans())
def test_an_inbox_gives_the_compiled_loops_results(seed, trim, spare_own):
    rng = np.random.default_rng(seed)
    edges = Engine.alone(parse(Spec, quadratic())).exchange.routes.edges
    edges = type(edges)(**vars(edges) | {"weights": edges.weights * (rng.random(len(edges.rows)) < 0.7)})
    table, probes = torch.from_numpy(rng.normal(size=(2, 7, 11)))

    def results(table, probes):
        inbox = Inbox(table, edges, np.zeros(7))
        pulls = inbox.weighted_pull(edges.weights), pull_to_middle(inbox, trim, spare_own)
        return [*(pull.cpu() for pull in pulls), inbox.distances(probes), inbox.projections(probes)]

    with gpu():
        found = results(table.to(GPU), probes.to(GPU))
    torch.testing.assert_close(found, results(table, probes))


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(1, 70_000), st.floats(1e-5, 1))
def test_top_k_sends_the_same_bytes_with_ties(seed, dimension, fraction):
    compressor = Compressor.kinds["top-k"](fraction=fraction)
    vectors = torch.from_numpy(generator(seed, "test").integers(-9, 9, (2, dimension))).float()

    def results(vectors):
        message, decoded = compressor.encode(vectors, iter(())), torch.zeros_like(vectors)
        compressor.add_decoded(decoded, message)
        return {name: part.cpu() for name, part in (message | {"decoded": decoded}).items()}

    with gpu():
        found = results(vectors.to(GPU))
    engines.assert_same_bits(found, results(vectors))


@pytest.mark.parametrize(("document", "kind"), [(quadratic(), "quadratic"), (digits(algorithm="kernel"), "kernel")])
def test_what_needs_a_cpu_is_refused(document, kind):
    with pytest.raises(InputError, match=f"device: `{kind}` runs on CPUs only"):
        parse(Spec, document | {"device": "cuda"})


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(InputError, match="finds no GPU"):
        Engine.alone(parse(Spec, digits(device="cuda")))
