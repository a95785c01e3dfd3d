import re
import subprocess
import sys

import pytest

from peermix.results.formats import format_bytes, format_duration, format_number
from peermix.results.report import render_report
from peermix_cli.progress import figures

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

SUMMARY = {"name": "ring of 8", "status": "finished", "algorithm": "choco", "agents": 8, "rounds": 20}
ROWS = [
    {"round": 0, "seconds": 0.0, "loss": 2.3, "consensus": 0.0, "bytes_sent": 0, "accuracy": 0.1},
    {"round": 10, "seconds": 1.0, "loss": 0.9, "consensus": 1e-3, "bytes_sent": 1_250_000},
    {"round": 20, "seconds": 2.0, "loss": 0.4321, "consensus": 1e-5, "bytes_sent": 2_500_000, "accuracy": 0.875},
]


def figure_notes(page):
    return dict(re.findall(r"<figcaption>(.*?) <small>(.*?)</small>", page))


def test_a_report_holds_headlines_figures_and_the_spec():
    page = render_report(SUMMARY, ROWS, "agents: 8\n")
    for text in ("ring of 8", ">finished<", "round 20 of 20", "0.4321", "87.5%", "2.5 MB", "agents: 8"):
        assert text in page
    assert list(figure_notes(page)) == ["Loss", "Accuracy", "Consensus distance", "Bytes sent", "Loss against bytes"]
    assert figure_notes(page)["Consensus distance"] == "log scale"
    assert page.count("<svg") == 5


def test_a_report_refers_only_to_itself():
    page = render_report(SUMMARY, ROWS, "")
    assert not re.search(r'<script|://|src=|href="[^#]', page)
    ids = re.findall(r' id="([^"]+)"', page)
    assert len(ids) == len(set(ids))
    assert set(re.findall(r'(?:href="|url\()#([^")]+)', page)) <= set(ids)


def test_the_users_text_stays_text():
    text = r"<script>alert(1)</script> $\frac$ {{ 7 * 7 }}"
    page = render_report({"name": text, "status": "failed", "error": text}, ROWS[:1], text)
    assert "<script" not in page
    assert page.count(r"&lt;script&gt;alert(1)&lt;/script&gt; $\frac$ {{ 7 * 7 }}") == 4


def test_a_diverged_run_draws_and_dates_its_last_finite_values():
    rows = [
        {"round": 0, "loss": 1.0, "consensus": 5e-324, "bytes_sent": 0, "sd": 0.0, "od": None},
        {"round": 1, "loss": 1.7e308, "consensus": 1.7e308, "sd": -1.7e308, "od": 1.7e308, "bytes_sent": 1.7e308},
        {"round": 2, "loss": None, "consensus": float("nan"), "sd": float("inf")},
    ]
    page = render_report({"status": "diverged"}, rows, "")
    assert figure_notes(page) == {
        "Loss": "log scale",
        "Consensus distance": "log scale",
        "Distance from the optimum": "signed log scale",
        "Bytes sent": "signed log scale",
        "Loss against bytes": "log scale",
    }
    assert "1.7e308<small>at round 1</small>" in page


@pytest.mark.parametrize(("value", "note"), [(0.0, ""), (1.0, "log scale"), (1e308, "log scale")])
def test_a_single_row_draws(value, note):
    page = render_report({}, [{"round": 0, "consensus": value}], "")
    assert figure_notes(page) == {"Consensus distance": note}


def test_a_run_without_rows_shows_its_error():
    page = render_report({"status": "failed", "error": "no such file: train.csv", "rounds": None}, [], "")
    assert "no such file: train.csv" in page
    assert "recorded no metrics" in page


def test_any_metric_is_shown_and_variants_share_their_scores_figure():
    rows = [{"round": 0, "auc": 0.5, "ensemble_auc": 0.625, "my_<own>": 7.25, "consensus": None, "note": "text"}]
    page = render_report({}, rows, "")
    assert list(figure_notes(page)) == ["AUC", "My &lt;own&gt;"]
    assert re.findall(r"<dt>(.*)</dt>\s*<dd>(.*)</dd>", page) == [
        ("AUC", "0.5"),
        ("AUC, ensemble", "0.625"),
        ("My &lt;own&gt;", "7.25"),
    ]


def test_a_degraded_run_says_where():
    faults = [
        {"round": 12, "kind": "worker-lost", "worker": "<w>", "agents": [2, 3]},
        {"round": 15, "kind": "straggler", "agent": 5},
    ]
    page = render_report(SUMMARY | {"degraded": True, "faults": faults}, ROWS, "")
    assert ">degraded<" in page
    assert "round 12: worker &lt;w&gt; (agents 2, 3) was lost" in page
    assert "round 15: agent 5 missed a deadline" in page
    assert ">degraded<" not in render_report(SUMMARY, ROWS, "")


def test_the_progress_line_shows_what_a_run_has_and_fits_its_room():
    row = {"loss": 0.5, "rmse": 54.321, "worst_rmse": 60, "mine": 3}
    summary = {"measured": list(row), "agents": 8, "bytes_sent": 2000} | row
    assert figures(summary) == "loss 0.5  rmse 54.32  mine 3  sent 2 kB"
    assert figures(summary, room=32) == "loss 0.5  rmse 54.32  sent 2 kB"


def test_matplotlib_is_imported_only_to_draw():
    check = "import sys, peermix.results.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0


def test_values_are_written_in_handy_units():
    assert [format_bytes(count) for count in (0, 999, 999_999, 1e308)] == ["0 B", "999 B", "1 MB", "1e308 B"]
    assert [format_duration(seconds) for seconds in (1.234, 119.7, 3720)] == ["1.23 s", "2 min 0 s", "1 h 2 min"]
    assert format_number(1.5e-7) == "1.5e-7"
