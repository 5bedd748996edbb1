"""Requests that arrive while one group is being served make up the next."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence


class Groups[Asked, Answer]:
    """For one event loop. A request never joins the group under way, which may have begun before it did.

    `serve` gives each request its answer or its own error. `most` bounds the sum of a group's sizes.
    """

    def __init__(self, serve: Callable[[list[Asked]], Awaitable[Sequence[Answer | Exception]]], most: int) -> None:
        self._serve, self._most = serve, most
        self._waiting = deque[tuple[Asked, int, asyncio.Future[Answer]]]()
        self._serving: list[asyncio.Future[Answer]] = []
        self._task: asyncio.Task[None] | None = None

    def __len__(self) -> int:
        return len(self._waiting) + len(self._serving)

    def add(self, asked: Asked, size: int = 1) -> asyncio.Future[Answer]:
        answer = asyncio.get_running_loop().create_future()
        self._waiting.append((asked, size, answer))
        if self._task is None:
            self._task = asyncio.create_task(self._serve_all())
        return answer

    def fail(self, error: Exception) -> None:
        """Those behind fail too, or each group of a long queue would wait out the timeout in turn."""
        for answer in (*self._serving, *(answer for *_, answer in self._waiting)):
            if not answer.done():
                answer.set_exception(error)
        self._waiting.clear()

    async def finish(self) -> None:
        if self._task is not None:
            await self._task

    async def _serve_all(self) -> None:
        while self._waiting:
            try:
                for answer, outcome in zip(self._serving, await self._serve(self._next()), strict=True):
                    if answer.done():
                        continue
                    if isinstance(outcome, Exception):
                        answer.set_exception(outcome)
                    else:
                        answer.set_result(outcome)
            except Exception as error:
                self.fail(error)
            self._serving.clear()
        self._task = None

    def _next(self) -> list[Asked]:
        group, room = list[Asked](), self._most
        while self._waiting and (not group or self._waiting[0][1] <= room):
            asked, size, answer = self._waiting.popleft()
            group.append(asked)
            self._serving.append(answer)
            room -= size
        return group
