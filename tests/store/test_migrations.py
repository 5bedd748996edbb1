from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from aftertaste.store import schema
from aftertaste.store.numbering import number_users


def test_the_migrations_build_the_schema(database):
    with database.read() as connection:
        options = {"version_table": "aftertaste_migration", "compare_server_default": True}
        assert compare_metadata(MigrationContext.configure(connection, opts=options), schema.metadata) == []
    with database.write() as c:
        assert number_users(c, ["b", "a"]) == {"a": 0, "b": 1}
        assert number_users(c, ["b", "0"]) == {"0": 2, "b": 1}
