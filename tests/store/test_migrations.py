import hashlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import MetaData, inspect

from aftertaste.errors import AftertasteError
from aftertaste.model.data.scale import Scale
from aftertaste.store import items, keys, levels, models, ratings, runs, schema, snapshots, state, users
from aftertaste.store.database import Database


def test_the_migrations_build_the_schema(database):
    with database.read() as connection:
        options = {"version_table": "aftertaste_migration", "compare_server_default": True}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), schema.metadata) == []
        for name, table in schema.metadata.tables.items():
            built = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert built == table.primary_key.columns.keys()


def test_a_database_filled_at_the_first_migration_opens_whole(databases, database_kind):
    url = databases.create(database_kind, migrated=False)
    packed = snapshots.pack({"alpha": np.arange(5.0)}, 1)
    stored = {"created_at": 5, "published_at": 5, "format": 1, "checksum": packed.checksum, "size": len(packed.data)}
    level = {"level": 3, "ladder": 0, "confidence": 0.5, "ratings": 1, "taste": np.float32([1, 2]).tobytes()}
    rows = {
        "users": [{"user_num": 0, "user_id": "007", "revision": 1}],
        "items": [{"item_num": 0, "item_id": "Kölsch", "name": "Früh", "categories": "Ale|Pale", "revision": 2}],
        "ratings": [{"user_num": 0, "item_num": 0, "time": 1000, "rating": 4.25}],
        "keys": [{"id": "k", "name": "site", "digest": hashlib.sha256(b"secret").digest(), "created_at": 3}],
        "runs": [{"id": 1, "cause": "manual", "status": "published", "requested_at": 4, "metrics": {"mse": 0.2}}],
        "models": [{"version": version, "run_id": 1, **stored} for version in (1, 2)],
        "snapshot_chunks": [{"version": version, "position": 0, "data": packed.data.tobytes()} for version in (1, 2)],
        "user_levels": [{"version": 2, "user_num": 0, **level}],
    }
    with Database(url) as old:
        old.migrate("0001")
        with old._writers.begin() as connection:
            then = MetaData()
            then.reflect(connection)
            assert "erasures" not in then.tables
            for name, values in rows.items():
                connection.execute(then.tables[name].insert(), values)
            connection.exec_driver_sql("UPDATE counters SET users = 1, items = 1, revision = 2")
            connection.exec_driver_sql(
                "UPDATE state SET live_version = 2, catalogue_revision = 2, scale_low = 1, scale_high = 5"
            )

    with Database(url) as database:
        assert state.read_state(database) == state.State(2, 2, 0, Scale(1, 5), held=False)
        assert users.export_user(database, "007").ratings == [ratings.Rating("007", "Kölsch", 4.25, 1000)]
        assert items.get_item(database, "Kölsch") == (0, "Kölsch", "Früh", ("Ale", "Pale"), False, False, {}, None)
        assert keys.load_keyring(database).scope_of("secret") == "admin"
        assert runs.get_run(database, 1).metrics == {"mse": 0.2}
        assert models.fallback_versions(database) == [2, 1]
        assert snapshots.load_arrays(database, 2)[1]["alpha"].tolist() == [0, 1, 2, 3, 4]
        assert levels.read_user_levels(database, 2).taste.tolist() == [[1, 2]]
        ratings.post_ratings(database, [ratings.Rating("new", "Kölsch", 3, 1000, review="Crisp")])
        assert users.user_num(database, "new") == 1
        assert users.erase_user(database, "007") == 1


def test_of_several_that_start_together_one_migrates(databases, database_kind):
    url = databases.create(database_kind, migrated=False)

    def start(_):
        with Database(url) as database:
            return database.migrate()

    with ThreadPoolExecutor(4) as pool:
        assert Counter(pool.map(start, range(4))) == {None: 1, schema.HEAD: 3}


def test_a_later_releases_database_is_refused(sqlite_url):
    with Database(sqlite_url) as database, database.write() as connection:
        connection.exec_driver_sql("UPDATE aftertaste_migration SET version_num = '9999'")
    with Database(sqlite_url) as database, pytest.raises(AftertasteError, match="later release"):
        database.prepare()
