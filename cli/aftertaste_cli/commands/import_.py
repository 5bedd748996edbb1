import signal
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from aftertaste_cli.options import connect, database_option, json_option, progress_bar, show
lazy from aftertaste.files.options import ImportOptions
lazy from aftertaste.files.parse.columns import parse_columns
lazy from aftertaste.model.data.scale import Scale
lazy from aftertaste.transfer.importing import import_files


@click.command("import", short_help="Load ratings, items and events from files.")
@click.argument("ratings", required=False)
@click.option("--items", metavar="FILE", help="Items with their names, categories and attributes.")
@click.option("--events", metavar="FILE", help="What people were shown, viewed, saved, tried or dismissed.")
@click.option("--scale", metavar="LOW:HIGH", help="The file's scale.  [default: the deployment's, or inferred]")
@click.option("--widen", is_flag=True, help="Widen the deployment's scale to hold the file's.")
@click.option("--unrated", metavar="VALUE", help="The rating that means not rated, such as 0. Its rows are left out.")
@click.option("--user", metavar="ID", help="Whose rows these are, in a file with no user column.")
@click.option("--anonymous", metavar="ID", multiple=True, help="A user that stands for many. Its rows are left out.")
@click.option("--columns", metavar="ROLE=COLUMN,...", help="Such as user=usr,item=2: any that are not recognised.")
@click.option("--item-columns", metavar="ROLE=COLUMN,...", help="The same for the items file.")
@click.option("--event-columns", metavar="ROLE=COLUMN,...", help="The same for the events file.")
@click.option("--event-kind", metavar="KIND", help="The kind of every event, in a file with no such column.")
@click.option("--category-separator", metavar="TEXT", help="What parts categories. '|' keeps commas in their names.")
@click.option(
    "--dates",
    type=click.Choice(["day-first", "month-first", "year-first", "unix"]),
    help="How to read dates like 03/04/2020. unix takes every number as Unix time.",
)
@click.option("--row-order", is_flag=True, help="The file has no times, and its rows are in time order.")
@click.option("--encoding", help="Such as cp1250.  [default: told from the text]")
@click.option("--sheet", help="The workbook's sheet of ratings.")
@click.option("--item-sheet", help="The workbook's sheet of items.")
@click.option("--event-sheet", help="The workbook's sheet of events.")
@click.option("--overwrite", is_flag=True, help="Also undo corrections and deletions that were made through the API.")
@click.option("--dry-run", is_flag=True, help="Show the columns, a few rows and the summary, and store nothing.")
@click.option("--rejects", type=click.Path(dir_okay=False, path_type=Path), help="List the rejected rows in this CSV.")
@database_option
@json_option
def command(
    ratings: str | None,
    items: str | None,
    events: str | None,
    scale: str | None,
    anonymous: tuple[str, ...],
    columns: str | None,
    item_columns: str | None,
    event_columns: str | None,
    overwrite: bool,
    dry_run: bool,
    rejects: Path | None,
    database_url: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Load the file RATINGS, --items or --events, or several at once, all or nothing. `-` is standard input.

    Reads CSV, TSV, MovieLens `::`, xlsx, Parquet, JSON, JSON Lines and the paper's corpora, plain or packed.
    """
    if not (files := [each for each in (ratings, items, events) if each is not None]):
        raise click.UsageError("Give a ratings file, --items FILE or --events FILE.")
    if files.count("-") > 1:
        raise click.UsageError("Only one file can come from standard input.")
    if rejects and rejects.resolve() in [Path(each).resolve() for each in files]:
        raise click.UsageError("--rejects would overwrite the file being imported.")

    options = ImportOptions(
        columns=parse_columns(columns),
        item_columns=parse_columns(item_columns),
        event_columns=parse_columns(event_columns),
        anonymous=anonymous or None,
        scale=Scale.parse(scale) if scale else None,
        **reading,
    )
    # Stop as on Ctrl-C, so that temporary copies of people's ratings are removed.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with connect(database_url) as database, progress_bar() as progress:
            summary = import_files(
                database,
                ratings,
                items,
                options,
                events=events,
                overwrite=overwrite,
                dry_run=dry_run,
                rejects=rejects,
                progress=progress,
            )
    finally:
        signal.signal(signal.SIGTERM, previous)
    show(asdict(summary), as_json, str(summary))
