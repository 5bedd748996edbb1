from functools import partial

import click

from aftertaste.values import parse_time
from aftertaste_cli.options import connect, database_option, json_option, progress_bar, show
lazy from aftertaste.files.writing import write_table
lazy from aftertaste.store.state import read_state
lazy from aftertaste.transfer import exporting


@click.command("export", short_help="Write recommendations, levels, ratings or items to a file.")
@click.argument("what", type=click.Choice(["recommendations", "levels", "ratings", "items"]))
@click.argument("file")
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True, help="Items for each user.")
@click.option("--at", metavar="TIME", help="The moment that recommendations and levels are for.  [default: now]")
@database_option
@json_option
def command(what: str, file: str, limit: int, at: str | None, database_url: str | None, as_json: bool) -> None:
    """Write everyone's recommendations or levels, or all ratings or items, to FILE.

    FILE ends in .csv, .tsv, .csv.gz or .parquet; `-` is CSV on standard output. `import` reads ratings and items back.
    """
    if at is not None and what in ("ratings", "items"):
        raise click.UsageError("--at is for recommendations and levels.")
    if as_json and file == "-":
        raise click.UsageError("--json needs standard output for itself. Name a file.")

    with connect(database_url) as database, progress_bar() as bar:
        progress = partial(bar, f"Writing {what}")
        facts: dict[str, object] = {}
        if what == "items":
            rows, remark = write_table(file, exporting.items_table(database)), ""
        elif what == "ratings":
            rows, scale = write_table(file, exporting.ratings_table(database, progress)), read_state(database).scale
            facts["scale"], remark = (str(scale), f" Their scale is {scale}.") if scale else (None, "")
        else:
            live = exporting.LiveModel(database, None if at is None else parse_time(at, future=True))
            rows = write_table(
                file, live.levels(progress) if what == "levels" else live.recommendations(limit, progress)
            )
            facts["model_version"], remark = live.version, f" They come from model {live.version}."
    if file != "-":
        show({"file": file, "rows": rows, **facts}, as_json, f"Wrote {rows:,} rows of {what} to {file}.{remark}")
