"""Logs as one JSON object a line, on stderr."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from logging.handlers import QueueListener
from queue import SimpleQueue
from typing import Any

_FLUSH_SECONDS = 0.1
_MOST_WAITING = 20_000
_LINES_AT_ONCE = 10  # under 4,096 bytes, which a pipe keeps in one piece among other workers'
_FIELDS = ("request_id", "method", "route", "status", "ms")

type _Request = tuple[float, str, str, str, int, float]


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {"request_id": record.request_id} if hasattr(record, "request_id") else {}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return _line(record.created, record.levelname.lower(), record.getMessage(), **fields)


def _line(created: float, level: str, message: str, **fields: object) -> str:
    stamp = datetime.fromtimestamp(created, UTC).isoformat(timespec="milliseconds")
    return json.dumps({"time": stamp, "level": level, "message": message, **fields})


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


class RequestLog(QueueListener):
    """A line for each request, written from a thread. A log that nobody reads loses lines, and holds up no request.

    Lines give the route's template and never the path or a header, so they hold no key, and no user id to erase.
    """

    queue: SimpleQueue[_Request | None]

    def __init__(self) -> None:
        super().__init__(SimpleQueue())
        self._enabled = logging.getLogger(__name__).isEnabledFor(logging.INFO)
        self._lines: list[str] = []

    def add(self, request_id: str, method: str, route: str, status: int, seconds: float) -> None:
        if self._enabled and self.queue.qsize() < _MOST_WAITING:
            self.queue.put((time.time(), request_id, method, route, status, round(seconds * 1000, 2)))

    @contextmanager
    def writing(self) -> Iterator[None]:
        self.handlers = (logging.StreamHandler(),)
        with self:
            yield
        self._write()

    def dequeue(self, block: bool) -> Any:
        """Polls, since a thread that woke for each request would contend with it for the interpreter."""
        while self.queue.empty():
            self._write()
            time.sleep(_FLUSH_SECONDS)
        return self.queue.get()

    def handle(self, record: Any) -> None:
        created, *values = record
        self._lines.append(_line(created, "info", "request", **dict(zip(_FIELDS, values, strict=True))))
        if len(self._lines) == _LINES_AT_ONCE:
            self._write()

    def _write(self) -> None:
        """As one record: making and writing one costs more than its line does."""
        if self._lines:
            super().handle(logging.makeLogRecord({"msg": "\n".join(self._lines)}))
            self._lines.clear()
