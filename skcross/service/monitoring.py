"""Prometheus metrics. Each worker writes its own to the shared folder, and a scrape adds them."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

REQUESTS = Counter("skcross_requests", "Requests answered.", ["path", "status"])
SECONDS = Histogram(
    "skcross_request_seconds",
    "Time from the start of a request's handling to its answer.",
    ["path"],
    buckets=(0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 5),
)
UNKNOWN_USERS = Counter("skcross_unknown_users", "Users who got an impersonal list.")


class _ModelState(Collector):
    def __init__(self, saved_at: float, reload_failed: bool) -> None:
        self.saved_at, self.reload_failed = saved_at, reload_failed

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily(
            "skcross_model_saved_timestamp_seconds",
            "When the file of the model in use was written.",
            self.saved_at,
        )
        yield GaugeMetricFamily(
            "skcross_reload_failed", "1 if the latest file was refused.", self.reload_failed
        )


def scrape(saved_at: float, reload_failed: bool) -> bytes:
    """Return the metrics of all workers, past and present, in the text format."""
    registry = CollectorRegistry()
    MultiProcessCollector(registry)
    registry.register(_ModelState(saved_at, reload_failed))
    return generate_latest(registry)
