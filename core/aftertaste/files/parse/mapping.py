"""Which column of a ratings file plays which role, aspects included."""

import re
from dataclasses import replace

import polars as pl

from aftertaste.files.formats.table import Table, plain_name
from aftertaste.files.options import ImportOptions
from aftertaste.files.parse.columns import columns_error, match_columns, named_column
from aftertaste.files.parse.roles import ASPECTS, RATING_ROLES

ASPECT = "aspect."

_IN_ORDER = ("user", "item", "rating", "time")
# A spreadsheet dates a bare time of day at the end of 1899.
CLOCK = r"^(?:1899-12-3\d )?(\d{1,2}:\d\d.*)"
_NO_TIME = (
    "Levels come from the order of each person's ratings, so times are needed. If row order is time order, say so with"
    " --row-order."
)


def map_ratings(table: Table, sample: pl.DataFrame, options: ImportOptions) -> dict[str, str]:
    given = {role: column for role, column in options.columns.items() if not role.startswith(ASPECT)}
    if not table.has_header:
        given = _by_position(table, sample, given)
    elif "time" not in given:
        given = _date_and_clock(table, sample) | given
    roles = [replace(role, required=False) if role.name == "time" else role for role in RATING_ROLES]
    found = match_columns(table, roles, given | {"time": ""} if options.row_order else given)
    if "time" not in found and not options.row_order:
        raise columns_error(table, f"No column is clearly the time. {_NO_TIME}", "Or name it: --columns time=COLUMN")
    if "helpful" not in found:
        found.pop("votes", None)
    free = [column for column in table.columns if column not in found.values()]
    if not found.keys() & {"name", "text"}:
        # Beside a review, a title is the review's own.
        found.update(("name", column) for column in free if plain_name(column) == "title")
    aspects = {ASPECT + aspect: column for column in free if (aspect := _aspect_of(column))}
    for role, column in options.columns.items():
        if role.startswith(ASPECT):
            aspects[role] = column and named_column(table, column, "--columns")
    return found | {role: column for role, column in aspects.items() if column}


def _by_position(table: Table, sample: pl.DataFrame, given: dict[str, str]) -> dict[str, str]:
    taken = {named_column(table, column, "--columns") for column in given.values() if column}
    free = [column for column in table.columns if column not in taken]
    assumed = dict(zip((role for role in _IN_ORDER if role not in given), free, strict=False))
    if any(sample[column].count() for column in table.columns[len(_IN_ORDER) :]) and assumed.keys() & {
        "user",
        "item",
        "rating",
    }:
        raise columns_error(
            table,
            "There are too many columns to guess.",
            "Name them, like this: --columns user=1,item=2,rating=3,time=4",
        )
    note = f"{table.name} has no header, so its columns were taken in the order {', '.join(assumed)}."
    if assumed and note not in table.notes:
        table.notes.append(note)
    return assumed | given


def _date_and_clock(table: Table, sample: pl.DataFrame) -> dict[str, str]:
    """Spreadsheets often keep the date in one column and the time of day in the next."""
    named = {plain_name(column): column for column in table.columns}
    if "date" in named and "time" in named:
        cells = sample[named["time"]].drop_nulls().cast(pl.String)
        if 2 * cells.str.contains(CLOCK).sum() >= len(cells):
            return {"time": named["date"], "clock": named["time"]}
    return {}


def _aspect_of(column: str) -> str | None:
    if labelled := re.fullmatch(r"(?i)aspects?[/._: ]+(.+)", column):
        return labelled[1]
    name = re.sub("^(review|rating)|(rating|score)$", "", plain_name(column))
    return name if name in ASPECTS else None
