"""`aftertaste serve`."""

import sys
from contextlib import nullcontext, suppress
lazy from logging.config import dictConfig

import click

from aftertaste_cli.options import database_option
lazy from aftertaste.settings import Config, load_config
lazy from aftertaste.store.database import Database
lazy from aftertaste.store.errors import DatabaseUnavailable
lazy from aftertaste.store.keys import create_first_key
lazy from aftertaste_service import server
lazy from aftertaste_service.http import logs
lazy from aftertaste_trainer.scheduler import running_schedule


@click.command("serve")
@click.option("--host", help="The address to listen on.  [default: 127.0.0.1]")
@click.option("--port", type=int, help="[default: 8000]")
@click.option("--workers", type=int, help="Processes that answer requests.  [default: 1]")
@click.option("--no-schedule", is_flag=True, help="Leave training to `aftertaste schedule` or `aftertaste train`.")
@database_option
def command(
    host: str | None, port: int | None, workers: int | None, no_schedule: bool, database_url: str | None
) -> None:
    """Serve the API and the dashboard, and train every night."""
    config = load_config(host=host, port=port, workers=workers, database_url=database_url)
    server.check_address(config.host, config.port)
    server.exit_cleanly_on_sigterm()
    dictConfig(logs.configuration(config.log_level))
    with Database.of(config) as database:
        database.check()
    _show_first_key(config)
    with nullcontext() if no_schedule else running_schedule(config):
        server.serve(config)


def _show_first_key(config: Config) -> None:
    """On a terminal only: anywhere else the key would end up in a log."""
    with Database.of(config) as database, suppress(DatabaseUnavailable):  # the service itself waits out an outage
        if config.api_key is None and sys.stdout.isatty() and (secret := create_first_key(database)):
            click.echo(f"Here is an admin key. Keep it, since it is not shown again:\n\n    {secret}\n")
