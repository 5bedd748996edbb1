"""Routes that are called for every page view. FastAPI documents them, but its router and solver are bypassed.

That saves 45% of a recommendation: 300 µs of the worker's CPU against 550 (Postgres, 71,000 ratings, 8 connections).
"""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from functools import lru_cache
from typing import Any, cast, get_origin
from urllib.parse import parse_qsl

from fastapi import Request
from pydantic import BaseModel, ValidationError
from pydantic_core import to_json
from starlette.concurrency import run_in_threadpool
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from aftertaste.errors import AftertasteError
from aftertaste_service.http.bodies import SMALL_BYTES, BoundedRequest
from aftertaste_service.http.parsing import parse
from aftertaste_service.http.problems import Problem, as_problem, invalid, refused
from aftertaste_service.http.routing import GuardedRoute, admit

_GROUPED_BYTES = 2**18
_QUERIES_KEPT, _SHORT_QUERY = 256, 500


class _Direct(GuardedRoute):
    """Its endpoint is `async`, and returns plain JSON values."""

    async def answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            body = to_json(await self._call(scope, receive))
        except (Problem, AftertasteError) as error:
            return await as_problem(error, scope["path"]).response()(scope, receive, send)
        headers = [(b"content-type", b"application/json"), (b"content-length", b"%d" % len(body))]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        await send({"type": "http.response.body", "body": body})

    @abstractmethod
    async def _call(self, scope: Scope, receive: Receive) -> Any: ...


class DirectPost(_Direct):
    """For a POST of rows whose endpoint takes `(body, visit)`."""

    async def _call(self, scope: Scope, receive: Receive) -> Any:
        visit, request = await admit(scope, self.access), Request(scope, receive)
        self._check_query(request)
        assert self.body_field is not None
        model = cast(type[BaseModel], self.body_field.field_info.annotation)
        request = BoundedRequest(request, self.body_limit, model)
        if not (size := len(await request.body())):
            raise invalid("body", "Field required")
        visit.large_body = size > _GROUPED_BYTES
        # Small posts take no turn: the more of them wait together, the fewer commits they need.
        async with scope["app"].state.turns.take(True, size) if size > SMALL_BYTES else nullcontext():
            # Parsing a middling body in a thread would only keep the interpreter from the trips under way.
            body = await request.json() if visit.large_body else parse(await request.body(), model)
            return await self.endpoint(body, visit)


class DirectRoute(_Direct):
    """For a GET under /users/{id}/ whose endpoint takes `(user, params, visit)`."""

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        super().__init__(path, endpoint, **options)
        self._params = cast(type[BaseModel], self.dependant.query_params[0].field_info.annotation)
        fields = self._params.model_fields
        self._lists = {name for name, field in fields.items() if get_origin(field.annotation) is list}
        self._parse_short = lru_cache(_QUERIES_KEPT)(self._parse)

    def needs_new_items(self, query: bytes) -> bool:
        return True

    async def _call(self, scope: Scope, receive: Receive) -> Any:
        query = scope["query_string"]
        visit = await admit(scope, self.access, names_user=True, needs_new_items=self.needs_new_items(query))
        params = self._parse_short(query) if len(query) < _SHORT_QUERY else self._parse(query)
        return await self.endpoint(visit.user.id, params, visit)

    def _parse(self, query: bytes) -> BaseModel:
        given: dict[str, Any] = {}
        for name, value in parse_qsl(query.decode("latin-1"), keep_blank_values=True):
            if name in self._lists:
                given.setdefault(name, []).append(value)
            else:
                given[name] = value
        try:
            return self._params.model_validate(given)
        except ValidationError as error:
            raise refused(error.errors(), "query") from None


class Shortcut:
    """The innermost middleware. What it does not match, such as a HEAD, reaches the same endpoints through FastAPI."""

    def __init__(self, app: ASGIApp, routes: Iterable[BaseRoute]) -> None:
        self._app, self._routes = app, defaultdict[str | None, list[_Direct]](list)
        for route in routes:
            if isinstance(route, _Direct):
                self._routes["POST" if isinstance(route, DirectPost) else "GET"].append(route)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        for route in self._routes.get(scope.get("method"), ()):
            if found := route.path_regex.match(scope["path"]):
                scope["route"], scope["path_params"] = route, found.groupdict()
                return await route.answer(scope, receive, send)
        await self._app(scope, receive, send)


async def run[Result](job: Callable[..., Result], *arguments: Any, long: bool) -> Result:
    """A thread costs more than the usual job does, but a long job would hold up every other request."""
    return await run_in_threadpool(job, *arguments) if long else job(*arguments)
