"""What happens around every request. Plain ASGI, since Starlette's BaseHTTPMiddleware costs more than a reply."""

import itertools
import logging
import re
import secrets
from dataclasses import dataclass
from http import HTTPMethod
from time import perf_counter

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from aftertaste_service.http.logs import RequestLog
from aftertaste_service.http.metrics import Metrics
from aftertaste_service.http.problems import Problem, out_of_memory

log = logging.getLogger(__name__)

_REQUEST_ID = re.compile(rb"[\w.:=+/-]{1,128}")
_METHODS = frozenset(method.value for method in HTTPMethod)
_LOOPBACK = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:\d+)?", re.IGNORECASE)


class Observe:
    """Gives each request an id, a log line and a timing, and routes on the path as it was sent."""

    def __init__(self, app: ASGIApp, requests: RequestLog, metrics: Metrics) -> None:
        self._app, self._requests, self._metrics = app, requests, metrics
        self._prefix, self._numbers = secrets.token_hex(6), itertools.count(1)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        started, status = perf_counter(), 0
        given = header(scope, b"x-request-id")
        request_id = given.decode() if _REQUEST_ID.fullmatch(given) else f"{self._prefix}-{next(self._numbers)}"
        # The server has already turned `AC%2FDC` into two segments. Routes decode their own ids instead.
        scope["path"] = scope["raw_path"].decode("latin-1")

        async def stamp(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = (b"x-request-id", request_id.encode()), (b"x-content-type-options", b"nosniff")
                message["headers"] = [*message.get("headers", ()), *added]
            await send(message)

        try:
            await self._app(scope, receive, stamp)
        except Exception as error:
            log.exception("A request failed.", extra={"request_id": request_id})
            if not status:
                problem = Problem(500, f"This is a fault in Aftertaste. The log has it under {request_id}.")
                if isinstance(error, MemoryError):
                    problem = out_of_memory()
                await problem.response()(scope, receive, stamp)
        seconds = perf_counter() - started
        method = scope["method"] if scope["method"] in _METHODS else "other"
        route = getattr(scope.get("route"), "path", "other")
        self._metrics.observe(method, route, status, seconds)
        self._requests.add(request_id, method, route, status, seconds)


@dataclass
class OwnSiteOnly:
    """Stands in for the key that the demo lacks: any page open in a browser can send requests to loopback."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and (reason := _foreign(scope["method"], Headers(scope=scope))):
            return await Problem(403, reason).response()(scope, receive, send)
        await self.app(scope, receive, send)


def _foreign(method: str, headers: Headers) -> str | None:
    host = headers.get("host", "")
    if not _LOOPBACK.fullmatch(host):  # another site's name, pointed at this machine
        return "The demo answers only at localhost or 127.0.0.1."
    followed_a_link = method == "GET" and headers.get("sec-fetch-dest") == "document"
    from_elsewhere = headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not followed_a_link
    if from_elsewhere or headers.get("origin", f"http://{host}") != f"http://{host}":
        return "The demo takes no requests from other sites."
    return None


def header(scope: Scope, name: bytes) -> bytes:
    headers: list[tuple[bytes, bytes]] = scope["headers"]
    for key, value in headers:
        if key == name:
            return value
    return b""
