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


def edges_in(spec, round):
    topology = spec["topology"]
    for amendment in spec.get("amendments", ()):
        topology = amendment["topology"] if amendment["round"] <= round else topology
    if topology["kind"] == "sequence":
        topology = topology["graphs"][(round - 1) // topology.get("every", 1) % len(topology["graphs"])]
    return topology["edges"]


def train(spec):
    """The agents' final values for a spec from `tests.specs.quadratic`."""
    a, v, x = (np.array(spec["task"][key]) for key in ("a", "v", "x0"))
    eta, algorithm, public = spec["optimizer"]["lr"], spec["algorithm"], np.zeros_like(x)
    y, momentum, mass = 2 * a * (a * x - v), np.zeros_like(x), np.ones((len(x), 1))
    if algorithm["kind"] == "allreduce":
        x = np.tile(x.mean(0), (len(x), 1))
    for round in range(1, spec["rounds"] + 1):
        edges = edges_in(spec, round)
        w = mixing_matrix(spec["agents"], edges, spec.get("weights"))
        for _ in range(spec.get("local_steps", 1) - 1):
            x = x - eta * 2 * a * (a * x - v)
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
            case "gradient-tracking":
                x = w @ (x - eta * y)
                y = w @ y + 2 * a * (a * x - v) - g
            case "quasi-global":
                before, x = x, w @ (x - eta * (algorithm["beta"] * momentum + g))
                momentum = algorithm["beta"] * momentum + (1 - algorithm["beta"]) * (before - x) / eta
            case "push-sum":
                pushes = np.eye(len(x))
                for sender, receiver in edges:
                    pushes[receiver, sender] = 1
                pushes = pushes if spec["topology"].get("directed") else np.maximum(pushes, pushes.T)
                pushes /= pushes.sum(0)
                numerator, mass = pushes @ (x * mass - eta * g), pushes @ mass
                x = numerator / mass
    return x


ALGORITHMS = [
    {"kind": "dpsgd"},
    {"kind": "choco", "compressor": {"kind": "top-k", "fraction": 0.3}, "gamma": 0.2},
    {"kind": "choco", "compressor": {"kind": "sign"}, "gamma": 0.3},
    {"kind": "choco", "compressor": {"kind": "none"}, "gamma": 1.0},
    {"kind": "gossip", "gamma": 0.1},
    {"kind": "gradient-tracking"},
    {"kind": "quasi-global", "beta": 0.8},
    {"kind": "push-sum"},
    {"kind": "allreduce"},
    {"kind": "local"},
]


def aggregate(rule, own, heard, weights):
    """One agent's F(x_i, {x_j}), from its neighbours' vectors and their weights."""
    trim, weights = rule.get("trim", 1), list(weights)
    values = np.sort([own, *heard], axis=0)
    match rule["kind"]:
        case "mean":
            return (1 - sum(weights)) * own + sum(w * x for w, x in zip(weights, heard, strict=True))
        case "median":
            return np.median(values, axis=0)
        case "trimmed-mean":
            return values[trim:-trim].mean(0) if len(values) > 2 * trim else own
        case "bridge":
            return np.mean([own, *np.sort(heard, axis=0)[trim:-trim]], axis=0)
        case "clipped":
            clipped = [(x - own) * min(1, rule["radius"] / np.linalg.norm(x - own)) for x in heard]
            return own + sum(w * step for w, step in zip(weights, clipped, strict=True))
        case "nearest":
            kept = np.argsort([-np.linalg.norm(x - own) for x in heard], kind="stable")[trim:]
            return own + sum(weights[j] * (heard[j] - own) for j in kept)
        case "ios":
            points, weights = [own, *heard], [1 - sum(weights), *weights]
            for _ in range(min(trim, len(heard))):
                center = np.average(points, axis=0, weights=weights)
                farthest = 1 + np.argmax([np.linalg.norm(x - center) for x in points[1:]])
                del points[farthest], weights[farthest]
            return np.average(points, axis=0, weights=weights)


def lie(attack, receiver):
    return attack["value"] * (-1 if attack["kind"] == "equivocate" and receiver % 2 else 1)


def train_under_attack(spec):
    """The honest agents' final values under `constant` or `equivocate`, by agent."""
    a, v, x = (np.array(spec["task"][key]) for key in ("a", "v", "x0"))
    n, edges, adversary, algorithm = spec["agents"], spec["topology"]["edges"], spec["adversary"], spec["algorithm"]
    added = list(range(n, n + adversary.get("added", 0)))
    peaceful = mixing_matrix(n, edges, spec.get("weights"))
    attacked = mixing_matrix(n + len(added), edges + [[i, j] for i in added for j in range(n)], spec.get("weights"))
    eta, public, liars = spec["optimizer"]["lr"], np.zeros_like(x), adversary.get("agents", added)

    def mixed(vectors, round):
        w, corrupt = (attacked, liars) if round >= adversary.get("from_round", 1) else (peaceful, [])
        for i in range(n):
            senders = [j for j in np.flatnonzero(w[i]) if j != i]
            heard = [np.full(x.shape[1], lie(adversary["attack"], i)) if j in corrupt else vectors[j] for j in senders]
            yield vectors[i] if i in corrupt else aggregate(spec["aggregator"], vectors[i], heard, w[i, senders])

    for round in range(1, spec["rounds"] + 1):
        g = 2 * a * (a * x - v)
        if algorithm["kind"] == "dpsgd":
            x = np.array(list(mixed(x, round))) - eta * g
        else:
            x = x - eta * g
            public = public + np.array([compress(delta, algorithm["compressor"]) for delta in x - public])
            x = x + algorithm["gamma"] * (np.array(list(mixed(public, round))) - public)
    return {agent: x[agent] for agent in range(n) if agent not in liars}
