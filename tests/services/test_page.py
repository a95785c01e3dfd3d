"""The web page, in Chromium, against a real coordinator."""

import csv
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cluster import Service, eventually

expect.set_options(timeout=30_000)

SHORT = {"agents": 4, "rounds": 20, "task": {"kind": "quadratic"}}
# It lasts, but mostly sleeps.
ENDLESS = SHORT | {"rounds": 10**9, "sample_every": 10, "checkpoint_every": 50, "slow": dict.fromkeys(range(4), 5)}

# The axes and the grid are grey, so only curves have strongly coloured, solid pixels.
COUNT_CURVE_PIXELS = """canvas => {
    const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext("2d");
    copy.drawImage(canvas, 0, 0);
    const { data } = copy.getImageData(0, 0, canvas.width, canvas.height);
    let count = 0;
    for (let at = 0; at < data.length; at += 4) count += data[at + 3] > 127 && Math.abs(data[at] - data[at + 2]) > 100;
    return count;
}"""


@pytest.fixture(scope="module")
def browser(chromium):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def tolerated():
    """Parts of the console errors that a test causes on purpose."""
    return []


@pytest.fixture
def page(browser, tolerated):
    """A page that fails its test on a script error, a console error, or a request to another origin."""
    errors, requests = [], []
    with browser.new_context(viewport={"width": 1500, "height": 1000}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.stack))
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.on("request", lambda request: requests.append(request.url))
        yield page
        origin = page.evaluate("location.origin")
    assert [error for error in errors if not any(part in error for part in tolerated)] == []
    assert [url for url in requests if not url.removeprefix("blob:").startswith(f"{origin}/")] == []


def enter_token(page, token):
    page.get_by_label("API token").fill(token)
    page.keyboard.press("Enter")


def open_dashboard(page, service, address=""):
    page.goto(service.url + address)
    enter_token(page, service.token)


def chart(page, title):
    return page.get_by_role("figure", name=title, exact=True)


def has_curve(page, title):
    return chart(page, title).locator("canvas:visible").evaluate(COUNT_CURVE_PIXELS) > 100


def point_count(page):
    return int(
        chart(page, "Loss").get_by_role("img", name="points").get_attribute("aria-label").split()[0].replace(",", "")
    )


def headline(page, key):
    return float(page.locator(f"#headlines [data-key={key}] .value").inner_text())


def amend(page, control, kind, **keys):
    page.get_by_role("button", name=control, exact=True).click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("combobox").first.select_option(kind)
    for key, value in keys.items():
        dialog.get_by_label(key, exact=True).fill(value)
    dialog.get_by_role("button", name="Apply").click()


def stop_all(service):
    for summary in service.get("runs"):
        service.stop(summary["id"])


def wait_for_growth(page):
    before = point_count(page)
    eventually(lambda: point_count(page) > max(before, 1), seconds=30)


def test_from_the_sign_in_link_until_a_worker_and_then_the_coordinator_are_gone(page, tolerated, tmp_path):
    with Service(tmp_path, workers=2) as service:
        page.goto(service.link)
        expect(page.get_by_text(f"peermix run quickstart --on {service.url}")).to_be_visible()
        assert page.url == f"{service.url}/"
        page.reload()
        expect(page.locator("#workers li")).to_have_text(["w0idle", "w1idle"])

        task = {"kind": "classification", "data": {"kind": "digits"}, "model": {"kind": "linear"}}
        summary = service.finish(SHORT | {"task": task})
        expect(page.get_by_text("Round 20 of 20")).to_be_visible()
        shown_accuracy = page.locator("[data-key=accuracy] .value")
        expect(shown_accuracy).to_be_visible()
        assert float(shown_accuracy.inner_text().rstrip("%")) == pytest.approx(100 * summary["accuracy"], abs=0.06)
        eventually(lambda: all(has_curve(page, title) for title in ("Loss", "Consensus distance", "Accuracy")))

        id = service.start(ENDLESS)
        service.wait_for_round(id)
        page.get_by_role("link", name=f"Run {id}").click()
        service.kill(service.workers["w0"])
        expect(page.locator("#workers li").first).to_have_text("w0lost")
        expect(page.locator("#marks")).to_contain_text("2 lost")
        expect(page.locator("#events")).to_contain_text("Lost worker w0, with agents 0–1")
        eventually(lambda: service.get(f"runs/{id}/agents")[-1]["agents"] == [2, 3])
        tolerated.append("net::ERR_")

    expect(page.get_by_role("status")).to_contain_text("not answering")
    assert has_curve(page, "Loss")


def test_start_a_run_inject_an_equivocator_and_switch_the_defence(page, service, tolerated):
    tolerated.append("422")
    open_dashboard(page, service)
    page.get_by_role("button", name="New run").click()
    page.get_by_role("button", name="Attack playground").click()
    editor, dialog = page.get_by_role("textbox", name="Spec"), page.get_by_role("dialog")
    preset = editor.input_value()
    editor.fill(preset.replace("lr:", "lrr:"))
    expect(page.locator("#problems")).to_have_text("line 7optimizer: unknown key lrr; did you mean lr?")
    editor.fill(preset.replace("sample_every: 100", "sample_every: 10") + "slow: {0: 3, 11: 3}")
    expect(dialog).to_contain_text("circulant, 72 directed edges")
    expect(page.locator("#problems")).to_be_empty()
    try:
        editor.press("Control+Enter")
        expect(page.get_by_role("heading", level=1)).to_have_text("Attack playground")
        wait_for_growth(page)
        wait_for_growth(page)
        eventually(lambda: headline(page, "consensus") < 0.01)
        expect(page.locator("#marks")).to_have_text("2 slow")

        amend(page, "Attack", "equivocate", value="1000")
        expect(page.locator("#marks")).to_contain_text("1 corrupt")
        eventually(lambda: headline(page, "consensus") > 0.1)

        amend(page, "Defend", "trimmed-mean", trim="none")
        expect(dialog.get_by_role("alert")).to_contain_text("aggregator.trim")
        page.keyboard.press("Escape")
        amend(page, "Defend", "trimmed-mean")
        expect(page.locator("#events")).to_contain_text("Defence: trimmed-mean")
        eventually(lambda: headline(page, "consensus") < 0.01)
        assert has_curve(page, "Trajectories")

        amend(page, "Rewire", "complete")
        expect(page.locator("#network-facts")).to_have_text("complete · 66 links")
        page.get_by_role("slider").press("Home")
        expect(page.locator("#network-facts")).to_have_text("circulant · 36 links")
        expect(page.locator("#marks")).to_have_text("2 slow")
    finally:
        stop_all(service)


def test_an_expelled_agent_is_marked_and_a_click_shows_an_agents_curves(page, service):
    adversary = {"added": 1, "attack": {"kind": "equivocate", "value": 10}, "from_round": 5}
    id = service.finish(SHORT | {"adversary": adversary, "audit": True})["id"]
    open_dashboard(page, service)
    expect(page.locator("#marks")).to_have_text("1 expelled")
    expect(page.locator("#events li")).to_contain_text(["Expelled agent 4", "Proof that agent 4", "Attack: equivocate"])

    expect(page.locator("#network-facts")).to_have_text("ring · 4 links")
    box = page.locator("#network").bounding_box()
    page.locator("#network").click(position={"x": box["width"] / 2, "y": 24})
    expect(page.locator("#agent-name")).to_have_text("Agent 0")
    page.keyboard.press("ArrowRight")
    shown = chart(page, "Trajectories").get_by_role("listitem").filter(has_text="agent 1").locator("b").inner_text()
    assert float(shown) == pytest.approx(service.tensors(id)["1/x"].item(), rel=1e-3)


def test_zooming_fetches_the_rows_that_were_thinned_out(page, service):
    service.finish(SHORT | {"agents": 1, "rounds": 1000, "sample_every": 1})
    open_dashboard(page, service)
    loss = chart(page, "Loss")
    assert 400 < point_count(page) <= 800
    box = loss.get_by_role("img").bounding_box()
    page.mouse.move(box["x"] + 0.5 * box["width"], box["y"] + 80)
    page.mouse.down()
    page.mouse.move(box["x"] + 0.6 * box["width"], box["y"] + 80, steps=2)
    with page.expect_response(re.compile(r"metrics\?points=\d+&first=")) as detail:
        page.mouse.up()
    eventually(lambda: abs(point_count(page) - len(detail.value.json())) <= 2, seconds=30)
    assert 50 < point_count(page) < 200


def test_curves_run_along_bytes_and_on_a_log_scale(page, service):
    last = service.finish(SHORT)
    open_dashboard(page, service)
    loss = chart(page, "Loss")
    page.get_by_role("button", name="Bytes").click()
    loss.get_by_role("img", name="points").press("End")
    expect(loss.locator(".detail")).to_have_text(f"{last['bytes_sent'] / 1000:.3g} kB")
    expect(chart(page, "Bytes sent")).to_have_count(0)
    before = loss.locator("canvas").evaluate("canvas => canvas.toDataURL()")
    loss.get_by_role("button", name="log").click()
    expect(loss.get_by_role("button", name="log")).to_have_attribute("aria-pressed", "true")
    assert loss.locator("canvas").evaluate("canvas => canvas.toDataURL()") != before


def test_a_comparison_shows_what_differs_and_keeps_names_as_text(page, service):
    names = ["=HYPERLINK(1)", '<img src="/nowhere">"quoted", too']
    runs = [
        service.finish(SHORT | {"name": name, "optimizer": {"lr": lr}})
        for name, lr in zip(names, (0.1, 0.2), strict=True)
    ]
    open_dashboard(page, service)
    for name in names:
        page.get_by_role("checkbox", name=f"Compare {name}").click()
    expect(page.locator("#compared li")).to_have_text(names)
    expect(page.locator("#differences tr")).to_have_text(["optimizer.lr0.10.2"])
    expect(chart(page, "Loss").locator("li b")).to_have_text([f"{run['loss']:.4g}" for run in runs])

    with page.expect_download() as download:
        page.get_by_role("button", name="Download the table").click()
    rows = list(csv.DictReader(download.value.path().read_text().splitlines()))
    assert [(row["name"], float(row["loss"])) for row in rows] == [
        ("'" + names[0], runs[0]["loss"]),
        (names[1], runs[1]["loss"]),
    ]


def test_the_api_docs_need_no_token_and_keep_the_theme(page, service):
    open_dashboard(page, service)
    page.get_by_role("button", name="Light or dark").click()
    page.evaluate("localStorage.removeItem('peermix-token')")
    page.get_by_role("link", name="API docs").click()
    routes = service.http.get("/openapi.json").json()["paths"]
    expect(page.get_by_role("heading", level=2)).to_have_count(sum(map(len, routes.values())))
    expect(page.get_by_text("curl -X PATCH")).to_contain_text("""--json '{"aggregator":"median"}'""")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 17, 24)")


def test_a_bad_link_or_token_leads_to_the_form(page, service, tolerated):
    tolerated.append("401")
    page.goto(f"{service.url}/#code=stale")
    expect(page.get_by_role("alert")).to_contain_text("link has been used")
    enter_token(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    enter_token(page, f" {service.token} ")
    expect(page.locator("#workers li")).to_have_count(2)


def test_curves_grow_through_an_outage_until_the_run_is_stopped_and_again_when_it_is_resumed(page, service, tolerated):
    id = service.start(ENDLESS)
    try:
        open_dashboard(page, service)
        wait_for_growth(page)
        wait_for_growth(page)

        tolerated.append("net::ERR_INTERNET_DISCONNECTED")
        page.context.set_offline(True)
        expect(page.get_by_role("status")).to_contain_text("Reconnecting")
        assert has_curve(page, "Loss")
        page.context.set_offline(False)
        expect(page.get_by_role("status")).to_be_empty()
        wait_for_growth(page)

        page.get_by_role("button", name="Stop").press("Enter")
        expect(page.locator("#run-status")).to_have_text("stopped")
        expect(page.get_by_role("button", name="Stop")).to_be_hidden()
        assert point_count(page) == len(service.get(f"runs/{id}/metrics"))

        expect(page.get_by_role("button", name="Resume")).to_be_focused()
        page.keyboard.press("Enter")
        expect(page.locator("#events")).to_contain_text("Resumed")
        wait_for_growth(page)
    finally:
        service.stop(id)


def test_a_diverged_run_draws(page, service):
    spec = SHORT | {"rounds": 5000, "evaluate_every": 10, "sample_every": 1, "optimizer": {"kind": "sgd", "lr": 10}}
    summary = service.wait(service.start(spec))
    open_dashboard(page, service)
    expect(page.locator("#run-status")).to_have_text("diverged")
    expect(page.get_by_role("alert")).to_have_text(summary["error"].replace("`", ""))
    expect(chart(page, "Loss")).to_contain_text(re.compile(r"e[23]\d\d"))
    expect(chart(page, "Loss").get_by_role("button", name="log")).to_have_attribute("aria-pressed", "true")
    eventually(
        lambda: all(has_curve(page, title) for title in ("Loss", "Trajectories", "Solution distance")), seconds=30
    )


def test_an_older_run_opens_by_keyboard_with_its_name_as_text_and_its_files(page, service):
    name = '<img src="/nowhere"><b>bold</b>'
    older = service.finish(SHORT | {"name": name})
    service.finish(SHORT | {"name": "newest", "rounds": 10})
    open_dashboard(page, service)
    expect(page.get_by_role("heading", level=1)).to_have_text("newest")

    page.get_by_role("checkbox", name="Compare newest").press("Tab")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    expect(page.locator("#runs [aria-current=true] .name")).to_have_text(name)
    eventually(lambda: point_count(page) == 21, seconds=30)
    chart(page, "Loss").get_by_role("img").press("ArrowLeft")
    expect(chart(page, "Loss")).to_contain_text("round 19")

    with page.expect_download() as download:
        page.get_by_role("button", name="agents.safetensors").click()
    assert download.value.suggested_filename == "agents.safetensors"
    served = service.http.get(f"/api/runs/{older['id']}/files/agents.safetensors")
    assert download.value.path().read_bytes() == served.content
