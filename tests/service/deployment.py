"""A small trained deployment for tests of the service. To use it, import its fixtures into a conftest.py:

    from tests.service.deployment import community, site, trained_url  # noqa: F401

`site` is a private copy with a client. `running(url)` starts a real server on a database.
"""

import functools
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from fastapi.testclient import TestClient

from aftertaste.settings import Config
from aftertaste.simulation.community import simulate
from aftertaste.store.database import Database
from aftertaste.store.items import ItemChange, put_items
from aftertaste.store.ratings import Rating, post_ratings
from aftertaste_service.app import create_app
from aftertaste_trainer.nightly import train_now

KEY = "a-key-for-the-tests-only"
AUTHORISED = {"Authorization": f"Bearer {KEY}"}

_trained = {}  # by kind of database, so that every conftest.py that imports the fixtures shares the work


@functools.cache
def small_community():
    """Simulated, with known levels and shifts."""
    return simulate(users=150, items=160, ratings=9_000, seed=1, pace=10, shift=0.7, noise=0.3)


def load(database, community):
    """Store a community, so that its users and items keep their numbers."""
    rows, users, items = community.timelines, community.user_ids, community.item_ids
    named = zip(items, community.item_names, community.item_styles, strict=True)
    put_items(database, [ItemChange(item, name, [style]) for item, name, style in named])
    columns = zip(rows.user.tolist(), rows.item.tolist(), rows.rating.tolist(), rows.time.tolist(), strict=True)
    post_ratings(database, [Rating(users[u], items[i], round(rating, 4), t) for u, i, rating, t in columns])


def until(condition, seconds=60):
    """Wait for something that happens in the background. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def path(*segments):
    return "/" + "/".join(quote(str(segment), safe="").replace(".", "%2E") for segment in segments)


@dataclass
class Site:
    client: httpx.Client  # with an admin key
    store: Database
    settings: Config

    def get(self, *segments, **params):
        reply = self.client.get(path(*segments), params=params)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def listed(self, *segments, **params):
        return [row["item"] for row in self.get(*segments, **params)["items"]]

    def rate(self, *rows):
        """Each row is (user, item, rating) or (user, item, rating, time)."""
        ratings = [dict(zip(("user", "item", "rating", "time"), row, strict=False)) for row in rows]
        reply = self.client.post("/ratings", json={"ratings": ratings})
        assert reply.status_code == 200, reply.text
        return reply.json()

    def post(self, *segments, **body):
        reply = self.client.post(path(*segments), json=body)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def report(self, *rows):
        """Each row is (user, item, kind), and may go on with a time and a list."""
        fields = ("user", "item", "kind", "time", "list")
        return self.post("events", events=[dict(zip(fields, row, strict=False)) for row in rows])

    def train(self, **settings):
        """Train, and wait until the new model serves."""
        run = train_now(self.store, self.settings.model_copy(update=settings))
        assert run.status == "published", run.reason
        self.await_model(run.version)
        return run.version

    def await_model(self, version):
        until(lambda: self.client.get("/health/ready").json().get("model_version") == version)


@contextmanager
def site_on(url, demo=False, **settings):
    """One worker, in this process. Two on the same URL share nothing but the database."""
    config = Config(database_url=url, api_key=KEY, **settings)
    with (
        Database.of(config) as store,
        TestClient(create_app(config, demo=demo), base_url="http://localhost", headers=AUTHORISED) as client,
    ):
        yield Site(client, store, config)


def train_once(databases, kind, model="bayesian"):
    """The URL of a database with the community and model 1. Copy it; do not connect to it."""
    if (kind, model) not in _trained:
        url, community = databases.create(kind), small_community()
        with Database(url, scale=community.scale) as database:
            load(database, community)
            assert train_now(database, Config(database_url=url, model=model)).status == "published"
        _trained[kind, model] = url
    return _trained[kind, model]


@pytest.fixture(scope="session")
def community():
    return small_community()


@pytest.fixture
def trained_url(databases, database_kind):
    """A private copy of the trained database, once on SQLite and once on Postgres."""
    url = databases.copy(train_once(databases, database_kind))
    yield url
    databases.drop(url)


@pytest.fixture
def site(trained_url):
    with site_on(trained_url) as opened:
        opened.await_model(1)
        yield opened


@dataclass
class Server:
    url: str
    process: subprocess.Popen
    client: httpx.Client  # with an admin key
    log_path: Path

    @property
    def log(self):
        return self.log_path.read_text()

    def answers(self, route):
        assert self.process.poll() is None, self.log
        assert '"level": "error"' not in self.log, self.log
        try:
            return self.client.get(route).status_code == 200
        except httpx.TransportError:
            return False


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def running(database_url, *arguments, wait_for="/health/ready", **variables):
    """`aftertaste serve` on loopback, with the schedule unless `--no-schedule` is among the arguments."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "aftertaste_cli", "serve", "--port", str(port), *arguments]
    environment = {**os.environ, "AFTERTASTE_DATABASE_URL": database_url, "AFTERTASTE_API_KEY": KEY, **variables}
    with (
        tempfile.NamedTemporaryFile("a") as log,
        subprocess.Popen(command, env=environment, stdout=log, stderr=log) as process,
        httpx.Client(base_url=url, headers=AUTHORISED, timeout=60, trust_env=False) as client,
    ):
        server = Server(url, process, client, Path(log.name))
        try:
            until(lambda: server.answers(wait_for), 180)
            yield server
        finally:
            client.close()
            process.terminate()
