"""Reviews, corrections and erasures; key scopes; rollback and pruning; schedulers and findings."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def _number(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, primary_key=True, autoincrement=False)


def _flag(name: str) -> sa.Column[bool]:
    return sa.Column(name, sa.Boolean, nullable=False, server_default=sa.false())


def _rating_key() -> list[sa.Column[Any]]:
    return [_number("user_num"), _number("item_num"), sa.Column("time", sa.BigInteger, primary_key=True)]


def upgrade() -> None:
    op.add_column("state", _flag("held"))
    op.add_column("state", sa.Column("erasure_salt", sa.LargeBinary))
    op.execute(sa.text("UPDATE state SET erasure_salt = :salt").bindparams(salt=secrets.token_bytes(32)))
    op.add_column("items", _flag("deleted"))
    op.add_column("items", _flag("edited"))
    # Keys from before there were scopes could do everything.
    op.add_column("keys", sa.Column("scope", sa.Text, nullable=False, server_default="admin"))
    op.add_column("keys", sa.Column("revoked_at", sa.BigInteger))
    op.add_column("models", _flag("pruned"))
    op.add_column("models", sa.Column("replaced", sa.Integer))
    op.execute(
        "UPDATE models SET replaced = (SELECT max(earlier.version) FROM models AS earlier"
        " WHERE earlier.version < models.version AND earlier.published_at IS NOT NULL)"
    )
    op.create_table(
        "rating_details",
        *_rating_key(),
        sa.Column("aspects", sa.Text),
        sa.Column("review", sa.Text),
        sa.Column("helpful", sa.Integer),
        sa.Column("votes", sa.Integer),
    )
    op.create_table("rating_marks", *_rating_key(), sqlite_with_rowid=False)
    op.create_table(
        "erasures",
        sa.Column("marker", sa.LargeBinary, primary_key=True),
        sa.Column("time", sa.BigInteger, nullable=False),
    )
    op.create_table(
        "schedulers",
        sa.Column("holder", sa.Text, primary_key=True),
        sa.Column("alive_until", sa.BigInteger, nullable=False),
        sa.Column("next_run_at", sa.BigInteger),
    )
    op.create_table(
        "findings",
        _number("version"),
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("data", sa.LargeBinary, nullable=False),
    )
