"""The coordinator's state, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Metric, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from peermix.results.recorder import Summary
from peermix_coordinator.coordinator import Coordinator

STATUSES = ("queued", "running", "finished", "stopped", "diverged", "failed")
OF_THE_RUNNING = {
    "round": ("peermix_run_round", "The last round that is on record."),
    "rounds": ("peermix_run_rounds", "The round after which it ends."),
    "checkpoint": ("peermix_run_checkpoint_round", "The round of its last complete checkpoint."),
    "agents": ("peermix_run_agents", "Its agents."),
    "degraded": ("peermix_run_degraded", "1 if it has met a fault."),
}


class Monitor:
    """Anyone who reaches the port sees counts. Names, and how well a model does, take the API token."""

    def __init__(self, coordinator: Coordinator) -> None:
        self._coordinator, self._own = coordinator, CollectorRegistry()
        self._answers = Counter("peermix_http_responses", "Answers, by HTTP status.", ["code"], registry=self._own)
        ProcessCollector(registry=self._own)

    def count_answer(self, status: int) -> None:
        self._answers.labels(status).inc()

    def exposition(self, signed_in: bool) -> bytes:
        summaries = self._coordinator.summaries()
        running = [each for each in summaries if each["status"] == "running"]
        details = self._details(running) if signed_in else ()
        return generate_latest(_Listed([*self._counts(summaries), *_progress(running), *details, *self._own.collect()]))

    def _counts(self, summaries: list[Summary]) -> Iterator[Metric]:
        runs = GaugeMetricFamily("peermix_runs", "Runs, by status.", labels=["status"])
        for status in STATUSES:
            runs.add_metric([status], sum(each["status"] == status for each in summaries))
        yield runs
        yield GaugeMetricFamily("peermix_workers", "Workers that are here.", len(self._coordinator.membership.alive()))

    def _details(self, running: list[Summary]) -> Iterator[Metric]:
        workers = GaugeMetricFamily("peermix_worker_up", "1 while the worker is here.", labels=["worker"])
        for member in self._coordinator.membership.members():
            workers.add_metric([member.name], member.alive)
        yield workers
        measured = GaugeMetricFamily("peermix_run_metric", "Its last row of metrics.", labels=["run", "metric"])
        for summary in running:
            for name in summary.get("measured", ()):
                if summary.get(name) is not None:
                    measured.add_metric([summary["id"], name], summary[name])
        yield measured


def _progress(running: list[Summary]) -> Iterator[Metric]:
    """Runs take turns, so these need no label."""
    for summary in running[:1]:
        for key, (name, meaning) in OF_THE_RUNNING.items():
            yield GaugeMetricFamily(name, meaning, float(summary.get(key) or 0))
        yield CounterMetricFamily("peermix_run_sent_bytes", "Its `bytes_sent`.", summary.get("bytes_sent", 0))


class _Listed(Collector):
    def __init__(self, metrics: list[Metric]) -> None:
        self._metrics = metrics

    def collect(self) -> list[Metric]:
        return self._metrics
