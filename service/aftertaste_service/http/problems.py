"""Errors as RFC 9457 problem documents."""

import json
from collections.abc import Iterable, Mapping, Sequence
from http import HTTPStatus
from typing import Any, NotRequired, TypedDict

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from aftertaste.errors import AftertasteError
from aftertaste.store.errors import Conflict, DatabaseUnavailable, NotFound
from aftertaste_service.http.replies import example

MEDIA_TYPE = "application/problem+json"
_MOST_ERRORS = 20


class FieldError(TypedDict):
    field: str
    message: str


@example(
    type="about:blank",
    title="Unprocessable Entity",
    status=422,
    detail="body.ratings[3].rating: 6 is outside the scale 1:5.",
    errors=[{"field": "body.ratings[3].rating", "message": "6 is outside the scale 1:5."}],
)
class ProblemDocument(TypedDict):
    type: str
    title: str
    status: int
    detail: str
    errors: NotRequired[list[FieldError]]


class Problem(HTTPException):
    def __init__(
        self, status: int, detail: str, errors: Sequence[FieldError] = (), headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(status, detail, headers)
        self.errors = errors

    def response(self) -> Response:
        status = self.status_code
        document = ProblemDocument(
            type="about:blank", title=HTTPStatus(status).phrase, status=status, detail=self.detail
        )
        if self.errors:
            document["errors"] = list(self.errors)
        # json.dumps escapes the lone surrogates that a quoted input may hold, where encoding them would raise.
        return Response(json.dumps(document), status, self.headers, MEDIA_TYPE)


def invalid(field: str, message: str) -> Problem:
    return _unprocessable([FieldError(field=field, message=message)])


def refused(errors: Iterable[Mapping[str, Any]], *place: str) -> Problem:
    """pydantic's errors, without the input, which may be huge or not even JSON."""
    return _unprocessable(
        [FieldError(field=_field(*place, *error["loc"]), message=_message(error)) for error in errors]
    )


def unknown_user(user_id: str) -> Problem:
    return Problem(404, f"There are no ratings by the user {user_id!r}.")


def unknown_item(item_id: str) -> Problem:
    return Problem(404, f"There is no item {item_id!r}.")


def unavailable(detail: str) -> Problem:
    return Problem(503, detail, headers={"Retry-After": "2"})


def out_of_memory() -> Problem:
    return unavailable("The server is short of memory. Try again shortly, or send less at once.")


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For a route's `responses`."""
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/ProblemDocument"}}}
    # The server itself refuses, in plain text, a request that is not HTTP or has a URL of over 64 KB.
    unreadable = {**content, "text/plain": {"schema": {"type": "string"}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": unreadable if status == 400 else content}
        for status in statuses
    }


def handle_problems(app: FastAPI) -> None:
    for kind in (HTTPException, RequestValidationError, AftertasteError):
        app.add_exception_handler(kind, _respond)


async def _respond(request: Request, error: Exception) -> Response:
    return as_problem(error, request.scope["path"]).response()


def as_problem(error: Exception, path: str) -> Problem:
    match error:
        case Problem():
            return error
        case RequestValidationError():
            return refused(error.errors())
        case HTTPException(status_code=404) if _lacks_an_id(path):
            return invalid("path.id", "An id cannot be empty.")
        case HTTPException():
            return Problem(error.status_code, error.detail, headers=error.headers)
        case DatabaseUnavailable():
            # The driver's message names hosts and roles, which the log may show and a client may not see.
            return unavailable("The database is not answering. Try again shortly.")
        case NotFound():
            return Problem(404, str(error))
        case Conflict():
            return Problem(409, str(error))
        case _:
            return Problem(422, str(error))


def _lacks_an_id(path: str) -> bool:
    return path.startswith(("/users/", "/items/")) and "" in path.split("/")[2:]


def _unprocessable(errors: Sequence[FieldError]) -> Problem:
    first, more = errors[0], f" (and {len(errors) - 1} more)" if len(errors) > 1 else ""
    return Problem(422, f"{first['field']}: {first['message']}{more}", errors[:_MOST_ERRORS])


def _field(*steps: str | int) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps).removeprefix(".")


def _message(error: Mapping[str, Any]) -> str:
    if error["type"] == "extra_forbidden":
        return "This route takes nothing of that name."
    return str(error["msg"]).removeprefix("Value error, ")
