"""Running the application under uvicorn, in one process or several. The parent of several imports nothing heavy."""

import ctypes
import gc
import os
import platform
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn
from starlette.types import ASGIApp

from aftertaste.errors import AftertasteError
from aftertaste.settings import Config, load_config
from aftertaste_service.http.logs import configuration
from aftertaste_service.http.metrics import FOLDER_VARIABLE
lazy from aftertaste_service.app import create_app

_GRACE_SECONDS = 20
# Longer than load balancers keep an idle connection, so that they never reuse one that is being closed.
_KEEP_ALIVE_SECONDS = 75
_M_ARENA_MAX = -8


def check_address(host: str, port: int) -> int:
    """Fail early and plainly if it cannot be listened on. Returns the port, which is a free one if 0 was asked for."""
    try:
        with socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as probe:
            return int(probe.getsockname()[1])
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such host"
        raise AftertasteError(f"Cannot listen on {host}:{port} ({cause}). Choose another --port or --host.") from None


def exit_cleanly_on_sigterm() -> None:
    """uvicorn finishes its requests and then raises the signal again, which by default skips all clean-up."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))


def serve(settings: Config, demo: bool = False, when_ready: Callable[[], None] = lambda: None) -> None:
    """Until interrupted. Requests that are under way then get some time to finish."""
    with _application(settings, demo, when_ready) as application:
        uvicorn.run(
            application,
            factory=True,
            host=settings.host,
            port=settings.port,
            workers=settings.workers,
            # psycopg needs an event loop that can watch a socket, which Windows' usual one cannot.
            loop="asyncio:SelectorEventLoop" if sys.platform == "win32" else "auto",
            log_config=configuration(settings.log_level),
            access_log=False,
            proxy_headers=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=_KEEP_ALIVE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            # A worker that is starting on a busy machine is not hung. One that dies in mid-check is replaced this late.
            timeout_worker_healthcheck=30,
        )


def worker() -> ASGIApp:
    """The application for one of several workers, which get their settings through the environment."""
    return _create(load_config(), False, Path(os.environ[FOLDER_VARIABLE], "snapshots"), lambda: None)


@contextmanager
def _application(settings: Config, demo: bool, when_ready: Callable[[], None]) -> Iterator[str | Callable[[], ASGIApp]]:
    if settings.workers == 1:
        yield lambda: _create(settings, demo, None, when_ready)
        return
    with _shared_folder() as folder:
        Path(folder, "snapshots").mkdir()
        os.environ.update({FOLDER_VARIABLE: folder, "AFTERTASTE_DATABASE_URL": settings.database_url})
        yield f"{__name__}:{worker.__name__}"


def _shared_folder() -> TemporaryDirectory[str]:
    # A container with a read-only file system has no /tmp to write to, but it does have shared memory.
    for parent in (None, "/dev/shm"):
        try:
            return TemporaryDirectory(prefix="aftertaste-", dir=parent)
        except OSError:
            continue
    raise AftertasteError("Several workers need a writable folder to share. Set TMPDIR to one, or use --workers 1.")


def _create(settings: Config, demo: bool, shared_folder: Path | None, when_ready: Callable[[], None]) -> ASGIApp:
    def ready() -> None:
        # What exists by now, numba's compiler above all, would otherwise make each full collection a long pause.
        gc.freeze()
        when_ready()

    _reuse_freed_memory()
    return create_app(settings, demo, shared_folder, ready)


def _reuse_freed_memory() -> None:
    """glibc keeps what is freed apart for each thread, and polars its address space, so large bodies would add up."""
    os.environ["_RJEM_MALLOC_CONF"] = "retain:false,muzzy_decay_ms:0"
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
