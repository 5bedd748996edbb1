"""Request bodies, read within the limits."""

from collections.abc import AsyncGenerator
from io import BytesIO

from fastapi import Request
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from aftertaste_service.http.parsing import parse
from aftertaste_service.http.problems import Problem, out_of_memory

SMALL_BYTES = 16_384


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

    async def body(self) -> bytes:
        """Gathered in place. Joining the chunks would hold it twice."""
        if not hasattr(self, "_body"):
            gathered = BytesIO()
            async for chunk in self.stream():
                gathered.write(chunk)
            self._body = gathered.getvalue()
        return self._body

    async def json(self) -> BaseModel:
        """FastAPI validates what this returns, and takes an instance of the route's model as it is."""
        assert self._model is not None, "a route's JSON body is a model"
        body = await self.body()
        if len(body) < SMALL_BYTES:
            return parse(body, self._model)
        try:
            return await run_in_threadpool(parse, body, self._model)
        except MemoryError:  # which FastAPI would blame on the body
            raise out_of_memory() from None

    def _too_large(self) -> Problem:
        return Problem(413, f"A body may be {self._limit // 2**20} MB at most. Send it in parts.")
