"""What spares a request and the results from reading every kept `shown` again."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    for name in ("shown_rewritten", "tallied"):
        op.add_column("users", sa.Column(name, sa.BigInteger, nullable=False, server_default=sa.text("0")))
    op.create_table(
        "shown_tallies",
        sa.Column("user_num", sa.Integer),
        sa.Column("day", sa.Integer),
        sa.Column("placement", sa.Text),
        sa.Column("control", sa.Boolean),
        *(
            sa.Column(name, sa.Integer, nullable=False, server_default=sa.text("0"))
            for name in ("shown", "viewed", "tried", "rated", "liked")
        ),
        sa.PrimaryKeyConstraint("user_num", "day", "placement", "control"),
        sqlite_with_rowid=False,
    )
