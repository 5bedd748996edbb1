"""`aftertaste schedule`"""

import logging
import signal
import time
from contextlib import suppress

import click

from aftertaste_cli.options import connect, database_option, json_option, show
from aftertaste_cli.records import as_fields, when
lazy from aftertaste.settings import load_config
lazy from aftertaste.store.runs import scheduler_status
lazy from aftertaste_trainer.scheduler import logger, running_schedule


@click.command("schedule")
@click.option("--cron", "schedule", help="Five cron fields.  [default: AFTERTASTE_SCHEDULE, or '30 2 * * *']")
@click.option("--timezone", help="Such as Europe/Berlin.  [default: AFTERTASTE_TIMEZONE, or UTC]")
@click.option("--check", is_flag=True, help="Only say whether a scheduler is running, and exit with 1 if none is.")
@database_option
@json_option
def command(schedule: str | None, timezone: str | None, check: bool, database_url: str | None, as_json: bool) -> None:
    """Train on a schedule, until stopped.

    Also trains the first model as soon as there are ratings, catches up on a missed night, and answers "train now".
    """
    if check:
        _check(database_url, as_json)
        return

    config = load_config(database_url=database_url, schedule=schedule, timezone=timezone)
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logger.setLevel(config.log_level.upper())
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), running_schedule(config):
        logger.info("Training at '%s' (%s).", config.schedule, config.timezone)
        while True:
            time.sleep(60)


def _check(database_url: str | None, as_json: bool) -> None:
    with connect(database_url) as database:
        status = scheduler_status(database)
    if not status.running:
        raise click.ClickException("No scheduler is running.")
    show(as_fields(status), as_json, f"A scheduler is running. The next run is at {when(status.next_run_at)}.")
