"""Alembic runs this file for each upgrade."""

from alembic import context

context.configure(connection=context.config.attributes["connection"], version_table="aftertaste_migration")
context.run_migrations()
