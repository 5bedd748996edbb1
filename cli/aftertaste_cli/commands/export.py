from functools import partial
from typing import Any, TextIO

import click

from aftertaste.values import check_id, parse_time
from aftertaste_cli.options import connect, database_option, json_option, progress_bar, show
lazy from aftertaste.files.writing import write_table
lazy from aftertaste.queries.filters import Filters
lazy from aftertaste.queries.where import parse_conditions
lazy from aftertaste.settings import load_config
lazy from aftertaste.store.state import read_state
lazy from aftertaste.store.tokens import DEFAULT_PLACEMENT
lazy from aftertaste.transfer import exporting


@click.command("export", short_help="Write recommendations, levels, ratings or items to a file.")
@click.argument("what", type=click.Choice(["recommendations", "levels", "ratings", "items"]))
@click.argument("file")
@click.option("--limit", type=click.IntRange(1, 10_000), default=10, show_default=True, help="Items for each user.")
@click.option("--at", metavar="TIME", help="The moment that recommendations and levels are for.  [default: now]")
@click.option("--user", metavar="ID", multiple=True, help="Only these users. Repeat it, as the filters too.")
@click.option("--users", type=click.File(encoding="utf-8-sig"), help="Only the users in this file, one id a line.")
@click.option("--placement", metavar="NAME", help="Where the lists will be shown, such as email.")
@click.option("--category", metavar="NAME", multiple=True, help="Only items in any of these.")
@click.option("--exclude-category", metavar="NAME", multiple=True, help="No item in any of these.")
@click.option("--exclude", metavar="ID", multiple=True, help="Items to leave out.")
@click.option("--candidate", metavar="ID", multiple=True, help="Rank only these items.")
@click.option("--where", metavar="CONDITION", multiple=True, help="On an attribute, such as 'abv<=7'.")
@click.option("--min-rating", type=float, help="The lowest predicted rating to list.")
@click.option("--level", type=int, help="List as if at this level: 1 is a beginner.")
@click.option("--variety", is_flag=True, help="Spread each list over categories.")
@database_option
@json_option
def command(
    what: str,
    file: str,
    limit: int,
    at: str | None,
    user: tuple[str, ...],
    users: TextIO | None,
    database_url: str | None,
    as_json: bool,
    **lists: Any,
) -> None:
    """Write everyone's recommendations or levels, or all ratings or items, to FILE.

    FILE ends in .csv, .tsv, .csv.gz or .parquet; `-` is CSV on standard output. `import` reads ratings and items back.
    """
    if (at is not None or user or users) and what in ("ratings", "items"):
        raise click.UsageError("--at, --user and --users are for recommendations and levels.")
    if any(lists.values()) and what != "recommendations":
        raise click.UsageError("--placement and the filters are for recommendations.")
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
            moment = None if at is None else parse_time(at, future=True)
            live = exporting.LiveModel(database, moment, _asked_for(user, users))
            table = (
                live.levels(progress) if what == "levels" else live.recommendations(limit, progress, *_lists(**lists))
            )
            rows = write_table(file, table)
            facts["model_version"], remark = live.version, f" They come from model {live.version}."
    if file != "-":
        show({"file": file, "rows": rows, **facts}, as_json, f"Wrote {rows:,} rows of {what} to {file}.{remark}")


def _asked_for(named: tuple[str, ...], file: TextIO | None) -> list[str] | None:
    if file is None and not named:
        return None
    try:
        lines = [line.rstrip("\r\n") for line in file or () if line.strip()]
    except UnicodeError:
        raise click.BadParameter("The file is not text in UTF-8.", param_hint="--users") from None
    return list(map(check_id, dict.fromkeys([*named, *lines])))


def _lists(
    placement: str | None, category: tuple[str, ...], candidate: tuple[str, ...], where: tuple[str, ...], **rest: Any
) -> tuple[Filters, str, float]:
    filters = Filters(category or None, candidates=candidate or None, where=parse_conditions(where), **rest)
    return filters, placement or DEFAULT_PLACEMENT, load_config().control_share
