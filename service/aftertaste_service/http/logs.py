"""Logs as one JSON object a line, on stderr."""

import asyncio
import json
import logging
import sys
import time
from collections import deque
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

_FLUSH_SECONDS = 0.1
_MOST_WAITING = 50_000


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {"time": _stamp(record.created), "level": record.levelname.lower(), "message": record.getMessage()}
        if request_id := getattr(record, "request_id", None):
            line["request_id"] = request_id
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def configuration(level: str) -> dict[str, Any]:
    """For `logging.config.dictConfig`, which uvicorn calls in each worker."""
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"json": {"()": JsonFormatter}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "json"}},
        "root": {"handlers": ["stderr"], "level": "WARNING"},
        "loggers": {name: {"level": level.upper()} for name in ("aftertaste", "aftertaste_service", "uvicorn")},
    }


class RequestLog:
    """A line for each request, written in batches from a thread: `logging` would cost a tenth of a recommendation.

    Lines give the route's template and never the path or a header, so they hold no key, and no user id to erase.
    """

    def __init__(self) -> None:
        self._enabled = logging.getLogger(__name__).isEnabledFor(logging.INFO)
        # Bounded, so that a log that nobody reads loses lines instead of stopping the service.
        self._waiting: deque[tuple[float, str, str, str, int, float]] = deque(maxlen=_MOST_WAITING)

    def add(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        """The three texts must need no escaping in JSON."""
        if self._enabled:
            self._waiting.append((time.time(), request_id, method, route, status, seconds))

    async def keep_writing(self) -> None:
        try:
            while True:
                await asyncio.sleep(_FLUSH_SECONDS)
                if self._waiting:
                    await asyncio.to_thread(_write, self._take())
        finally:
            _write(self._take())

    def _take(self) -> list[str]:
        lines = [
            f'{{"time": "{_stamp(at)}", "level": "info", "message": "request", "request_id": "{request_id}", '
            f'"method": "{method}", "route": "{route}", "status": {status}, "ms": {seconds * 1000:.2f}}}\n'
            for at, request_id, method, route, status, seconds in self._waiting
        ]
        self._waiting.clear()
        return lines


def _write(lines: list[str]) -> None:
    with suppress(OSError):  # a full disk or a closed pipe
        # A pipe keeps only small writes whole, and other workers share this one.
        for first in range(0, len(lines), 12):
            sys.stderr.write("".join(lines[first : first + 12]))


def _stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
