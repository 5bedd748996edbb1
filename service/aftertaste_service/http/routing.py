"""What every route does before its own work: check the key, decode the ids, bound the body and consult the database."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal
from urllib.parse import unquote_to_bytes

from fastapi import APIRouter, Depends, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.types import Scope

from aftertaste.model.interface import UserState
from aftertaste.queries.engine import Engine
from aftertaste.queries.member import is_known
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.keys import SCOPES
from aftertaste.values import check_id
from aftertaste_service.http import limits
from aftertaste_service.http.bodies import BoundedRequest
from aftertaste_service.http.middleware import header
from aftertaste_service.http.problems import Problem, documented, invalid, unavailable, unknown_user
from aftertaste_service.live.state import ServiceState
from aftertaste_service.live.users import User

type Access = Literal["read", "write", "admin"]
type Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_VISIT = "aftertaste.visit"
_SCRAPE_SECONDS = 3  # Prometheus gives up after 10


class Visit:
    """One request's view of the deployment, which stays the same while the request lasts."""

    __slots__ = ("_engine", "catalogue", "large_body", "scope", "state", "user")

    def __init__(self, state: ServiceState, scope: str, user: User) -> None:
        self.state, self.scope, self.user = state, scope, user
        self.catalogue, self._engine = state.catalogue, state.engine
        self.large_body = False

    @property
    def engine(self) -> Engine:
        if self._engine is None:
            raise unavailable(why_no_model(self.state))
        return self._engine

    @property
    def engine_if_any(self) -> Engine | None:
        return self._engine

    def user_state(self, at: int | None = None) -> UserState:
        """Of the user in the path. Someone unknown is the average newcomer."""
        return self.user.member.infer(self.engine, at)

    def known_user_state(self, at: int | None = None) -> UserState:
        if not is_known(user := self.user_state(at), self.user.member.events.as_of(at)):
            raise unknown_user(self.user.id)
        return user


async def _current_visit(request: Request) -> Visit:
    visit: Visit = request.scope[_VISIT]
    return visit


CurrentVisit = Annotated[Visit, Depends(_current_visit)]


def state_of(scope: Scope) -> ServiceState:
    state: ServiceState = scope["app"].state.service
    return state


def why_no_model(state: ServiceState) -> str:
    if state.seen is None or state.seen.live_version is None:
        return "There is no model yet. Import or post ratings, then run `aftertaste train`."
    if state.refused:
        return "The live model could not be loaded, and the log says why. Run `aftertaste train` to make another."
    return "The model is loading. Try again shortly."


async def admit(scope: Scope, access: Access, names_user: bool = False, needs_new_items: bool = True) -> Visit:
    """Refuse the request, or bring up to date what it may read."""
    state = state_of(scope)
    secret = "" if state.demo else bearer(scope)
    # A key made a moment ago is not on the ring yet. Nobody's history is read for a key that may be false.
    keyring = state.keyring
    if (granted := granted_to(state, secret)) is None:
        await state.read()
        keyring, granted = state.keyring, granted_to(state, secret)
    _require(access, granted)
    ids = scope["path_params"] = {name: _decode(name, raw) for name, raw in scope["path_params"].items()}
    user = await state.read(ids["id"] if names_user else "")
    if state.keyring is not keyring:
        granted = granted_to(state, secret)
    granted = _require(access, granted)
    if access == "read" and (needs_new_items or not await state.lacks_only_new_items(user)):
        await state.catch_up()
    return Visit(state, granted, user)


async def admit_in_outage_too(request: Request) -> bool:
    """For the metrics, which matter most in an outage: the keys last read will do. Returns False in one."""
    state, answering = state_of(request.scope), True
    secret = "" if state.demo else bearer(request.scope)
    try:
        async with asyncio.timeout(None if state.keyring is None else _SCRAPE_SECONDS):
            await state.read()
    except DatabaseUnavailable, TimeoutError:
        if state.keyring is None:
            raise
        answering = False
    _require("read", granted_to(state, secret))
    return answering


def needs_key(access: Access) -> dict[str, Any]:
    """For a route's `openapi_extra`."""
    return {"security": [{"key": []}], "x-scope": access}


def bearer(scope: Scope) -> str:
    kind, _, secret = header(scope, b"authorization").decode(errors="replace").partition(" ")
    if kind.lower() != "bearer" or not secret:
        raise _unauthorised("Send a key as `Authorization: Bearer KEY`. `aftertaste keys create` makes one.")
    return secret.strip()


def granted_to(state: ServiceState, secret: str) -> str | None:
    if state.demo:
        return "admin"
    return None if state.keyring is None else state.keyring.scope_of(secret)


def _require(access: Access, granted: str | None) -> str:
    if granted is None:
        raise _unauthorised("That key is wrong, or has been revoked.")
    if SCOPES.index(granted) < SCOPES.index(access):
        raise Problem(403, f"This needs a key with the scope {access}, and yours has {granted}.")
    return granted


def _unauthorised(detail: str) -> Problem:
    return Problem(401, detail, headers={"WWW-Authenticate": "Bearer"})


def _decode(name: str, segment: str) -> str:
    try:
        return check_id(unquote_to_bytes(segment).decode() if "%" in segment else segment)
    except UnicodeError:
        raise invalid(f"path.{name}", "An id is UTF-8, percent-encoded.") from None
    except ValueError as error:
        raise invalid(f"path.{name}", str(error)) from None


class GuardedRoute(APIRoute):
    """A dependency would come too late for this: FastAPI reads and parses the body before it solves any."""

    access: ClassVar[Access]
    body_limit: ClassVar[int]

    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        extra = needs_key(self.access) | (options.pop("openapi_extra", None) or {})
        super().__init__(path, endpoint, openapi_extra=extra, **options)

    def get_route_handler(self) -> Handler:
        handle: Callable[[Request], Awaitable[Response]] = super().get_route_handler()
        names_user = self.access == "read" and self.path.startswith("/users/{id}/")
        body = self.body_field.field_info.annotation if self.body_field else None
        model = body if isinstance(body, type) and issubclass(body, BaseModel) else None
        writes = self.access != "read" and "GET" not in (self.methods or ())
        streams = model is None and self.dependant.request_param_name is not None

        async def guarded(request: Request) -> Response:
            request.scope[_VISIT] = await admit(request.scope, self.access, names_user)
            self._check_query(request)
            bounded = BoundedRequest(request, self.body_limit, model)
            if streams or not (writes or model):
                return await handle(bounded)
            # The body comes first, so that a slow sender holds nobody's turn.
            size = len(await bounded.body()) if model else 0
            async with request.app.state.turns.take(writes, size):
                return await handle(bounded)

        return guarded

    def _check_query(self, request: Request) -> None:
        for name in request.query_params if request.scope["query_string"] else ():
            if name not in self._query_names:
                takes = ", ".join(self._query_names) or "none"
                raise invalid(f"query.{name[:80]}", f"There is no such parameter. This route takes {takes}.")

    @cached_property
    def _query_names(self) -> list[str]:
        names = []
        for parameter in self.dependant.query_params:
            kind = parameter.field_info.annotation
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                names += [field.alias or name for name, field in kind.model_fields.items()]
            else:
                names.append(parameter.alias)
        return names


def api_router(
    access: Access | None, tag: str, body_limit: int = limits.BODY_BYTES, base: type[GuardedRoute] = GuardedRoute
) -> APIRouter:
    """A router whose routes need a key of this scope or above. With None they are open, and have no `Visit`."""
    if access is None:
        return APIRouter(tags=[tag])
    route_class = type(base.__name__, (base,), {"access": access, "body_limit": body_limit})
    problems = documented(400, 401, 403, 404, 409, 410, 413, 415, 422, 503)
    return APIRouter(tags=[tag], route_class=route_class, responses=problems)
