"""Small specs that many tests start from."""

import numpy as np

DIGITS = {"kind": "classification", "data": {"kind": "digits"}, "model": {"kind": "mlp", "widths": [13]}}
IRREGULAR = [[0, 1], [1, 2], [2, 3], [3, 4], [4, 5], [5, 6], [6, 0], [0, 3], [0, 4], [2, 6]]
# Each graph is disconnected by itself.
PIECES = [[[0, 1], [1, 2], [4, 5]], [[2, 3], [3, 4], [0, 6], [3, 6]], [[5, 6], [1, 4], [0, 1]]]
SEQUENCE = {"kind": "sequence", "every": 2, "graphs": [{"kind": "edges", "edges": edges} for edges in PIECES]}
AMENDMENTS = [
    {"round": 9, "adversary": {"added": 2, "attack": "stealth"}, "aggregator": "guarded"},
    {"round": 15, "topology": {"kind": "lossy", "graph": "complete", "drop": 0.3}},
    {"round": 22, "adversary": {"agents": [1, 6], "attack": "alie"}},
    {"round": 30, "adversary": None, "aggregator": "median"},
]


def digits(task=(), **changes):
    return {"agents": 8, "rounds": 12, "evaluate_every": 6, "task": DIGITS | dict(task)} | changes


def quadratic(dimension=10, agents=7, **changes):
    """Every coefficient is spelled out, so that a reference can compute from the spec alone."""
    rng = np.random.default_rng(5)
    ranges = {"a": (0.2, 1), "v": (-100, 100), "x0": (-200, 200)}
    task = {key: rng.uniform(*bounds, (agents, dimension)).tolist() for key, bounds in ranges.items()}
    return {
        "agents": agents,
        "rounds": 80,
        "task": {"kind": "quadratic"} | task,
        "optimizer": {"kind": "sgd", "lr": 0.02},
        "topology": {"kind": "edges", "edges": IRREGULAR},
    } | changes


ENDLESS = {"agents": 4, "rounds": 10**9, "sample_every": 20, "task": {"kind": "quadratic"}}
# It lasts, but mostly sleeps.
UNHURRIED = ENDLESS | {
    "sample_every": 5,
    "evaluate_every": 20,
    "checkpoint_every": 25,
    "task": {"kind": "quadratic", "dimension": 12},
    "optimizer": {"lr": 0.02},
    "algorithm": {"kind": "choco", "compressor": {"kind": "top-k", "k": 3}},
    "slow": dict.fromkeys(range(4), 10),
}
DIVERGING = {"agents": 4, "rounds": 5000, "task": {"kind": "quadratic"}, "optimizer": {"kind": "sgd", "lr": 50}}
# Odd sizes, batch statistics, augmentation, skew, momentum and random compression: all that could depend on placement.
SENSITIVE = digits(
    {
        "model": {"kind": "mlp", "widths": [515, 67], "batch_norm": True},
        "partition": {"kind": "dirichlet", "alpha": 0.5},
        "augment": True,
    },
    optimizer={"kind": "sgd", "lr": 0.05, "momentum": 0.9, "nesterov": True, "weight_decay": 1e-3},
    topology={"kind": "random", "p": 0.4},
    algorithm={"kind": "choco", "compressor": {"kind": "qsgd", "bits": 6}},
)


def attacked(attack, aggregator="mean", corrupt=None, **changes):
    """Seven agents on a quadratic, and by default one added attacker."""
    adversary = (corrupt or {"added": 1}) | {"attack": attack}
    return quadratic(**{"algorithm": {"kind": "dpsgd"}, "adversary": adversary, "aggregator": aggregator} | changes)
