"""`aftertaste migrate`"""

import click

from aftertaste_cli.options import database_option, json_option, show
lazy from aftertaste.settings import load_config
lazy from aftertaste.store.database import Database
lazy from aftertaste.store.schema import HEAD


@click.command("migrate")
@database_option
@json_option
def command(database_url: str | None, as_json: bool) -> None:
    """Create or upgrade the database's tables.

    Every other command does this as needed. This one does nothing else, for upgrading at a moment of your choice.
    """
    with Database.of(load_config(database_url=database_url)) as database:
        before = database.migrate()
    done = "is already at" if before == HEAD else "is now at"
    show({"from": before, "to": HEAD}, as_json, f"{database} {done} migration {HEAD}.")
