import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from peermix.compressors.base import Compressor
from peermix.compressors.packing import pack_indices, unpack_indices
from peermix.compressors.selection import largest_in_rows
from peermix.compressors.top_k import TopK

EVERY_KIND = [
    {"kind": "none"},
    {"kind": "sign"},
    *({"kind": "qsgd", "bits": bits} for bits in (2, 8, 11, 16)),
    *(
        {"kind": kind, "fraction": 0.1, "values": values}
        for kind in ("top-k", "rand-k")
        for values in ("float32", "float16", "int8")
    ),
]


def encoded(config, vectors):
    return Compressor.model_validate(config).encode(vectors, map(np.random.default_rng, range(len(vectors))))


def compressed(config, vectors):
    decoded = torch.zeros_like(vectors)
    Compressor.model_validate(config).add_decoded(decoded, encoded(config, vectors))
    return decoded


def largest(vector, k):
    return largest_in_rows(torch.tensor(vector)[None], k)[0]


def gaussian(rows, width):
    return torch.randn(rows, width, generator=torch.Generator().manual_seed(0))


@pytest.mark.parametrize("config", EVERY_KIND, ids=str)
class TestEveryCompressor:
    @pytest.mark.parametrize("scale", [1e-20, 1, 1e20])
    def test_contracts_at_any_scale_and_spares_its_input(self, config, scale):
        vectors = gaussian(50, 301) * scale
        error = (compressed(config, vectors) - vectors).double().square().sum() / vectors.double().square().sum()
        assert error < 0.97
        assert torch.equal(vectors, gaussian(50, 301) * scale)

    def test_keeps_zero(self, config):
        assert not compressed(config, torch.zeros(2, 40)).any()

    def test_survives_a_diverged_agent_and_leaves_the_others_alone(self, config):
        vectors = gaussian(3, 40)
        healthy = compressed(config, vectors)
        vectors[0], vectors[1, :9] = torch.nan, torch.inf
        assert torch.equal(compressed(config, vectors)[2], healthy[2])


@given(arrays(np.float32, st.integers(1, 3000), elements=st.integers(-6, 6)), st.floats(0, 1))
def test_top_k_is_exact_and_breaks_ties_to_the_lower_index(vector, share):
    k = max(1, int(share * len(vector)))
    assert largest(vector, k).tolist() == sorted(np.argsort(-np.abs(vector), kind="stable")[:k])


def test_top_k_is_exact_when_its_sample_misleads():
    vector = np.random.default_rng(0).normal(size=50_000)
    vector[::61] *= 1000
    assert largest(vector, 2000).tolist() == sorted(np.argsort(-np.abs(vector))[:2000])


@given(st.integers(1, 3_000_000), st.integers(1, 500), st.integers(0, 9))
def test_indices_survive_packing(universe, count, seed):
    rng, count = np.random.default_rng(seed), min(count, universe)
    indices = torch.tensor(np.sort([rng.choice(universe, count, replace=False) for _ in range(3)]))
    assert torch.equal(unpack_indices(pack_indices(indices, universe), count, universe), indices)


@pytest.mark.parametrize(("values", "bytes_per_value"), [("float32", 5.2), ("float16", 3.2), ("int8", 2.2)])
def test_a_kept_value_is_cheap(values, bytes_per_value):
    message = encoded({"kind": "top-k", "fraction": 0.01, "values": values}, gaussian(1, 407_050))
    assert bytes_per_value - 0.1 < sum(part.nbytes for part in message.values()) / 4070 < bytes_per_value


def test_rand_k_keeps_k_values_unscaled():
    vectors = gaussian(4, 100)
    kept = compressed({"kind": "rand-k", "fraction": 0.29}, vectors)
    assert (kept != 0).sum(1).tolist() == [29] * 4
    assert torch.equal(kept[kept != 0], vectors[kept != 0])
    assert not torch.equal(kept[0] != 0, kept[1] != 0)


def test_qsgd_is_unbiased_but_for_its_shrinking():
    vector, levels = gaussian(1, 16), 3
    mean = compressed({"kind": "qsgd", "bits": 3}, vector.repeat(4000, 1)).mean(0)
    np.testing.assert_allclose(mean * (1 + min(16 / levels**2, 4 / levels)), vector[0], atol=0.04)


@pytest.mark.parametrize("filling", [0, 255])
def test_indices_that_make_no_sense_decode_to_nan_in_their_row_alone(filling):
    compressor, vectors = TopK(k=20), torch.randn(2, 5000, generator=torch.Generator().manual_seed(0))
    message, decoded = compressor.encode(vectors, iter(())), torch.zeros_like(vectors)
    message["index_high"][0] = filling
    compressor.add_decoded(decoded, message)
    assert decoded[0].isnan().all()
    assert decoded[1].count_nonzero() == 20
