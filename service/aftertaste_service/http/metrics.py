"""Prometheus metrics. With several workers, each writes to a shared folder and any of them reports the sum."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

from prometheus_client import CollectorRegistry, Histogram, Metric, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
_BUCKETS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._latency = Histogram(
            "aftertaste_request_duration_seconds",
            "Time to answer a request, by route template.",
            ("method", "route", "status"),
            buckets=_BUCKETS,
            registry=None,
        )
        self._labelled = cache(self._latency.labels)

    def observe(self, method: str, route: str, status: int, seconds: float) -> None:
        self._labelled(method, route, status).observe(seconds)

    def report(self, gauges: Iterable[Metric]) -> bytes:
        registry = CollectorRegistry()
        if FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        else:
            registry.register(self._latency)
        registry.register(_Given(tuple(gauges)))
        return generate_latest(registry)


@dataclass(frozen=True, eq=False)
class _Given:
    metrics: tuple[Metric, ...]

    def collect(self) -> Iterable[Metric]:
        return self.metrics
