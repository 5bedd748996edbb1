"""Requests that must wait do so here, on the event loop, where they hold no thread, connection or parsed body."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from aftertaste_service.http.problems import unavailable

_WRITERS = 4  # the database admits one at a time, and the others can be getting ready
_LARGE_BYTES = 2**20


class Turns:
    """A large body takes many times its size once parsed, so a worker has one in hand for writes, and one for reads."""

    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._writers = asyncio.Semaphore(_WRITERS)
        self._large_write, self._large_read = asyncio.Semaphore(), asyncio.Semaphore()

    @asynccontextmanager
    async def take(self, writes: bool, size: int) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            try:
                async with asyncio.timeout(self._timeout):
                    if size > _LARGE_BYTES:
                        await held.enter_async_context(self._large_write if writes else self._large_read)
                    if writes:
                        await held.enter_async_context(self._writers)
            except TimeoutError:
                raise unavailable("Too many requests are ahead of this one. Try again shortly.") from None
            yield
