"""How soon the page shows a new metric, how fast it opens large runs, and how much it slows training.

    python -m benchmarks.dashboard [--pairs 6] [--window 3]

Run it from the repository's root, on a quiet machine, with Chromium on PATH. The browser is headless and draws without
a GPU, on the same cores as the workers.
"""

import argparse
import json
import os
import shutil
import tempfile
import threading
import time
from bisect import bisect_left
from contextlib import suppress
from pathlib import Path
from statistics import mean, median, stdev

import psutil
from playwright.sync_api import Browser, Page, sync_playwright

from tests.cluster import Service, eventually

DIGITS = {
    "agents": 8,
    "rounds": 10**9,
    "sample_every": 5,
    "evaluate_every": 200,
    "task": {"kind": "classification", "data": "digits", "model": {"kind": "mlp", "widths": [64]}},
}
THOUSAND = {
    "agents": 1000,
    "rounds": 1000,
    "sample_every": 1,
    "evaluate_every": 10,
    "task": "quadratic",
    "topology": {"kind": "regular", "degree": 8},
}
MILLION = 10**6
LATENCY_SECONDS = 8

# The text and the charts change in one task, and the timeout runs once they have been painted.
LOG_ROUNDS = """() => {
    const text = document.getElementById("progress-text");
    window.shown = [];
    new MutationObserver(() => {
        const round = Number(text.textContent.split(" ")[1].replaceAll(",", ""));
        setTimeout(() => shown.push([round, Date.now() / 1000]));
    }).observe(text, { childList: true });
}"""
IS_DRAWN = """() => /^[1-9]/.test(document.querySelector(".plot")?.ariaLabel ?? "")
    && /link/.test(document.getElementById("network-facts").textContent)"""


class CpuClock:
    """CPU seconds since it was made."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._before = self._by_process()

    def read(self) -> list[float]:
        """The browser's, the coordinator's and the workers'."""
        spent = {pid: seconds - self._before.get(pid, 0) for pid, seconds in self._by_process().items()}
        coordinator = spent.pop(self._service.coordinator.pid)
        workers = sum(spent.pop(each.pid) for each in self._service.workers.values())
        return [sum(spent.values()), coordinator, workers]

    def _by_process(self) -> dict[int, float]:
        ours, seconds = {each.pid for each in self._service.processes}, {}
        for each in psutil.Process().children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # a closed page's
                if each.pid in ours or "chrom" in each.name():
                    seconds[each.pid] = sum(each.cpu_times()[:2])
        return seconds


def open_page(browser: Browser, service: Service, id: str) -> tuple[Page, float]:
    """With an empty cache. Also the seconds from the first request until the curves and the network are drawn."""
    page = browser.new_page(viewport={"width": 1500, "height": 1000})
    page.add_init_script(f"localStorage.setItem('peermix-token', {json.dumps(service.token)})")
    began = time.perf_counter()
    page.goto(f"{service.url}/#run={id}", wait_until="commit")
    page.wait_for_function(IS_DRAWN, timeout=60_000)
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")
    return page, time.perf_counter() - began


def report_opening(what: str, browser: Browser, service: Service, id: str) -> None:
    times = []
    for _ in range(3):
        clock = CpuClock(service)
        page, seconds = open_page(browser, service, id)
        times.append(f"{seconds:.2f} s (CPU {sum(clock.read()):.2f} s)")
        page.close()
    print(f"opening {what}: {', '.join(times)}", flush=True)


def stretch(metrics: Path, rounds: int) -> None:
    """Gives a short run a row for each of so many rounds, since training that long would take minutes."""
    rows = [json.dumps(json.loads(line) | {"round": 0})[len('{"round": 0') :] for line in metrics.open()]
    with metrics.open("w") as file:
        file.writelines(f'{{"round": {round}{rows[round % len(rows)]}\n' for round in range(rounds + 1))


def report_latency(browser: Browser, service: Service, id: str) -> None:
    """From the worker's own `seconds`, set against the wall clock by the row that reached its file the fastest."""
    page, _ = open_page(browser, service, id)
    page.evaluate(LOG_ROUNDS)
    written, done = [], threading.Event()

    def watch() -> None:
        with (service.state / "runs" / id / "metrics.jsonl").open() as file:
            file.readlines()
            while not done.wait(0.01):
                written.extend((line, time.time()) for line in file.readlines())

    (watcher := threading.Thread(target=watch)).start()
    page.wait_for_timeout(1000 * LATENCY_SECONDS)
    done.set()
    watcher.join()
    page.wait_for_timeout(2000)
    shown = page.evaluate("shown")
    page.close()
    rows = [(json.loads(line), at) for line, at in written if line.startswith("{") and line.endswith("\n")]
    start = min(at - row["seconds"] for row, at in rows)
    delays = [shown[bisect_left(shown, [row["round"]])][1] - start - row["seconds"] for row, _ in rows]
    print(f"from a metric to the page: median {median(delays):.2f} s, most {max(delays):.2f} s, of {len(rows)} rows")


def watch_training(service: Service, id: str, window: float) -> tuple[float, ...]:
    """Rounds a second, and the cores that the browser, the coordinator and the workers take."""
    clock, first, began = CpuClock(service), service.get(f"runs/{id}"), time.perf_counter()
    time.sleep(window)
    spent, last, passed = clock.read(), service.get(f"runs/{id}"), time.perf_counter() - began
    speed = (last["round"] - first["round"]) / (last["seconds"] - first["seconds"])
    return speed, *(seconds / passed for seconds in spent)


def percentage(shares: list[float]) -> str:
    """Their mean, with its standard error."""
    return f"{mean(shares):+.1%} ± {100 * stdev(shares) / len(shares) ** 0.5:.1f}"


def report_slowdown(browser: Browser, service: Service, id: str, pairs: int, window: float) -> None:
    closed, opened = [], []
    for _ in range(pairs):
        closed.append(watch_training(service, id, window))
        page, _ = open_page(browser, service, id)
        time.sleep(0.5)
        opened.append(watch_training(service, id, window))
        page.close()
        time.sleep(0.5)
    both = list(zip(closed, opened, strict=True))
    wall = [old[0] / new[0] - 1 for old, new in both]
    cpu = [(new[3] / new[0]) / (old[3] / old[0]) - 1 for old, new in both]
    in_browser, in_coordinator = ([new[group] - old[group] for old, new in both] for group in (1, 2))
    print(
        f"an open page, with {len(service.workers)} of {os.cpu_count()} cores training "
        f"at {mean(old[0] for old in closed):.0f} rounds/s:\n"
        f"  a round takes {percentage(wall)} in wall time, and {percentage(cpu)} in the workers' CPU time\n"
        f"  of a core, the browser takes {percentage(in_browser)} and the coordinator {percentage(in_coordinator)}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--pairs", type=int, default=6, help="of windows without and with a page; at least 2")
    parser.add_argument("--window", type=float, default=3, help="seconds")
    options = parser.parse_args()
    chromium = os.environ.get("PEERMIX_CHROMIUM") or shutil.which("chromium")
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), 1) as service, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        report_opening("1,000 agents", browser, service, service.finish(THOUSAND)["id"])
        id = service.finish(THOUSAND | {"agents": 16})["id"]
        stretch(service.state / "runs" / id / "metrics.jsonl", MILLION)
        report_opening("a million rows", browser, service, id)
        for workers in (1, 2):
            service.add_workers(workers - len(service.workers))
            id = service.start(DIGITS)
            eventually(lambda id=id: service.get(f"runs/{id}").get("seconds", 0) > 2)
            if workers == 1:
                report_latency(browser, service, id)
            report_slowdown(browser, service, id, options.pairs, options.window)
            service.http.post(f"/api/runs/{id}/stop?now=true")
            service.wait(id)


if __name__ == "__main__":
    main()
