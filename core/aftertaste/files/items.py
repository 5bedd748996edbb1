"""An items file as one clean row for each item."""

from dataclasses import replace
from typing import Any

import polars as pl

from aftertaste.files.formats.detect import open_table
from aftertaste.files.formats.table import FAULT, LINE, Table
from aftertaste.files.options import ImportOptions
from aftertaste.files.parse import cells
from aftertaste.files.parse.checks import Check, with_first_fault
from aftertaste.files.parse.columns import EXPORTED_ITEMS, ITEM_ROLES, match_columns, vocabulary
from aftertaste.files.spool import Spool
from aftertaste.files.tally import Tally

# A null field says nothing, and leaves what is stored. Categories are `|`-separated, and "" is none.
ITEM_SCHEMA = pl.Schema({"item": pl.String(), "name": pl.String(), "categories": pl.String(), "hidden": pl.Boolean()})

_TRUE = ("true", "t", "yes", "y", "1", "1.0", "x", "hidden")
_FALSE = ("false", "f", "no", "n", "0", "0.0")


def read_items(
    source: Any, options: ImportOptions, rejects: Spool, name: str | None = None
) -> tuple[pl.DataFrame, Tally]:
    names = {*vocabulary(ITEM_ROLES), *options.item_columns.values()}
    options = replace(options, sheet=options.item_sheet)
    with open_table(source, names, options, name=name, list_names="items|products|data") as table:
        tally = Tally.of(table, _map(table, options))
        parts = [ITEM_SCHEMA.to_frame()]
        for batch in table.batches:
            if any(column not in (*table.columns, LINE, FAULT) for column in batch.columns):
                table.columns[:] = [column for column in batch.columns if column not in (LINE, FAULT)]
                tally.columns = _map(table, options) | tally.columns
            parts.append(_clean(cells.unescaped(batch, table, EXPORTED_ITEMS), table, tally, rejects))
    tally.refuse_if_mostly_bad()
    rows = pl.concat(parts)
    distinct = rows.unique()
    items = merge_items(distinct)
    tally.repeated = rows.height - items.height
    if conflicts := distinct.select("item", "name").drop_nulls().unique()["item"].is_duplicated().sum():
        tally.notes.append(f"{conflicts:,} rows of {table.name} give one item different names; one of each was kept.")
    tally.notes += cells.id_notes("item", items["item"])
    return items, tally


def merge_items(rows: pl.DataFrame) -> pl.DataFrame:
    """One row an item, the same in any row order. An item listed once for each category gets them all."""
    repeated = pl.col("item").is_duplicated()
    names = pl.col("categories").sort().str.join("|").str.split("|").list.unique(maintain_order=True)
    joined = pl.when(pl.col("categories").count() > 0).then(names.list.join("|").str.strip_chars("|"))
    merged = (
        rows.filter(repeated)
        .group_by("item")
        .agg(pl.col("name").min(), joined.alias("categories"), pl.col("hidden").max())
    )
    return pl.concat([rows.filter(~repeated), merged]).sort("item")


def _map(table: Table, options: ImportOptions) -> dict[str, str]:
    given = dict(options.item_columns)
    if not table.has_header and not given:
        roles = ("item", "name", "categories") if len(table.columns) == 3 else ("item", "name")
        given = dict(zip(roles, table.columns, strict=False))
    return match_columns(table, ITEM_ROLES, given, "--item-columns")


def _clean(batch: pl.DataFrame, table: Table, tally: Tally, rejects: Spool) -> pl.DataFrame:
    tally.rows += batch.height
    absent = pl.lit(None, pl.String)
    found = {role: pl.col(column).cast(pl.String) for role, column in tally.columns.items()}
    batch = batch.select(LINE, FAULT, **{role: found.get(role, absent) for role in ITEM_SCHEMA})
    flag = pl.col("hidden").str.to_lowercase()
    checks: list[Check] = [
        (pl.col(FAULT).is_not_null(), pl.col(FAULT), absent),
        *cells.id_checks("item", table),
        (~flag.is_in(_TRUE + _FALSE), "hidden is neither true nor false", pl.col("hidden")),
    ]
    batch = with_first_fault(batch, checks)
    tally.reject(batch.filter(pl.col("reason").is_not_null()), rejects)
    batch = batch.filter(pl.col("reason").is_null())
    categories = cells.categories(batch["categories"], table.html_entities)
    return batch.select(
        "item",
        name=cells.label(batch["name"], table.html_entities),
        categories=categories.fill_null("") if "categories" in found else categories,
        hidden=flag.is_in(_TRUE),
    )
