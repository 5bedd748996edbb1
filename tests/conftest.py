"""Real databases for the tests, built by the real migrations: SQLite always, and Postgres where one is named."""

import os
import secrets
import shutil
from pathlib import Path

import psycopg
import pytest
from sqlalchemy import make_url

from aftertaste.store import schema
from aftertaste.store.database import Database

POSTGRES_URL = os.environ.get("AFTERTASTE_TEST_POSTGRES_URL")

# A developer's own settings must not point a test at their data. This also covers the tests' child processes.
for variable in [name for name in os.environ if name.startswith("AFTERTASTE_") and "_TEST_" not in name]:
    del os.environ[variable]


class Databases:
    """Makes databases of either kind, each a copy of one that was migrated once."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._templates: dict[str, str] = {}
        self._on_server: set[str] = set()
        self._spare: list[str] = []

    def create(self, kind: str, migrated: bool = True) -> str:
        """The URL of a new database. `kind` is "sqlite" or "postgres"."""
        if not migrated:
            return self._new(kind, None)
        if kind == "postgres" and self._spare:
            return self._spare.pop()
        if kind not in self._templates:
            self._templates[kind] = self._new(kind, None)
            with Database(self._templates[kind]) as database:
                database.migrate()
        return self.copy(self._templates[kind])

    def encoded(self, encoding: str) -> str:
        """An empty Postgres database that is not in UTF-8."""
        return self._new("postgres", None, f"'{encoding}' LOCALE 'C'")

    def copy(self, url: str) -> str:
        """A copy of a database that nothing is connected to."""
        return self._new("sqlite" if url.startswith("sqlite") else "postgres", make_url(url).database)

    def recycle(self, url: str) -> None:
        """Empty a migrated database for the next test. Postgres takes far longer to drop one and create another."""
        if url not in self._on_server:
            return
        with psycopg.connect(url, autocommit=True) as connection:
            connection.execute(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE datname = current_database() AND pid <> pg_backend_pid();"
                + "".join(f"DELETE FROM {table};" for table in schema.metadata.tables)
                + "INSERT INTO counters VALUES (1, 0, 0, 0);"
                "INSERT INTO state (id, catalogue_revision, keys_revision, erasure_salt) VALUES (1, 0, 0, 'salt')"
            )
        self._spare.append(url)

    def drop(self, url: str) -> None:
        if url in self._on_server:
            self._on_server.remove(url)
            self._execute(f"DROP DATABASE {make_url(url).database} WITH (FORCE)")

    def drop_all(self) -> None:
        for url in list(self._on_server):
            self.drop(url)

    def _new(self, kind: str, template: str | None, encoding: str = "'UTF8'") -> str:
        name = f"aftertaste_test_{secrets.token_hex(6)}"
        if kind == "sqlite":
            path = self._folder / f"{name}.db"
            if template:
                shutil.copy(template, path)
            return f"sqlite:///{path}"
        if not POSTGRES_URL:
            pytest.skip("needs Postgres: set AFTERTASTE_TEST_POSTGRES_URL to a server where databases may be created")
        self._execute(f"CREATE DATABASE {name} TEMPLATE {template or 'template0'} ENCODING {encoding}")
        url = make_url(POSTGRES_URL).set(database=name).render_as_string(hide_password=False)
        self._on_server.add(url)
        return url

    @staticmethod
    def _execute(statement: str) -> None:
        with psycopg.connect(POSTGRES_URL, autocommit=True) as connection:
            connection.execute(statement)


@pytest.fixture(scope="session")
def databases(tmp_path_factory):
    made = Databases(tmp_path_factory.mktemp("databases"))
    yield made
    made.drop_all()


@pytest.fixture(scope="session", params=["sqlite", "postgres"])
def database_kind(request):
    return request.param


@pytest.fixture
def database_url(databases, database_kind):
    """A migrated database with nothing in it, once on SQLite and once on Postgres."""
    url = databases.create(database_kind)
    yield url
    databases.recycle(url)


@pytest.fixture
def database(database_url):
    with Database(database_url) as opened:
        yield opened


@pytest.fixture
def sqlite_url(databases):
    return databases.create("sqlite")


@pytest.fixture
def postgres_url(databases):
    url = databases.create("postgres")
    yield url
    databases.recycle(url)


def pytest_sessionfinish(session):
    """CI sets AFTERTASTE_TEST_NO_SKIPS, so that a missing server or browser cannot pass for success."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if os.environ.get("AFTERTASTE_TEST_NO_SKIPS") and reporter and reporter.stats.get("skipped"):
        reporter.write_line("\nTests were skipped, which AFTERTASTE_TEST_NO_SKIPS forbids.", red=True)
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
