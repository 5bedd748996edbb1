"""The lists' results, and the recent ones as Prometheus gauges. They may take seconds to count, so no scrape waits."""

import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from threading import Event, Lock
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily

from aftertaste.queries.results import OUTCOMES, Result, results
from aftertaste.store.database import Database
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.results import read_counts, tally_shown
from aftertaste.values import DAY, now

_PERIOD = 28 * DAY
_MOST_ROWS = 100  # callers name the placements
_PATIENCE_SECONDS = 1
_QUICK_SECONDS = 0.1
_REST = 100  # times as long as a slower count took


class LiveResults:
    def __init__(self, database: Database) -> None:
        self._database, self._threads, self._lock = database, ThreadPoolExecutor(2), Lock()
        self._tallying: Future[None] | None = None
        self._closed = Event()
        self._counting: Future[None] | None = None
        self._due = 0.0
        self._gauges: list[Metric] = []

    def read(self, since: int | None, placement: str | None = None) -> list[Result]:
        """A slow count is followed by a tally, which makes the next one quick."""
        started = time.monotonic()
        counts = read_counts(self._database, since)
        with self._lock:
            idle = (self._tallying is None or self._tallying.done()) and not self._closed.is_set()
            if idle and time.monotonic() - started > _QUICK_SECONDS:
                self._tallying = self._threads.submit(self._tally)
        return results(counts, placement)

    def collect(self) -> list[Metric]:
        with self._lock:
            if (self._counting is None or self._counting.done()) and time.monotonic() >= self._due:
                self._counting = self._threads.submit(self._count)
            counting = self._counting
        for finished in wait([counting] if counting else [], _PATIENCE_SECONDS).done:
            finished.result()
        return self._gauges

    def close(self) -> None:
        with self._lock:
            self._closed.set()
        self._threads.shutdown(wait=False)

    def _tally(self) -> None:
        with suppress(DatabaseUnavailable):
            started = time.monotonic()
            for _ in tally_shown(self._database):
                if self._closed.wait(time.monotonic() - started):  # Other writers get half the time.
                    return
                started = time.monotonic()

    def _count(self) -> None:
        started = time.monotonic()
        rows = self.read(now() - _PERIOD)
        self._gauges = _gauges(sorted(rows, key=lambda row: -row["shown"])[:_MOST_ROWS])
        taken = time.monotonic() - started
        self._due = started + _REST * taken * (taken > _QUICK_SECONDS)


def _gauges(rows: list[Result]) -> list[Metric]:
    def family(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
        return GaugeMetricFamily(
            f"aftertaste_results_{name}", f"{meaning}, over 28 days.", labels=["placement", *labels]
        )

    shown = family("shown", "Items reported as shown", "group")
    outcomes = family("outcomes", "Those that were viewed, tried, rated or liked", "group", "outcome")
    lifts = family(
        "lift", "The personal lists' lift over the control group's, with its 95% interval", "outcome", "point"
    )
    each: Any
    for each in rows:
        shown.add_metric([each["placement"], each["group"]], each["shown"])
        for outcome in OUTCOMES:
            outcomes.add_metric([each["placement"], each["group"], outcome], each[outcome])
            lift = each["lift"] and each["lift"][outcome]
            if lift and lift["lift"] is not None and lift["verdict"] != "too_little_data":
                for point in ("lift", "low", "high"):
                    lifts.add_metric([each["placement"], outcome, point], lift[point])
    return [shown, outcomes, lifts]
