"""What a released version stored, in a folder named for its commit. The samples never change."""

import json
import lzma
from pathlib import Path

import pytest
from sqlalchemy import make_url

from aftertaste.store.database import Database
from tests.deployment.processes import program, run


@pytest.fixture(scope="session", params=["3977e68"])
def release(request):
    return Path(__file__).parent / request.param


@pytest.fixture(scope="session")
def recorded(release, database_kind):
    """The deployment's key, the erased user's ratings, and the release's replies by model and group."""
    return json.loads(lzma.decompress((release / f"{database_kind}.json.xz").read_bytes()))


@pytest.fixture(scope="session")
def upgraded_url(release, databases, database_kind):
    """The release's database, restored and migrated. Copy it; do not connect to it."""
    url = databases.create(database_kind, migrated=False)
    if database_kind == "sqlite":
        Path(make_url(url).database).write_bytes(lzma.decompress((release / "database.sqlite.xz").read_bytes()))
    else:
        dump = lzma.decompress((release / "database.sql.xz").read_bytes()).decode()
        run([program("psql"), "--no-psqlrc", "--set", "ON_ERROR_STOP=1", url], input=dump, encoding="utf-8")
    with Database(url) as database:
        database.migrate()
    return url
