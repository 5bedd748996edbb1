"""Long jobs in a process of their own, which gives its memory back, slows no request and can die alone."""

import asyncio
import multiprocessing
import os
import threading
from collections.abc import Callable
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from typing import Any

from aftertaste_service.http.problems import unavailable


async def run_apart[Result](job: Callable[..., Result], *arguments: Any) -> Result:
    """Starting the process takes a second or two. The job, its arguments and its result are pickled."""
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _end_with_parent)
    try:
        return await asyncio.wrap_future(pool.submit(job, *arguments))
    except BrokenProcessPool:
        raise unavailable("The process that was doing this ended, perhaps for lack of memory.") from None
    finally:
        pool.kill_workers()


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
