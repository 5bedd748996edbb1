"""The latest imports, and what is needed to take each back."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("ratings", sa.Column("import_id", sa.Integer))
    op.create_table(
        "imports",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("files", sa.Text, nullable=False),
        sa.Column("created_at", sa.BigInteger, nullable=False),
        sa.Column("undone_at", sa.BigInteger),
        *(sa.Column(name, sa.BigInteger, nullable=False) for name in ("ratings", "events", "items")),
        sa.Column("scale", sa.Text),
        sa.Column("scale_before", sa.Text),
    )
    op.create_table(
        "replaced_ratings",
        sa.Column("user_num", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("item_num", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("time", sa.BigInteger, primary_key=True),
        sa.Column("replaced_by", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("rating", sa.Double),
        sa.Column("import_id", sa.Integer),
        sa.Column("aspects", sa.Text),
        sa.Column("review", sa.Text),
        sa.Column("helpful", sa.Integer),
        sa.Column("votes", sa.Integer),
        sa.Column("marked", sa.Boolean, nullable=False, server_default=sa.false()),
    )
    op.create_table(
        "replaced_items",
        sa.Column("replaced_by", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("item_num", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("before", sa.Text),
        sa.Column("after", sa.Text),
        sqlite_with_rowid=False,
    )
