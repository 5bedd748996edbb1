"""Logs as one JSON object a line, on stderr."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from queue import Full, Queue
from typing import Any

_FLUSH_SECONDS = 0.1
_MOST_WAITING = 20_000
_FIELDS = ("request_id", "method", "route", "status", "ms")


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        stamp = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": stamp, "level": record.levelname.lower(), "message": record.getMessage()}
        line |= {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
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


class RequestLog(QueueHandler):
    """A line for each request, written from a thread. A log that nobody reads loses lines, and holds up no request.

    Lines give the route's template and never the path or a header, so they hold no key, and no user id to erase.
    """

    def __init__(self) -> None:
        super().__init__(Queue(_MOST_WAITING))
        self._enabled = logging.getLogger(__name__).isEnabledFor(logging.INFO)

    def add(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        if self._enabled:
            record = logging.LogRecord(__name__, logging.INFO, "", 0, "request", None, None)
            vars(record).update(
                zip(_FIELDS, (request_id, method, route, status, round(seconds * 1000, 2)), strict=True)
            )
            with suppress(Full):
                self.enqueue(record)

    @contextmanager
    def writing(self) -> Iterator[None]:
        handler = logging.StreamHandler()
        handler.setFormatter(JsonFormatter())
        with _Listener(self.queue, handler):
            yield


class _Listener(QueueListener):
    queue: Queue[logging.LogRecord | None]

    def dequeue(self, block: bool) -> Any:
        """Polls, since a thread that woke for each request would contend with it for the interpreter."""
        while self.queue.empty():
            time.sleep(_FLUSH_SECONDS)
        return self.queue.get()

    def enqueue_sentinel(self) -> None:
        self.queue.put(None)  # waits for room, where the usual one would raise
