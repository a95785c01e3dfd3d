"""The web page, in Chromium, against a real coordinator."""

import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.cluster import Service, eventually

expect.set_options(timeout=30_000)

SHORT = {"agents": 4, "rounds": 20, "task": {"kind": "quadratic"}}
ENDLESS = SHORT | {"rounds": 10**9}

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
    with browser.new_context() as context:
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


def open_dashboard(page, service):
    page.goto(service.url)
    enter_token(page, service.token)


def chart(page, title):
    return page.get_by_role("figure", name=title)


def has_curve(page, title):
    return chart(page, title).locator("canvas:visible").evaluate(COUNT_CURVE_PIXELS) > 100


def point_count(page):
    return int(chart(page, "Loss").get_by_role("img").get_attribute("aria-label").split()[0].replace(",", ""))


def wait_for_growth(page):
    before = point_count(page)
    eventually(lambda: point_count(page) > max(before, 1), seconds=30)


def test_from_the_sign_in_link_until_the_coordinator_is_gone(page, tolerated, tmp_path):
    with Service(tmp_path, workers=1) as service:
        page.goto(service.link)
        expect(page.get_by_text(f"peermix run quickstart --on {service.url}")).to_be_visible()
        assert page.url == f"{service.url}/"
        page.reload()
        expect(page.locator("#workers li")).to_have_text(["w0idle"])

        task = {"kind": "classification", "data": {"kind": "digits"}, "model": {"kind": "linear"}}
        summary = service.finish(SHORT | {"task": task})
        expect(page.get_by_text("Round 20 of 20")).to_be_visible()
        shown_accuracy = page.locator("[data-key=accuracy] .value")
        expect(shown_accuracy).to_be_visible()
        assert float(shown_accuracy.inner_text().rstrip("%")) == pytest.approx(100 * summary["accuracy"], abs=0.06)
        tolerated.append("net::ERR_")

    expect(page.get_by_role("status")).to_contain_text("not answering")
    assert all(has_curve(page, title) for title in ("Loss", "Consensus distance", "Accuracy", "Bytes sent"))


def test_a_bad_link_or_token_leads_to_the_form(page, service, tolerated):
    tolerated.append("401")
    page.goto(f"{service.url}/#code=stale")
    expect(page.get_by_role("alert")).to_contain_text("link has been used")
    enter_token(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("did not accept")
    enter_token(page, f" {service.token} ")
    expect(page.locator("#workers li")).to_have_count(2)


def test_curves_grow_through_an_outage_until_the_run_is_stopped(page, service, tolerated):
    id = service.start(ENDLESS)
    try:
        open_dashboard(page, service)
        wait_for_growth(page)
        wait_for_growth(page)

        tolerated.append("net::ERR_INTERNET_DISCONNECTED")
        page.context.set_offline(True)
        expect(page.get_by_role("status")).to_contain_text("Reconnecting")
        assert has_curve(page, "Bytes sent")
        page.context.set_offline(False)
        expect(page.get_by_role("status")).to_be_empty()
        wait_for_growth(page)

        page.get_by_role("button", name="Stop").press("Enter")
        expect(page.locator("#run-status")).to_have_text("stopped")
        expect(page.get_by_role("button", name="Stop")).to_be_hidden()
        assert point_count(page) == len(service.get(f"runs/{id}/metrics"))
    finally:
        service.stop(id)


def test_a_diverged_run_draws(page, service):
    spec = SHORT | {"rounds": 5000, "evaluate_every": 10, "sample_every": 1, "optimizer": {"kind": "sgd", "lr": 10}}
    summary = service.wait(service.start(spec))
    open_dashboard(page, service)
    expect(page.locator("#run-status")).to_have_text("diverged")
    expect(page.get_by_role("alert")).to_have_text(summary["error"])
    expect(chart(page, "Loss")).to_contain_text(re.compile(r"log scale.*e[23]\d\d"))
    assert has_curve(page, "Loss")
    assert has_curve(page, "Distance to optimum")


def test_an_older_run_opens_by_keyboard_with_its_name_as_text_and_its_files(page, service):
    name = '<img src="/nowhere"><b>bold</b>'
    older = service.finish(SHORT | {"name": name})
    service.finish(SHORT | {"name": "newest", "rounds": 10})
    open_dashboard(page, service)
    expect(page.get_by_role("heading", level=1)).to_have_text("newest")

    page.get_by_role("link", name="newest").press("Tab")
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
