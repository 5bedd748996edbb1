import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

from tests.dashboard.browsing import FLAGS, Tab, hosted
from tests.service.deployment import site, train_once, trained_url  # noqa: F401


# Playwright keeps an event loop running in this thread, which must not outlast these tests.
@pytest.fixture(scope="module")
def window():
    """Shared, since opening one is slow. Each test's server has a port, and so a storage, of its own."""
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=chromium, args=FLAGS) as opened:
        context = opened.new_context()
        context.new_page()  # keeps the window open between tests
        yield context


@pytest.fixture
def tab(window):
    """A test fails if its page logs an error, opens an alert, asks another host, or puts a key in an address."""
    opened = Tab(window)
    yield opened
    opened.page.close()
    assert opened.faults == []


@contextmanager
def _served(tab, url, proxied=False):
    with hosted(url, proxied=proxied) as served:
        yield served
        tab.page.close()  # or it would poll a server that has gone


@pytest.fixture
def trained(databases, tab):
    with _served(tab, databases.copy(train_once(databases, "sqlite"))) as served:
        served.await_model(1)
        yield served


@pytest.fixture
def deployed(trained_url, database_kind, tab):  # noqa: F811
    """Once on SQLite, and once on Postgres behind a proxy with a prefix."""
    with _served(tab, trained_url, proxied=database_kind == "postgres") as served:
        served.await_model(1)
        yield served


@pytest.fixture
def empty(sqlite_url, tab):
    with _served(tab, sqlite_url) as served:
        yield served


@pytest.fixture
def unfilled(database_url, database_kind, tab):
    """As `deployed`, with nothing in it."""
    with _served(tab, database_url, proxied=database_kind == "postgres") as served:
        yield served
