import numpy as np
import pytest

from peermix.errors import InputError
from peermix.tasks.partitions.base import Partition

LABELS = np.random.default_rng(0).permutation(1000) % 10
PARTITIONS = ["iid", "by-label", *({"kind": "dirichlet", "alpha": alpha} for alpha in (1e-300, 0.01, 0.3, 100))]


def split(partition, agents, seed=0, labels=LABELS):
    return Partition.model_validate(partition).split(labels, agents, np.random.default_rng(seed))


def class_counts(shards, labels=LABELS):
    return np.array([np.bincount(labels[shard], minlength=10) for shard in shards])


@pytest.mark.parametrize("partition", PARTITIONS)
@pytest.mark.parametrize("agents", [1, 7, 64, 1000])
def test_every_sample_goes_to_one_agent_and_every_agent_gets_some(partition, agents):
    shards = split(partition, agents)
    assert len(shards) == agents
    assert min(map(len, shards)) >= 1
    assert sorted(np.concatenate(shards)) == list(range(1000))


@pytest.mark.parametrize("partition", PARTITIONS)
def test_more_agents_than_samples(partition):
    with pytest.raises(InputError, match="1,001 agents cannot share 1,000"):
        split(partition, 1001)


@pytest.mark.parametrize("partition", ["iid", {"kind": "dirichlet", "alpha": 0.3}])
def test_shards_follow_the_seed(partition):
    first, again, other = (split(partition, 4, seed)[0].tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_iid_mixes_sorted_data_into_equal_shards():
    labels = np.sort(LABELS)
    counts = class_counts(split("iid", 3, labels=labels), labels)
    assert counts.sum(axis=1).tolist() == [334, 333, 333]
    assert counts.min() > 15


def test_by_label_gives_each_agent_its_own_classes():
    assert [set(LABELS[shard]) for shard in split("by-label", 5)] == [{0, 1}, {2, 3}, {4, 5}, {6, 7}, {8, 9}]


@pytest.mark.parametrize("alpha", [0.1, 1, 10])
def test_dirichlet_shares_have_the_distributions_moments(alpha):
    shares = (
        np.array([class_counts(split({"kind": "dirichlet", "alpha": alpha}, 4, seed)) for seed in range(100)]) / 100
    )
    np.testing.assert_allclose(shares.mean(axis=(0, 2)), 1 / 4, atol=0.04)
    assert shares.var() == pytest.approx(3 / 16 / (4 * alpha + 1), rel=0.1)
