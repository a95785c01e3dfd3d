"""Reading a study, running its trials, and what is written of them."""

import csv
import json
import math
import re
from pathlib import Path

import numpy as np
import pytest

from peermix.documents import BUILT_IN, as_yaml, is_study, load_spec, read_document
from peermix.engine.engine import Engine
from peermix.errors import InputError
from peermix.sweeps import batches
from peermix.sweeps.batches import Batch, make_batches
from peermix.sweeps.cell import Trial
from peermix.sweeps.figures.averages import estimate
from peermix.sweeps.folder import JOURNAL, SweepFolder
from peermix.sweeps.labels import labels_of
from peermix.sweeps.plan import make_plan
from peermix.sweeps.reader import load_study
from peermix.sweeps.sweep import Sweep
from peermix.sweeps.trials import run_batch
from tests import specs
from tests.engines import run, timeless

BASE = {"agents": 6, "rounds": 200, "task": "quadratic", "optimizer": {"kind": "sgd", "lr": 0.01}}
STUDY = {"base": BASE, "cases": {"ring": None, "star": {"topology": "star"}}, "grid": {"optimizer.lr": [0.01, 0.02]}}
STUDIES = [path.stem for path in sorted(BUILT_IN.glob("*.yaml")) if is_study(read_document(str(path))[0])]
SWEEPS_PAGE = Path(__file__).parents[2] / "docs" / "sweeps.md"
SEEDS = {"seed": 0}, {"seed": 1}


@pytest.fixture
def plan(tmp_path):
    def planned(*settings, shortened=False, **study):
        (tmp_path / "mine.json").write_text(json.dumps(study))
        return make_plan(load_study(str(tmp_path / "mine.json"), settings, shortened))

    return planned


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "out").mkdir()
    return SweepFolder(tmp_path / "out")


def finished(plan, folder):
    sweep = Sweep(plan, folder)
    for batch in make_batches(sweep.pending(), jobs=1):
        sweep.add(batch.cell, run_batch(batch))
    sweep.write_table()
    return sweep


def table(folder, name="results.csv"):
    with (folder.path / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def texts(drawing):
    return [each.get_text() for each in drawing.canvas.findobj(lambda artist: hasattr(artist, "get_text"))]


def test_cases_are_crossed_with_the_grid_and_settings_reach_dotted_keys(plan):
    settings = (
        "seeds=3",
        "base.seed=7",
        "grid.optimizer.lr=[0.5, 0.25]",
        "grid.agents=5",
        "cases.star.topology.kind=line",
    )
    cells = plan(*settings, **STUDY).cells
    found = [(cell.spec.topology.kind, cell.spec.optimizer.lr, cell.spec.agents, [*cell.seeds]) for cell in cells]
    assert found == [(kind, lr, 5, [7, 8, 9]) for kind in ("ring", "line") for lr in (0.5, 0.25)]


def test_a_whole_slot_in_the_grid_does_not_undo_a_case(plan):
    cells = plan(base=BASE, cases={"slow": {"optimizer.lr": 1e-5}}, grid={"optimizer": ["sgd", "adam"]}).cells
    assert [(cell.spec.optimizer.kind, cell.spec.optimizer.lr) for cell in cells] == [("sgd", 1e-5), ("adam", 1e-5)]


def test_parts_share_what_they_lack_and_can_run_alone(plan):
    study = {"base": BASE, "seeds": 2, "parts": {"few": {}, "many": {"seeds": 5}}}
    cells = plan("base.rounds=9", "parts.many.base.agents=4", **study).cells
    assert [(each.part, len(each.seeds), each.spec.rounds, each.spec.agents) for each in cells] == [
        ("few", 2, 9, 6),
        ("many", 5, 9, 4),
    ]
    assert plan("only=many", "seeds=3", **study).runs == 3


def test_short_overrides_apply_when_asked_and_before_settings(plan):
    parts = {"a": {}, "b": {"short": {"seeds": 3}}, "c": {}}
    short = {"seeds": 2, "base.rounds": 9, "parts.a.base.agents": 4, "only": ["a", "b"]}
    study = {"base": BASE, "seeds": 5, "parts": parts, "short": short}

    def sizes(*settings, **keys):
        return [
            (len(cell.seeds), cell.spec.rounds, cell.spec.agents) for cell in plan(*settings, **study, **keys).cells
        ]

    assert sizes() == [(5, 200, 6)] * 3
    assert sizes(shortened=True) == [(2, 9, 4), (3, 9, 6)]
    assert sizes("seeds=1", "only=c", shortened=True) == [(1, 9, 6)]


def test_a_missing_or_mistaken_short_setting_is_refused(plan):
    with pytest.raises(InputError, match=r"--short: .*mine\.json has no `short`"):
        plan(shortened=True, **STUDY)
    with pytest.raises(InputError, match=r"short\.rounds: .*did you mean `base\.rounds`"):
        plan(shortened=True, short={"rounds": 5}, **STUDY)


def test_paths_start_beside_the_file_that_names_them_and_survive_saving(plan, tmp_path):
    (tmp_path / "specs").mkdir()
    (tmp_path / "specs" / "base.json").write_text(json.dumps(specs.digits({"data": {"kind": "mnist", "path": "a"}})))
    first = plan(base="specs/base.json", cases={"own": {}, "other": {"task.data.path": "b"}})
    assert [cell.spec.task.data.path for cell in first.cells] == [tmp_path / "specs" / "a", tmp_path / "b"]
    (tmp_path / "specs" / "saved.yaml").write_text(as_yaml(first.study.as_document()))
    second = make_plan(load_study(str(tmp_path / "specs" / "saved.yaml")))
    assert [cell.key for cell in second.cells] == [cell.key for cell in first.cells]
    assert plan("base.rounds=3", base="quickstart").cells[0].spec.algorithm.kind == "choco"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"seed": 3}, "unknown key `seed`; did you mean `seeds`"),
        ({"seeds": None}, "seeds: should be a valid integer"),
        ({"base": "topology"}, "base: topology is a sweep"),
        ({"grid": {"optimizer.lr": [0.1, -1]}}, "case=ring, optimizer.lr=-1: optimizer.lr: should be greater"),
        ({"grid": {"optimizer.rl": [0.1]}}, "unknown key `rl`"),
        ({"grid": {"optimizer.lr": 0.1}}, "grid.optimizer.lr: should be a valid list"),
        ({"grid": {"agents": [4, 4]}}, "grid.agents: lists 4 twice"),
        ({"grid": {"seed": [1, 2]}}, "give their number as `seeds`"),
        ({"grid": {"topology": ["ring"]}}, "cases.star: sets `topology`, which the grid varies"),
        ({"cases": {"apart": {"topology": {"kind": "edges", "edges": [[0, 1]]}}}}, "case=apart.*not connected"),
        ({"grid": {key: list(range(1, 1000)) for key in ("agents", "rounds", "threads")}}, "at most 10,000 specs"),
        ({"seeds": 10**30}, "at most 1,000,000 runs"),
        ({"figures": {"a": {"kind": "lines", "x": "optimiser.lr"}}}, "figures.a: .*did you mean `optimizer.lr`"),
        ({"figures": {"a": {"kind": "lines", "x": "round", "at": [1]}}}, "figures.a: `at` needs an axis"),
        ({"figures": {"a": {"kind": "lines", "x": "case", "at": [50]}}}, "figures.a.at.0: should be less"),
        ({"figures": {"a": {"kind": "lines", "x": "case", "panels": "at"}}}, "`panels: at` needs `at`"),
        ({"figures": {"a": {"kind": "lines", "x": "seconds", "y": "diverged"}}}, "share of whole runs"),
        ({"short": ["seeds"]}, "short: should be a valid dict"),
        ({"parts": {"a": {"short": 3}}}, "parts.a: short: should be a valid dict"),
        ({"figures": {"../a": "trajectories"}}, "should match pattern"),
        ({"parts": {"a": {"seed": 1}}}, "parts.a: unknown key `seed`"),
        ({"parts": {"all": {}}, "only": "al"}, "only: no part `al`; did you mean `all`"),
    ],
)
def test_a_bad_study_is_refused_with_the_place_named(plan, changes, message):
    with pytest.raises(InputError, match=message):
        plan(**STUDY | changes)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("rounds=5", "did you mean `base.rounds`"),
        ("base.optimizer.lr=1", "set `grid.optimizer.lr`"),
        ("cases.stra.agents=3", "did you mean `star`"),
        ("parts.a.seeds=3", "has no parts"),
    ],
)
def test_a_setting_that_would_do_nothing_is_refused(plan, setting, message):
    with pytest.raises(InputError, match=message):
        plan(setting, **STUDY)


def test_runs_and_sweeps_point_to_each_other():
    with pytest.raises(InputError, match="peermix sweep topology"):
        load_spec("topology")
    with pytest.raises(InputError, match="peermix run"):
        load_study("quickstart")


@pytest.mark.parametrize("name", STUDIES)
def test_each_built_in_study_is_valid_in_full_and_in_short_and_is_listed_with_its_runs(name):
    document, _ = read_document(name)
    full = f"{make_plan(load_study(name)).runs:,}"
    short = f"{make_plan(load_study(name, short=True)).runs:,}" if "short" in document else ""
    assert re.search(rf"^\| \[`{name}`\]\S+ \| {full} \| {short} ?\|", SWEEPS_PAGE.read_text(), re.MULTILINE)


def test_labels_say_no_more_than_tells_values_apart():
    assert labels_of(["mean", {"kind": "ios", "trim": 2}, None]) == ["mean", "ios", "none"]
    assert labels_of([{"kind": "ios"}, {"kind": "ios", "trim": 2}]) == ["ios", "ios(trim=2)"]
    assert len(set(labels_of([[*range(50), last] for last in (1, 2)]))) == 2


@pytest.mark.parametrize("base", [BASE | {"topology": {"kind": "random", "p": 0.6}}, specs.digits()])
def test_a_row_is_the_last_of_that_run_alone(plan, folder, base):
    (trials,) = finished(plan(base=base, seeds=4, figures={}), folder).results.values()
    assert [timeless(trial.last) for trial in trials] == [run(base | {"seed": seed}).rows[-1] for seed in range(4)]


def test_audited_trials_run_one_at_a_time(plan):
    (cell,) = plan(base=specs.attacked("equivocate", audit=True, rounds=4), seeds=6).cells
    trials = [trial for batch in make_batches({cell: list(cell.seeds)}, 1) for trial in run_batch(batch)]
    assert [trial.status for trial in trials] == ["finished"] * 6


def test_batched_trials_diverge_separately(plan):
    # A lone agent is stable where lr · a² < 1, and the seed draws a.
    base = BASE | {"agents": 1, "rounds": 4000, "sample_every": 100, "optimizer": {"kind": "sgd", "lr": 4}}
    (cell,) = plan(base=base, figures={}).cells
    together = run_batch(Batch(cell, [*range(6)]))
    assert {trial.status for trial in together} == {"finished", "diverged"}
    for trial in together:
        (alone,) = run_batch(Batch(cell, [trial.seed]))
        assert (trial.status, trial.error, timeless(trial.last)) == (alone.status, alone.error, timeless(alone.last))


def test_batches_fill_the_cores_within_their_memory_and_try_each_task_early(plan, monkeypatch):
    cells = plan(parts={"small": STUDY, "network": {"base": specs.digits()}}).cells
    assert [len(batch.seeds) for batch in make_batches({cells[0]: [*range(80)]}, jobs=4)] == [10] * 8
    monkeypatch.setattr(batches, "MOST_VALUES", 600)
    made = make_batches({cell: [*range(20)] for cell in cells}, jobs=1)
    assert [(batch.cell.part, len(batch.seeds)) for batch in made[:2]] == [("small", 5), ("network", 1)]
    assert len({(batch.cell, seed) for batch in made for seed in batch.seeds}) == sum(len(b.seeds) for b in made) == 100


def test_a_failure_is_a_row_with_its_error_and_is_tried_again(plan, folder, monkeypatch):
    monkeypatch.setattr(Engine, "step", lambda *_: 1 / 0)
    sweep = finished(plan(**STUDY), folder)
    assert {(row["status"], row["error"]) for row in table(folder)} == {
        ("failed", "ZeroDivisionError: division by zero")
    }
    assert sweep.draw() == {"results": None}
    monkeypatch.undo()
    assert finished(plan(**STUDY), folder).counts == {"finished": 4}


def test_formulas_stay_text_and_negative_numbers_stay_numbers(plan, folder):
    finished(plan(base=BASE, cases={"=1+1": {}, "-2": {}, "-a, b\n": {}}, seeds=4), folder)
    assert {row["case"] for row in table(folder)} == {"'=1+1", "-2", "'-a, b\n"}
    assert min(float(row["sd"]) for row in table(folder)) < 0


def test_the_journal_outlives_a_torn_line_but_not_a_changed_spec(plan, folder):
    finished(plan(**STUDY), folder)
    journal = folder.path / JOURNAL
    journal.write_bytes(journal.read_bytes()[:-20])

    def left(*settings):
        return sum(map(len, Sweep(plan(*settings, **STUDY), folder).pending().values()))

    assert left() == 1
    finished(plan(**STUDY), folder)
    assert (left(), left("seeds=3"), left("cases.star.rounds=7")) == (0, 8, 2)


def test_averages_and_their_errors():
    assert estimate([-1, 3], "mean") == pytest.approx((1, 2))
    assert estimate([-1, 3], "absolute") == pytest.approx((2, 1))
    assert estimate([-1e200, 7e200], "rms") == pytest.approx((5e200, 2.4e200))


def test_slopes_are_fitted_from_where_the_figure_says(plan, folder):
    figure = {"kind": "lines", "x": "agents", "y": "rms", "slopes_from": 4}
    sweep = Sweep(plan(base=BASE, grid={"agents": [3, 4, 16, 64]}, figures={"fit": figure}), folder)
    for cell, rms in zip(sweep.plan.cells, (99, 1 / 2, 1 / 4, 1 / 8), strict=True):
        sweep.add(cell, [Trial(0, last={"rms": rms})])
    sweep.draw()
    assert [(row["figure"], row["slope"], row["points"]) for row in table(folder, "slopes.csv")] == [
        ("fit", "-0.5", "3")
    ]


def test_figures_count_diverged_runs_and_take_any_text(plan, folder):
    figures = {
        "lines": {"kind": "lines", "x": "optimizer.lr", "y": "loss"},
        "names": {"kind": "lines", "x": "case", "y": "sd"},
        "curves": {"kind": "lines", "x": "round", "y": "rms", "panels": "case"},
        "tiles": {"kind": "heatmap", "rows": "case", "columns": "optimizer.lr", "metric": "loss"},
        "agents": {"kind": "trajectories", "title": "$_$"},
        "typo": {"kind": "lines", "x": "case", "y": "rsm"},
        "empty": {"kind": "trajectories", "where": {"case": "absent"}},
    }
    study = {"cases": {r"$\oops$": {}, "b": {}}, "grid": {"optimizer.lr": [0.01, 2, 500]}, "figures": figures}
    sweep = finished(plan(base=BASE, seeds=3, **study), folder)
    problems = {name: problem for name, problem in sweep.draw().items() if problem}
    assert problems == {"typo": "no run measured `rsm`; did you mean `rms`?", "empty": "its `where` matches no run"}
    assert len([*folder.path.glob("*.png")]) == len([*folder.path.glob("*.pdf")]) == 5
    for name in ("lines", "names", "curves", "tiles"):
        shown = texts(sweep.plan.study.parts[""].figures[name].draw(sweep.results))
        assert shown.count("×3") == 2
        assert any("Of 18 runs, 6 diverged" in " ".join(text.split()) for text in shown)


def drawn(sweep):
    (figure,) = sweep.plan.study.parts[""].figures.values()
    return figure.draw(sweep.results)


def points(axes):
    return [line.get_xydata().tolist() for line in axes.lines]


def test_curves_against_bytes_average_both_coordinates_and_show_silent_methods(plan, folder):
    base = BASE | {"topology": {"kind": "random", "p": 0.6}, "rounds": 20, "evaluate_every": 10, "sample_every": 10}
    figures = {"cost": {"kind": "lines", "x": "bytes_sent", "y": "rms"}}
    drawing = drawn(finished(plan(base=base, grid={"algorithm": ["dpsgd", "local"]}, seeds=2, figures=figures), folder))
    talking, silent = (
        np.mean([[(row["bytes_sent"], row["rms"]) for row in run(base | keys | seed).rows] for seed in SEEDS], axis=0)
        for keys in ({}, {"algorithm": "local"})
    )
    (axes,) = drawing.canvas.axes
    curve, level = points(axes)
    np.testing.assert_allclose(curve, talking[1:])
    np.testing.assert_allclose(level, [(0, silent[-1, 1]), (1, silent[-1, 1])])
    assert (axes.get_xscale(), axes.xaxis.get_major_formatter()(2e6, 0)) == ("log", "2 MB")
    assert {"dpsgd", "local"} <= set(texts(drawing))


def test_a_level_whose_runs_all_diverged_is_counted(plan, folder):
    base = BASE | {"algorithm": "local", "optimizer": {"kind": "sgd", "lr": 1e9}}
    sweep = finished(
        plan(base=base, seeds=2, figures={"cost": {"kind": "lines", "x": "bytes_sent", "y": "rms"}}), folder
    )
    assert sweep.draw() == {"cost": None}
    assert "×2" in texts(drawn(sweep))


@pytest.mark.parametrize("panels", [None, "at"])
def test_points_of_training_come_from_the_nearest_measured_round(plan, folder, panels):
    base = BASE | {"rounds": 100, "evaluate_every": 20, "sample_every": 20}
    figure = {"kind": "lines", "x": "agents", "y": "consensus", "at": [0.25, 0.55, 1], "panels": panels}
    drawing = drawn(finished(plan(base=base, grid={"agents": [4, 6]}, figures={"when": figure}), folder))
    runs = {n: {row["round"]: row["consensus"] for row in run(base | {"agents": n}).rows} for n in (4, 6)}
    expected = [[(n, runs[n][round]) for n in runs] for round in (20, 60, 100)]
    np.testing.assert_allclose([line for axes in drawing.canvas.axes for line in points(axes)], expected)
    assert len(drawing.canvas.axes) == (3 if panels else 1)
    assert {"round 25", "round 55", "round 100"} <= set(texts(drawing))


def test_the_share_that_diverged_leaves_out_only_failed_runs(plan, folder):
    figures = {"stability": {"kind": "lines", "x": "agents", "y": "diverged"}}
    sweep = Sweep(plan(base=BASE, grid={"agents": [3, 4, 5]}, figures=figures), folder)
    outcomes = ["finished"] * 2, ["finished", "diverged", "failed"], ["diverged"] * 2
    for cell, statuses in zip(sweep.plan.cells, outcomes, strict=True):
        sweep.add(cell, [Trial(seed, status, last={"loss": 1}) for seed, status in enumerate(statuses)])
    drawing = drawn(sweep)
    assert points(drawing.canvas.axes[0]) == [[[3, 0], [4, 0.5], [5, 1]]]
    assert [text for text in texts(drawing) if text.startswith("×")] == ["×1"]


def test_equal_points_at_a_named_value_stand_side_by_side(plan, folder):
    figures = {"loss": {"kind": "lines", "x": "case", "y": "loss"}}
    sweep = Sweep(plan(**STUDY, figures=figures), folder)
    for cell in sweep.plan.cells:
        sweep.add(cell, [Trial(0, last={"loss": 1})])
    left, right = (bars.lines[0].get_xdata() for bars in drawn(sweep).canvas.axes[0].containers)
    assert -0.5 < left[0] < 0 < right[0] < 0.5 < left[1] < 1 < right[1] < 1.5


def test_a_trace_leaves_out_corrupt_agents(plan):
    base = BASE | {"adversary": {"agents": [2], "attack": "silent"}}
    (cell,) = plan(base=base, figures={"agents": "trajectories"}).cells
    (trial,) = run_batch(Batch(cell, [0]))
    assert trial.trace[-1][1] == [state.item() for state in run(base).states.values()]


def test_a_trace_follows_the_first_seed_alone(plan):
    (cell,) = plan(base=specs.quadratic(dimension=1), seeds=2, figures={"agents": "trajectories"}).cells
    second, first = run_batch(Batch(cell, [1, 0]))
    assert (first.trace[-1], second.trace) == ((80, run(specs.quadratic(dimension=1)).x[:, 0].tolist()), [])
    a, v = (getattr(cell.spec.task, key) for key in "av")
    assert math.isclose(first.optimum, sum(x[0] * y[0] for x, y in zip(a, v, strict=True)) / sum(x[0] ** 2 for x in a))


def test_settings_apply_to_the_chosen_parts_alone():
    study = load_study("lottery", ["only=methods", "cases.dpsgd=null"])
    assert list(study.parts) == ["methods"]
    assert "dpsgd" not in study.parts["methods"].cases
