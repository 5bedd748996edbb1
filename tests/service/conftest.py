import pytest

from tests.service.deployment import community, site, site_on, train_once, trained_url  # noqa: F401


@pytest.fixture(scope="session")
def shared(databases, database_kind):
    """A trained site for the tests that change nothing."""
    with site_on(databases.copy(train_once(databases, database_kind))) as opened:
        opened.await_model(1)
        yield opened


@pytest.fixture
def empty(database_url):
    """A site with a scale of 1 to 5, and no ratings or model."""
    with site_on(database_url, scale="1:5") as opened:
        yield opened
