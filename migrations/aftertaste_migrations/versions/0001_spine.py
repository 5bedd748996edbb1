"""Ratings, items, runs, keys and snapshots."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=True, autoincrement=False)


def upgrade() -> None:
    outside_id = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
    state = op.create_table(
        "state",
        _number("id"),
        sa.Column("live_version", sa.Integer),
        sa.Column("catalogue_revision", sa.BigInteger, nullable=False),
        sa.Column("keys_revision", sa.BigInteger, nullable=False),
        sa.Column("scale_low", sa.Double),
        sa.Column("scale_high", sa.Double),
    )
    op.bulk_insert(state, [{"id": 1, "catalogue_revision": 0, "keys_revision": 0}])
    counters = op.create_table(
        "counters",
        _number("id"),
        sa.Column("users", sa.Integer, nullable=False),
        sa.Column("items", sa.Integer, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
    )
    op.bulk_insert(counters, [{"id": 1, "users": 0, "items": 0, "revision": 0}])
    op.create_table(
        "users",
        _number("user_num"),
        sa.Column("user_id", outside_id, nullable=False),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("user_id", name="users_user_id_key"),
    )
    op.create_table(
        "items",
        _number("item_num"),
        sa.Column("item_id", outside_id, nullable=False),
        sa.Column("name", sa.Text),
        sa.Column("categories", sa.Text, nullable=False, server_default=""),
        sa.Column("hidden", sa.Boolean, nullable=False, server_default=sa.false()),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.UniqueConstraint("item_id", name="items_item_id_key"),
    )
    op.create_index("items_revision_idx", "items", ["revision"])
    op.create_table(
        "ratings",
        sa.Column("user_num", sa.Integer),
        sa.Column("item_num", sa.Integer),
        sa.Column("time", sa.BigInteger),
        sa.Column("rating", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("user_num", "item_num", "time", postgresql_include=["rating"]),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "keys",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("digest", sa.LargeBinary, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "runs",
        _number("id"),
        sa.Column("cause", sa.Text, nullable=False),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("requested_at", sa.BigInteger, nullable=False),
        sa.Column("started_at", sa.BigInteger),
        sa.Column("finished_at", sa.BigInteger),
        sa.Column("lease_until", sa.BigInteger),
        sa.Column("revision", sa.BigInteger),
        sa.Column("stage", sa.Text),
        sa.Column("progress", sa.Double),
        sa.Column("settings", sa.JSON),
        sa.Column("metrics", sa.JSON),
        sa.Column("version", sa.Integer),
        sa.Column("reason", sa.Text),
    )
    op.create_index("runs_status_idx", "runs", ["status"])
    op.create_table(
        "models",
        _number("version"),
        sa.Column("run_id", sa.Integer),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("published_at", sa.BigInteger),
        sa.Column("format", sa.Integer, nullable=False),
        sa.Column("checksum", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "snapshot_chunks",
        _number("version"),
        _number("position"),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
    if op.get_bind().dialect.name == "postgresql":
        # Parameters hardly compress, and trying takes longer than the rest of the write.
        op.execute("ALTER TABLE snapshot_chunks ALTER data SET STORAGE EXTERNAL")
    op.create_table(
        "user_levels",
        _number("version"),
        _number("user_num"),
        sa.Column("level", sa.SmallInteger, nullable=False),
        sa.Column("ladder", sa.SmallInteger, nullable=False),
        sa.Column("confidence", sa.Double, nullable=False),
        sa.Column("ratings", sa.Integer, nullable=False),
        sa.Column("taste", sa.LargeBinary, nullable=False),
        sqlite_with_rowid=False,
    )
