"""The update rules in plain NumPy, an agent at a time, sharing no code with peermix."""

import numpy as np


def mixing_matrix(agents, edges, weighting="metropolis"):
    linked = np.zeros((agents, agents), bool)
    for i, j in edges:
        linked[i, j] = linked[j, i] = True
    degree, w = linked.sum(1), np.zeros((agents, agents))
    for i, j in zip(*linked.nonzero(), strict=True):
        w[i, j] = 1 / (1 + (degree[i] if weighting == "uniform" else max(degree[i], degree[j])))
    return w + np.diag(1 - w.sum(1))


def compress(vector, compressor):
    if compressor["kind"] == "none":
        return vector
    if compressor["kind"] == "sign":
        return np.sign(vector) * np.abs(vector).mean()
    k = compressor.get("k") or max(1, int(compressor["fraction"] * len(vector)))
    kept = np.argsort(-np.abs(vector), kind="stable")[:k]
    return np.where(np.isin(np.arange(len(vector)), kept), vector, 0)


def train(spec):
    """The agents' final values for a spec from `tests.specs.quadratic`."""
    a, v, x = (np.array(spec["task"][key]) for key in ("a", "v", "x0"))
    w = mixing_matrix(spec["agents"], spec["topology"]["edges"], spec.get("weights"))
    eta, algorithm, public = spec["optimizer"]["lr"], spec["algorithm"], np.zeros_like(x)
    if algorithm["kind"] == "allreduce":
        x = np.tile(x.mean(0), (len(x), 1))
    for _ in range(spec["rounds"]):
        g = 2 * a * (a * x - v)
        match algorithm["kind"]:
            case "local":
                x = x - eta * g
            case "allreduce":
                x = x - eta * g.mean(0)
            case "gossip":
                x = x + algorithm["gamma"] * (w @ x - x)
            case "dpsgd":
                x = w @ x - eta * g
            case "choco":
                x = x - eta * g
                public = public + np.array([compress(delta, algorithm["compressor"]) for delta in x - public])
                x = x + algorithm["gamma"] * (w @ public - public)
    return x


ALGORITHMS = [
    {"kind": "dpsgd"},
    {"kind": "choco", "compressor": {"kind": "top-k", "fraction": 0.3}, "gamma": 0.2},
    {"kind": "choco", "compressor": {"kind": "sign"}, "gamma": 0.3},
    {"kind": "choco", "compressor": {"kind": "none"}, "gamma": 1.0},
    {"kind": "gossip", "gamma": 0.1},
    {"kind": "allreduce"},
    {"kind": "local"},
]
