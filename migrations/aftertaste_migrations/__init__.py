"""Alembic migrations, shipped in the wheel. They only go up: the way back is a backup."""

from alembic import command
from alembic.config import Config
from sqlalchemy import Connection


def upgrade(connection: Connection, target: str) -> None:
    """Run the migrations up to `target`, inside the caller's transaction."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", f"{__name__}:")
    command.upgrade(config, target)
