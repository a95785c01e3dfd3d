"""`peermix report` and `peermix tensorboard`, on result folders that are written here number by number."""

import csv
import json
import math
import re
import subprocess
import sys

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from peermix.comparison.boards import export
from peermix.comparison.comparison import Comparison
from peermix.comparison.figures import overview, table_page
from peermix.comparison.reports import write_report
from peermix.comparison.tables import readable_tables
from peermix.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

HOSTILE = r"=SUM(A1) <script>x</script> $\frac$ 50% a_b & {c} [d]"
LOST = {"round": 10, "kind": "worker-lost", "worker": "w1", "agents": [0]}


def folder(path, losses=(4.0, 2.0, 1.0), status="finished", faults=(), size=100, **spec):
    """The algorithm is no registered kind, as after a run with a plug-in."""
    path.mkdir(parents=True)
    spec = {"name": "run", "seed": 0, "algorithm": {"kind": "mine"}, "optimizer": {"kind": "sgd", "lr": 0.1}} | spec
    rows = [
        {"round": 10 * n, "seconds": n / 2, "bytes_sent": size * n, "consensus": None, "loss": loss}
        for n, loss in enumerate(losses)
    ]
    summary = {"format": 1, "status": status, "faults": faults, "created": "2025-01-01T00:00:00+00:00"}
    (path / "spec.yaml").write_text(json.dumps(spec))
    (path / "summary.json").write_text(json.dumps(summary | {"error": "why" if status == "failed" else None}))
    (path / "metrics.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    (path / "events.jsonl").write_text("".join(json.dumps(fault) + "\n" for fault in faults))
    return path


def table(out, *folders, **options):
    write_report(folders, out / "table.csv", **options)
    with (out / "table.csv").open(newline="") as file:
        return {row["run"]: row for row in csv.DictReader(file)}


def drawn(folders, against="rounds"):
    canvas = overview(Comparison.of(folders, against, [], []), ["loss"])
    return canvas.axes[0], [text.get_text() for text in canvas.legends[0].texts]


@pytest.fixture
def seeds(tmp_path):
    """Three seeds that finished, and one that blew up."""
    sound = [folder(tmp_path / f"runs/{seed}", (4.0, 2.0, end), seed=seed) for seed, end in enumerate((1.0, 2.0, 6.0))]
    return [*sound, folder(tmp_path / "runs/3", (4.0, 1e300, None), "diverged", seed=3)]


@pytest.fixture
def sweep(tmp_path):
    path = tmp_path / "sweep"
    path.mkdir()
    for name in ("study.yaml", "error.png", "error.pdf"):
        (path / name).touch()
    lines = ["optimizer.lr,seed,status,round,loss,error", "0.1,0,finished,9,1,", "0.1,1,finished,9,3,"]
    (path / "results.csv").write_text("\n".join([*lines, "5,0,diverged,4,,no longer finite", "5,1,finished,9,7,"]))
    return path


def test_seeds_are_averaged_without_those_that_did_not_finish(tmp_path, seeds):
    other = folder(tmp_path / "runs/other", algorithm={"kind": "dpsgd"})
    rows = table(tmp_path, tmp_path / "runs", other)  # a folder that is given twice counts once
    assert list(rows) == ["mine", "dpsgd"]
    mine = rows["mine"]
    assert (mine["status"], mine["seeds"], mine["finished"], mine["algorithm"]) == ("1 of 4 diverged", "4", "3", "mine")
    assert float(mine["loss"]) == pytest.approx(3)
    assert float(mine["loss_se"]) == pytest.approx(np.std([1, 2, 6], ddof=1) / math.sqrt(3))
    assert (rows["dpsgd"]["loss"], rows["dpsgd"]["loss_se"]) == ("1.0", "")
    assert not {"consensus", "optimizer.lr"} & set(mine)
    write_report(seeds, tmp_path / "table.tex")
    assert r"run & 1 of 4 diverged & 4 & 3.0 $\pm$ 1.5 & 20 & 200 B & 1 s \\" in (tmp_path / "table.tex").read_text()


def test_a_curve_is_the_mean_in_a_band_and_a_blown_up_run_does_not_flatten_it(seeds):
    axes, legend = drawn(seeds, "seconds")
    mean, _, cross = axes.lines
    assert mean.get_xydata() == pytest.approx(np.array([[0, 4], [0.5, 2], [1, 3]]))
    assert axes.collections[0].get_paths()[0].vertices[:, 1].max() == pytest.approx(3 + math.sqrt(7 / 3))
    assert (cross.get_marker(), *cross.get_xydata()[0]) == ("x", 0.5, axes.get_ylim()[1])
    assert axes.get_ylim()[1] < 5
    assert legend == ["run (1 of 4 diverged)"]


def test_bytes_that_lie_decades_apart_get_a_logarithm_and_none_a_level(tmp_path):
    folders = [folder(tmp_path / str(size), size=size, name=str(size)) for size in (10**6, 10, 0)]
    axes, _ = drawn(folders, "bytes")
    assert axes.get_xscale() == "log"
    assert list(axes.lines[1].get_xdata()) == [10, 20]
    assert list(axes.lines[2].get_ydata()) == [1, 1]


def test_lines_are_named_by_what_tells_them_apart(tmp_path):
    folders = [
        folder(tmp_path / "a", name="ring-1", seed=1, rounds=5),
        folder(tmp_path / "b", name="ring-2", seed=2, rounds=5),
        folder(tmp_path / "c", algorithm={"kind": "choco", "gamma": 0.1}),
        folder(tmp_path / "d", algorithm={"kind": "choco", "gamma": 0.5}),
        folder(tmp_path / "e"),
        folder(tmp_path / "again"),  # the same seed, so no second sample
    ]
    names = ["ring", "run: choco, gamma = 0.1", "run: choco, gamma = 0.5", "run: mine in e", "run: mine in again"]
    assert list(table(tmp_path, *folders)) == names
    assert list(table(tmp_path, *folders[2:4], labels=["slow", "fast"])) == ["slow", "fast"]


@pytest.mark.parametrize("suffix", [".html", ".csv", ".tex"])
def test_bad_endings_show(tmp_path, suffix):
    for rounds, status in enumerate(("stopped", "failed", "diverged")):
        folder(tmp_path / "runs" / str(rounds), (4.0,) * rounds, status, rounds=rounds)
    folder(tmp_path / "runs/3", faults=[LOST])
    write_report([tmp_path / "runs"], out := tmp_path / f"out{suffix}")
    text = out.read_text().rpartition("<main>")[2]  # past the style sheet, which has these words too
    assert all(word in text for word in ("stopped", "failed", "diverged", "degraded"))
    assert ("round 10: worker w1 (agent 0) was lost" in text) == (suffix == ".html")


def test_a_name_stays_text_in_every_format(tmp_path):
    folders = [folder(tmp_path / "a", name=HOSTILE, note=HOSTILE), folder(tmp_path / "b")]
    for suffix in ("html", "tex", "pdf", "png"):
        write_report(folders, tmp_path / f"out.{suffix}")
    page = (tmp_path / "out.html").read_text()
    assert r"=SUM(A1) &lt;script&gt;x&lt;/script&gt; $\frac$ 50% a_b &amp; {c} [d]" in page
    assert not re.search(r'<script|://|src=|href="[^#]', page)
    escaped = r"\textless{}/script\textgreater{} \$\textbackslash{}frac\$ 50\% a\_b \& \{c\} {[}d{]} & finished"
    assert escaped in (tmp_path / "out.tex").read_text()
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")
    assert b"/Count 3" in (tmp_path / "out.pdf").read_bytes()  # the figure and two tables
    assert table(tmp_path, *folders)[f"'{HOSTILE}"]["note"] == f"'{HOSTILE}"
    page = table_page(readable_tables(Comparison.of(folders, "rounds", [], []), [])[0])
    assert r"\$\frac\$" in page.axes[0].tables[0][1, 0].get_text().get_text()


def test_a_sweep_gets_its_final_values(tmp_path, sweep):
    rows = table(tmp_path, sweep)
    assert [(row["status"], row["loss"]) for row in rows.values()] == [("finished", "2.0"), ("1 of 2 diverged", "7.0")]
    (axes,) = overview(Comparison.of([sweep], "rounds", [], []), ["loss"]).axes
    assert [text.get_text() for text in axes.get_yticklabels()] == ["lr = 0.1", "lr = 5 (1 of 2 diverged)"]
    assert list(axes.lines[0].get_xdata()) == [2, 7]
    write_report([sweep], tmp_path / "out.html")
    assert "no longer finite" in (tmp_path / "out.html").read_text()


def test_no_input_is_overwritten(tmp_path, sweep):
    data = tmp_path / "data.csv"
    run = folder(tmp_path / "run", task={"data": {"path": str(data)}})
    (tmp_path / "link").symlink_to(run)
    for out in (tmp_path / "link/report.html", sweep / "results.csv", sweep / "error.pdf", data):
        out.write_text("kept")
        with pytest.raises(InputError, match="choose another name"):
            write_report([run], out)
        assert out.read_text() == "kept"


def test_bad_input_is_named(tmp_path, sweep):
    run, torn, newer = (folder(tmp_path / "runs" / name) for name in ("run", "torn", "newer"))
    (torn / "metrics.jsonl").write_text('{"round": 0}\n{"rou\n')
    (newer / "summary.json").write_text('{"format": 2}')
    (tmp_path / "empty").mkdir()
    crowd = [folder(tmp_path / f"crowd/{rounds}", rounds=rounds) for rounds in range(29)]
    cases = {
        "end it in .html": ([run], "out.docx", {}),
        "no folder": ([tmp_path / "missing"], "out.csv", {}),
        "holds no results": ([tmp_path / "empty"], "out.csv", {}),
        "metrics.jsonl, line 2": ([torn], "out.csv", {}),
        "has format 2": ([newer], "out.csv", {}),
        "reported alone": ([run, sweep], "out.csv", {}),
        "did you mean `loss`": ([run], "out.csv", {"metrics": ["los"]}),
        "did you mean `bytes`": ([run], "out.csv", {"against": "byte"}),
        "each of the 1 lines": ([run], "out.csv", {"labels": ["a", "b"]}),
        "29 lines are more": (crowd, "out.png", {}),
        "cannot write": ([run], "runs/run/spec.yaml/out.csv", {}),
    }
    for message, (folders, name, options) in cases.items():
        with pytest.raises(InputError, match=message):
            write_report(folders, tmp_path / name, **options)
        assert not (tmp_path / name).exists()


def test_the_commands_need_no_torch(tmp_path, seeds):
    for command, out in (("report", "out.html"), ("tensorboard", "logs")):
        arguments = [sys.executable, "-X", "importtime", "-m", "peermix_cli", command, *seeds, "--out", tmp_path / out]
        done = subprocess.run(arguments, capture_output=True, text=True, check=True)
        assert (tmp_path / out).exists()
        assert not re.search(r"\| +torch$", done.stderr, re.MULTILINE)


def test_tensorboard_reads_the_export(tmp_path, sweep):
    runs = [folder(tmp_path / "a/run", faults=[LOST]), folder(tmp_path / "b/run", (4.0, None), "diverged")]
    export(runs, tmp_path / "logs")
    first, second = (EventAccumulator(str(tmp_path / "logs" / name)).Reload() for name in ("a/run", "b/run"))
    assert first.Tags()["scalars"] == ["loss", "bytes_sent", "seconds"]
    points = [(each.step, each.value, each.wall_time - 1735689600) for each in first.Scalars("loss")]
    assert points == [(0, 4, 0), (10, 2, 0.5), (20, 1, 1)]
    assert math.isnan(second.Scalars("loss")[-1].value)
    (event,) = first.Tensors("events")
    assert (event.step, json.loads(event.tensor_proto.string_val[0])) == (10, LOST)
    assert second.Tensors("status")[0].tensor_proto.string_val == [b"    diverged"]
    with pytest.raises(InputError, match="already holds an export"):
        export(runs, tmp_path / "logs")
    with pytest.raises(InputError, match="is a sweep"):
        export([sweep], tmp_path / "other")
