"""A stored level may have no confidence, as under the paper's model."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    with op.batch_alter_table("user_levels", table_kwargs={"sqlite_with_rowid": False}) as table:
        table.alter_column("confidence", existing_type=sa.Double, nullable=True)
