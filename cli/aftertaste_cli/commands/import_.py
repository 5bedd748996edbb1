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


@click.command("import", short_help="Load ratings and items from files.")
@click.argument("ratings", required=False)
@click.option("--items", metavar="FILE", help="Items with their names and categories. May be given without RATINGS.")
@click.option("--scale", metavar="LOW:HIGH", help="The file's scale.  [default: the deployment's, or inferred]")
@click.option("--columns", metavar="ROLE=COLUMN,...", help="Such as user=usr,item=2: any that are not recognised.")
@click.option("--item-columns", metavar="ROLE=COLUMN,...", help="The same for item, name, categories and hidden.")
@click.option(
    "--dates", type=click.Choice(["day-first", "month-first", "year-first"]), help="How to read dates like 03/04/2020."
)
@click.option("--row-order", is_flag=True, help="The file has no times, and its rows are in time order.")
@click.option("--encoding", help="Such as cp1250.  [default: UTF-8, UTF-16 or Windows-1252]")
@click.option("--sheet", help="The workbook's sheet of ratings.")
@click.option("--item-sheet", help="The workbook's sheet of items.")
@click.option("--overwrite", is_flag=True, help="Also undo corrections and deletions that were made through the API.")
@click.option("--dry-run", is_flag=True, help="Show the column mapping and the summary, and store nothing.")
@click.option("--rejects", type=click.Path(dir_okay=False, path_type=Path), help="List the rejected rows in this CSV.")
@database_option
@json_option
def command(
    ratings: str | None,
    items: str | None,
    scale: str | None,
    columns: str | None,
    item_columns: str | None,
    overwrite: bool,
    dry_run: bool,
    rejects: Path | None,
    database_url: str | None,
    as_json: bool,
    **reading: Any,
) -> None:
    """Load the file RATINGS, all or nothing. `-` is standard input.

    Reads CSV, TSV, MovieLens `::`, xlsx, Parquet, JSON, JSON Lines and the paper's corpora, plain or gzipped.
    """
    if ratings is None and items is None:
        raise click.UsageError("Give a ratings file, --items FILE, or both.")
    if ratings == items == "-":
        raise click.UsageError("Only one file can come from standard input.")
    if rejects and rejects.resolve() in [Path(each).resolve() for each in (ratings, items) if each]:
        raise click.UsageError("--rejects would overwrite the file being imported.")

    options = ImportOptions(
        columns=parse_columns(columns),
        item_columns=parse_columns(item_columns),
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
                overwrite=overwrite,
                dry_run=dry_run,
                rejects=rejects,
                progress=progress,
            )
    finally:
        signal.signal(signal.SIGTERM, previous)
    show(asdict(summary), as_json, str(summary))
