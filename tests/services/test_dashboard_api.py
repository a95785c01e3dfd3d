"""What the page needs from the server: each agent's numbers, thinned metrics, graphs, presets and checks."""

import json
import subprocess
import sys

import numpy as np
import pytest
from safetensors.torch import load_file
from scipy.spatial.distance import pdist

from peermix.documents import decode
from peermix.engine.engine import Engine
from peermix.findings import describe
from peermix.forecast import forecast
from peermix.results.agent_log import MOST_SPANS
from peermix.results.agent_rows import MOST_AGENTS_RECORDED
from peermix.results.folder import AGENT_METRICS, METRICS, ResultFolder
from peermix.results.recorder import Recorder
from peermix.results.thinning import thinned
from peermix.schedule import check_schedule, stage_of
from peermix.simulation import Simulation
from peermix.spec import Spec, parse
from peermix_dashboard.network import MOST_EDGES_SENT, network_in
from tests import specs

SCALAR = {"agents": 6, "rounds": 20, "task": "quadratic"}
TURNING = SCALAR | {
    "topology": "complete",
    "amendments": [
        {"round": 5, "adversary": {"agents": [1, 4], "attack": "sign-flip"}},
        {"round": 10, "adversary": {"added": 2, "attack": "silent", "from_round": 12}, "topology": "matchings"},
        {"round": 15, "adversary": {"agents": [3], "attack": "silent"}},
    ],
}
STUCK = """
import time
from peermix.algorithms.gossip import Gossip

class Stuck(Gossip):
    kind: str = "stuck"

    def step(self, agents, exchange, memory):
        time.sleep(1000)
"""
CHECK_STUCK = """
import json, peermix
from peermix_dashboard.checker import Checker

peermix.load_plugin("stuck.py")
print(json.dumps(Checker(seconds=3).check(peermix.Spec(rounds=5, task="quadratic", algorithm="stuck"))))
"""


def simulate(document, path):
    spec, folder = parse(Spec, document), ResultFolder(path)
    Simulation(spec, Recorder.queued(spec, folder)).run()
    return folder


def untimed(rows):
    return [row | {"seconds": None} for row in rows]


def test_agents_numbers_average_to_the_metrics(tmp_path):
    folder = simulate(specs.digits(), tmp_path)
    pairs = list(zip(folder.rows(METRICS), folder.rows(AGENT_METRICS), strict=True))
    assert [own["round"] for _, own in pairs if "accuracy" in own["values"]] == [0, 6, 12]
    for row, own in pairs:
        assert {key: np.mean(each) for key, each in own["values"].items()} == pytest.approx(
            {key: row[key] for key in ("loss", "consensus", "accuracy", "balanced_accuracy", "auc") if key in row},
            rel=1e-5,
        )


def test_agents_keep_their_numbers_as_others_turn_corrupt_on_any_placement(service, tmp_path):
    id = service.finish(TURNING)["id"]
    rows, states = service.get(f"runs/{id}/agents"), service.tensors(id)
    assert [rows[round]["agents"] for round in (4, 5, 10, 15)] == [
        [0, 1, 2, 3, 4, 5],
        [0, 2, 3, 5],
        [0, 1, 2, 3, 4, 5],
        [0, 1, 2, 4, 5],
    ]
    x = np.array([states[f"{agent}/x"].item() for agent in rows[-1]["agents"]])
    assert rows[-1]["values"]["position"] == pytest.approx(x, rel=1e-6)
    assert rows[-1]["values"]["consensus"] == pytest.approx((x / x.mean() - 1) ** 2, rel=1e-5)
    assert untimed(rows) == untimed(simulate(TURNING, tmp_path).rows(AGENT_METRICS))


def test_a_position_between_evaluations_is_the_agents_own(tmp_path):
    between = simulate(SCALAR | {"evaluate_every": 20}, tmp_path / "long").rows(AGENT_METRICS)[7]
    states = load_file(simulate(SCALAR | {"rounds": 7}, tmp_path / "short").path / "agents.safetensors")
    assert between["values"]["position"] == pytest.approx([states[f"{agent}/x"].item() for agent in range(6)], rel=1e-6)


def test_the_file_stays_bounded_and_even_and_goes_back_on_resuming(tmp_path):
    spec, folder = (
        parse(Spec, SCALAR | {"rounds": 2501, "sample_every": 1, "evaluate_every": 77}),
        ResultFolder(tmp_path),
    )
    engine = Engine.alone(spec)
    Simulation(spec, recorder := Recorder.queued(spec, folder)).run()
    rounds = [row["round"] for row in folder.rows(AGENT_METRICS)]
    assert rounds == sorted({*range(0, 2501, 8), *range(0, 2501, 77), 2501})
    assert len(rounds) < MOST_SPANS

    recorder = Recorder(folder, recorder.summary)
    recorder.take_over(engine.spec, before=1000)
    recorder.let_go()
    assert [row["round"] for row in folder.rows(AGENT_METRICS)] == [round for round in rounds if round < 1000]


def test_of_very_many_agents_an_even_sample_is_recorded_and_drawn(tmp_path):
    document = SCALAR | {"agents": 2 * MOST_AGENTS_RECORDED + 1, "rounds": 1}
    row, network = simulate(document, tmp_path).rows(AGENT_METRICS)[-1], network_in(parse(Spec, document), 1)
    assert row["agents"] == network["agents"] == list(range(0, document["agents"], 3))
    assert len(row["values"]["loss"]) == len(network["places"]) == len(row["agents"])
    assert network["omitted"] == "one agent in 3 is shown, without links"


@pytest.mark.parametrize(("points", "first", "last"), [(8, 0, 10**6), (400, 0, 10**6), (50, 31_000, 40_000)])
def test_thinning_keeps_the_ends_and_evaluations_and_never_half_a_line(tmp_path, points, first, last):
    rounds = sorted({*range(0, 100_000, 7), *range(0, 100_000, 9973)})
    lines = {round: f'{{"round": {round}, "loss": {1 / (round + 1)}}}\n'.encode() for round in rounds}
    (path := tmp_path / METRICS).write_bytes(b"".join(lines.values()) + b'{"round": 1000')
    wanted = [round for round in rounds if first <= round <= last]
    kept = thinned(path, points, lambda: 9973, first, last)
    chosen = [json.loads(line)["round"] for line in kept]
    assert kept == [lines[round] for round in sorted(set(chosen))]
    assert (chosen[0], chosen[-1]) == (wanted[0], wanted[-1])
    assert points / 2 <= len(chosen) <= points
    assert max(np.diff(chosen)) < 2 * (wanted[-1] - wanted[0]) / points
    assert points == 8 or {round for round in wanted if round % 9973 == 0} <= set(chosen)
    assert thinned(path, len(wanted), lambda: 9973, first, last) == [lines[round] for round in wanted]


def test_the_routes_thin_on_request(service):
    id = service.finish(SCALAR | {"rounds": 200})["id"]
    rows, few = service.get(f"runs/{id}/metrics"), service.get(f"runs/{id}/metrics?points=24")
    assert len(few) <= 24
    assert [row for row in few if "sd" in row] == [row for row in rows if "sd" in row]
    assert service.get(f"runs/{id}/metrics?first=5&last=7") == rows[5:8]
    frames = service.http.get(f"/api/runs/{id}/stream?points=24&agents=true").text.split("\n\n")

    def sent(name):
        return [json.loads(each.partition("data:")[2]) for each in frames if each.startswith(f"event: {name}\n")]

    assert (sent("metrics"), sent("agents")) == (few, service.get(f"runs/{id}/agents"))


@pytest.mark.parametrize("path", ["metrics?points=1", "metrics?first=x", "stream?points=-3", f"graph?round={10**30}"])
def test_a_bad_parameter_is_named(service, path):
    answer = service.http.get(f"/api/runs/any/{path}")
    assert (answer.status_code, answer.json()["detail"].partition(":")[0]) == (422, path.split("?")[1].split("=")[0])


def test_a_rounds_graph_is_the_one_that_the_agents_used(service):
    id, eras = service.finish(TURNING)["id"], parse(Spec, TURNING).eras()
    for round, era, corrupt in [(4, 0, []), (5, 1, [1, 4]), (11, 2, []), (12, 2, [6, 7]), (20, 3, [3])]:
        drawn, (graph,) = service.get(f"runs/{id}/graph?round={round}"), stage_of(eras[era], (0,), round).graphs
        links = [[a, b] for a, b in zip(graph.senders.tolist(), graph.receivers.tolist(), strict=True) if a < b < 6]
        assert (drawn["edges"], drawn["corrupt"], len(drawn["places"])) == (links, corrupt, graph.agents)
    assert service.get(f"runs/{id}/graph") == drawn
    assert [each["round"] for each in service.get(f"runs/{id}/spec")["amendments"]] == [5, 10, 15]


@pytest.mark.parametrize("agents", [1, 2, 12, 100, 1000])
@pytest.mark.parametrize("topology", ["ring", "star", "complete", "torus", "regular", "lossy"])
def test_no_layout_puts_agents_on_top_of_each_other(topology, agents):
    given = {"regular": {"kind": "regular", "degree": 3}, "lossy": {"kind": "lossy", "graph": "star", "drop": 0.5}}
    topology = given.get(topology, topology) if agents > 2 else "complete"
    adversary = {"added": 3, "attack": "silent"}
    network = network_in(parse(Spec, SCALAR | {"agents": agents, "topology": topology, "adversary": adversary}), 2)
    assert len(network["places"]) == agents + 3
    assert pdist(network["places"]).min() > 0.1 / np.sqrt(agents + 3)
    assert len(network["edges"]) == min(network["edge_count"], MOST_EDGES_SENT)


def test_every_preset_is_valid_and_each_kind_lists_its_keys(service):
    presets = service.get("presets")
    assert {"quickstart", "Attack playground"} <= {preset["name"] for preset in presets}
    for preset in presets:
        check_schedule(spec := parse(Spec, decode(preset["spec"].encode(), "preset", is_json=False)))
        assert spec.name == preset["name"]
    trimmed_mean = service.get("kinds")["aggregator"]["trimmed-mean"]
    assert trimmed_mean["keys"] == [{"key": "trim", "required": False, "default": 1}]


def test_a_check_says_what_the_command_says(service):
    answer = service.http.post("/api/check", json=TURNING).json()
    said = sorted((each["name"], each["text"]) for each in answer["findings"])
    assert (said, answer["omitted"]) == (sorted(describe(forecast(parse(Spec, TURNING)))), None)


@pytest.mark.parametrize(
    ("changes", "named"),
    [({"round": 3}, "did you mean `rounds`"), ({"topology": {"kind": "edges", "edges": [[0, 1]]}}, "not connected")],
)
def test_a_check_names_what_is_wrong(service, changes, named):
    answer = service.http.post("/api/check", json=SCALAR | changes)
    assert answer.status_code == 422
    assert named in answer.json()["detail"]


def test_a_check_reads_no_file(service, tmp_path):
    """Either file would be refused, if it were read."""
    (path := tmp_path / "nonsense").write_text("nonsense")
    with_data = specs.digits({"test_data": {"kind": "mnist", "path": str(path)}}, rounds=None, epochs=2)
    with_graph = SCALAR | {"topology": {"kind": "file", "path": str(path)}}
    for spec, has_gap in ((with_data, True), (with_graph, False)):
        answer = service.http.post("/api/check", json=spec).raise_for_status().json()
        names = [each["name"] for each in answer["findings"]]
        assert ("leaves an agent" in names, "spectral gap" in names, "memory" in names) == (True, has_gap, False)
        assert "only workers" in answer["omitted"]


def test_a_check_that_needs_too_much_memory_keeps_its_cheap_findings(service):
    huge = specs.digits({"model": {"kind": "mlp", "widths": [30_000, 30_000]}})
    answer = service.http.post("/api/check", json=huge).raise_for_status().json()
    assert "spectral gap" in [each["name"] for each in answer["findings"]]
    assert "GiB" in answer["omitted"]
    assert service.http.post("/api/check", json=SCALAR).json()["omitted"] is None


def test_a_check_knows_the_plugins_and_is_cut_short_if_it_takes_too_long(tmp_path):
    """In a process of its own, which the plugin's kind does not outlive."""
    (tmp_path / "stuck.py").write_text(STUCK)
    done = subprocess.run([sys.executable, "-c", CHECK_STUCK], cwd=tmp_path, capture_output=True, timeout=120)
    answer = json.loads(done.stdout)
    assert answer["findings"][0]["text"].startswith("stuck, 8 agents")
    assert answer["omitted"] == "the rest takes more than 3 s"
