import pytest

from aftertaste.settings import Config
from aftertaste.store.database import Database
from aftertaste.store.ratings import Rating
from tests.service.deployment import community, site, trained_url  # noqa: F401


@pytest.fixture(scope="session")
def ratings(community):  # noqa: F811
    """The community's ratings, as they would be posted."""
    rows, users, items = community.timelines, community.user_ids, community.item_ids
    columns = zip(rows.user.tolist(), rows.item.tolist(), rows.rating.tolist(), rows.time.tolist(), strict=True)
    return [Rating(users[user], items[item], round(rating, 4), time) for user, item, rating, time in columns]


@pytest.fixture
def config(trained_url):  # noqa: F811
    """The settings of a deployment whose model 1 is live."""
    return Config(database_url=trained_url)


@pytest.fixture
def trained(config):
    with Database.of(config) as database:
        yield database
