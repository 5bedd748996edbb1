"""What the benchmarks share: a simulated site, a scratch database, the product's commands and a loopback server."""

import argparse
import os
import secrets
import socket
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import httpx
import psycopg
from sqlalchemy import make_url

from aftertaste.simulation.community import simulate
from aftertaste.simulation.tables import write_files

KEY = secrets.token_hex(16)
AFTERTASTE = [sys.executable, "-m", "aftertaste_cli"]


def add_postgres_argument(parser: argparse.ArgumentParser, required: bool = True) -> None:
    default = os.environ.get("AFTERTASTE_TEST_POSTGRES_URL")
    help_ = "a server where a scratch database may be made (default: AFTERTASTE_TEST_POSTGRES_URL)"
    parser.add_argument("--postgres", metavar="URL", default=default, required=required and not default, help=help_)


@contextmanager
def scratch_database(server_url: str):
    name = f"aftertaste_benchmark_{secrets.token_hex(4)}"
    with psycopg.connect(server_url, autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING 'UTF8'")
        try:
            yield make_url(server_url).set(database=name).render_as_string(hide_password=False)
        finally:
            connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


def environment(database_url: str, **settings: object) -> dict[str, str]:
    """Default settings but for these, whatever the shell has set."""
    given = {"database_url": database_url, "api_key": KEY, **settings}
    others = {name: value for name, value in os.environ.items() if not name.startswith("AFTERTASTE_")}
    return others | {f"AFTERTASTE_{name.upper()}": str(value) for name, value in given.items()}


def aftertaste(database_url: str, *arguments: object, **settings: object) -> None:
    command = [*AFTERTASTE, *map(str, arguments)]
    subprocess.run(command, env=environment(database_url, **settings), check=True, stdout=subprocess.DEVNULL)


def community(recipe, size: float):
    return simulate(recipe, **{name: round(size * getattr(recipe, name)) for name in ("users", "items", "ratings")})


def in_child(function, *arguments):
    """In a new process, whose memory is its own."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def timed(command: list[str], env: dict[str, str] | None = None) -> tuple[float, float, float]:
    """Seconds, the command's own CPU seconds, and its peak memory in MB.

    Linux reports a child's peak as no less than its parent's was, so keep the caller small.
    """
    start = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def import_community(database_url: str, site, folder: Path) -> None:
    files = write_files(site, folder)
    aftertaste(database_url, "import", files["ratings"], "--items", files["items"], "--scale", site.scale)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@dataclass
class Server:
    url: str
    process: subprocess.Popen

    def client(self) -> httpx.Client:
        return httpx.Client(base_url=self.url, headers={"Authorization": f"Bearer {KEY}"}, timeout=120, trust_env=False)

    def wait_for(self, route: str, seconds: float = 300) -> None:
        deadline = time.monotonic() + seconds
        with self.client() as client:
            while self.process.poll() is None and time.monotonic() < deadline:
                try:
                    if client.get(route).status_code == 200:
                        return
                except httpx.TransportError:
                    pass
                time.sleep(0.05)
        raise RuntimeError(f"The server never answered {route}.")


@contextmanager
def listening(command: list[str], log: Path, env: dict[str, str] | None = None):
    """Runs a command that takes `--port`, and stops it afterwards."""
    port = free_port()
    with (
        log.open("a") as output,
        subprocess.Popen([*command, "--port", str(port)], env=env, stdout=output, stderr=output) as process,
    ):
        try:
            yield Server(f"http://127.0.0.1:{port}", process)
        finally:
            process.terminate()


@contextmanager
def plain_server(application: str, folder: Path, database_url: str):
    """A rival's FastAPI application, as `module:name` in this folder."""
    command = [sys.executable, "-m", "uvicorn", application, "--app-dir", str(Path(__file__).parent), "--no-access-log"]
    with listening(command, folder / "plain.log", environment(database_url)) as server:
        server.wait_for("/openapi.json")
        yield server


def serving(database_url: str, log: Path, *arguments: str):
    return listening([*AFTERTASTE, "serve", *arguments], log, environment(database_url))
