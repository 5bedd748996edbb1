"""Events and their counts, attributes, merges and the time of each erasure. A stored level may have no confidence."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def _count(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, server_default=sa.text("0"))


def upgrade() -> None:
    with op.batch_alter_table("user_levels", table_kwargs={"sqlite_with_rowid": False}) as table:
        table.alter_column("confidence", existing_type=sa.Double, nullable=True)
    op.add_column("items", sa.Column("attributes", sa.Text))
    op.add_column("users", sa.Column("shown_revision", sa.BigInteger, nullable=False, server_default=sa.text("0")))
    merged = sa.text("merged_into IS NOT NULL")
    for name in ("users", "items"):
        op.add_column(name, sa.Column("merged_into", sa.Integer))
        op.create_index(f"{name}_merged_into_idx", name, ["merged_into"], postgresql_where=merged, sqlite_where=merged)
    op.add_column("erasures", sa.Column("erased_at", sa.BigInteger))
    op.add_column("erasures", sa.Column("times_ahead", sa.Text))
    op.execute("UPDATE erasures SET erased_at = time")
    op.create_table(
        "events",
        sa.Column("user_num", sa.Integer),
        sa.Column("kind", sa.SmallInteger),
        sa.Column("time", sa.BigInteger),
        sa.Column("item_num", sa.Integer),
        sa.Column("placement", sa.Text, nullable=False),
        _flag("deleted"),
        sa.Column("import_id", sa.Integer),
        sa.PrimaryKeyConstraint("user_num", "kind", "time", "item_num", postgresql_include=["deleted"]),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "shown",
        sa.Column("user_num", sa.Integer),
        sa.Column("item_num", sa.Integer),
        sa.Column("time", sa.BigInteger),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("placement", sa.Text),
        _flag("control"),
        sa.Column("import_id", sa.Integer),
        sa.PrimaryKeyConstraint(
            "user_num", "time", "item_num", "placement", postgresql_include=["revision", "control"]
        ),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "shown_counts",
        sa.Column("user_num", sa.Integer),
        sa.Column("day", sa.Integer),
        sa.Column("placement", sa.Text),
        sa.Column("control", sa.Boolean),
        *map(_count, ("shown", "viewed", "tried", "rated", "liked")),
        sa.PrimaryKeyConstraint("user_num", "day", "placement", "control"),
        sqlite_with_rowid=False,
    )
