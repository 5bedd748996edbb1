"""Request bodies, read within the limits."""

import json
from collections.abc import AsyncGenerator
from typing import Any

import numpy as np
from fastapi import Request
from pydantic import BaseModel, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from aftertaste_service.http import limits
from aftertaste_service.http.problems import Problem, invalid, refused

_SMALL_BYTES = 16_384
_NOT_STRUCTURE = bytes(set(range(256)) - set(b'"[]{}'))
# A full batch of items has two for each. Millions of empty lists would fit in the body, but not in memory.
_MOST_CONTAINERS = 4 * limits.BATCH


class BoundedRequest(Request):
    """Stops reading at `limit` bytes, and checks a long JSON body without holding up the other requests."""

    def __init__(self, request: Request, limit: int, model: type[BaseModel] | None) -> None:
        super().__init__(request.scope, request.receive)
        self._limit, self._model = limit, model
        declared = self.headers.get("content-length", "")
        if declared.isdecimal() and int(declared) > limit:
            raise self._too_large()
        if model and self.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
            raise Problem(415, "Send the body as JSON, with the header Content-Type: application/json.")

    async def stream(self) -> AsyncGenerator[bytes]:
        size = 0
        try:
            async for chunk in super().stream():
                if (size := size + len(chunk)) > self._limit:
                    raise self._too_large()
                yield chunk
        except ClientDisconnect:
            raise Problem(400, "The connection closed before the whole body had arrived.") from None

    async def json(self) -> Any:
        """FastAPI validates what this returns, and takes an instance of the route's model as it is."""
        body = await self.body()
        return self._parse(body) if len(body) < _SMALL_BYTES else await run_in_threadpool(self._parse, body)

    def _parse(self, body: bytes) -> Any:
        _check_structure(body)
        try:
            document = json.loads(body.decode("utf-8-sig"))
        except ValueError as error:
            raise invalid("body", f"This is not JSON in UTF-8: {error}") from None
        try:
            return self._model.model_validate(document) if self._model else document
        except ValidationError as error:
            raise refused(error.errors(include_input=False), "body") from None

    def _too_large(self) -> Problem:
        return Problem(413, f"A body may be {self._limit // 2**20} MB at most. Send it in parts.")


def _check_structure(body: bytes) -> None:
    unescaped = body.replace(b"\\\\", b"").replace(b'\\"', b"")
    marks = np.frombuffer(unescaped.translate(None, _NOT_STRUCTURE), np.uint8)
    quotes = marks == ord('"')
    brackets = marks[~(quotes | np.logical_xor.accumulate(quotes))]
    if len(brackets) > 2 * _MOST_CONTAINERS:
        raise invalid("body", f"A batch may have {limits.BATCH:,} rows at most.")
    opening = (brackets == ord("[")) | (brackets == ord("{"))
    if np.cumsum(2 * opening - 1).max(initial=0) > limits.NESTING:
        raise invalid("body", f"JSON may be nested {limits.NESTING} deep at most.")
