"""An items file as one clean row for each item."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from pydantic_core import from_json, to_json

from aftertaste.files.formats.detect import open_table
from aftertaste.files.formats.table import FAULT, LINE, Table, plain_name
from aftertaste.files.options import ImportOptions, Site
from aftertaste.files.parse import cells
from aftertaste.files.parse.attributes import (
    FALSE,
    LONGEST_LIST,
    LONGEST_TEXT,
    TRUE,
    attribute_name,
    attributes_in,
    read_attribute,
)
from aftertaste.files.parse.categories import read_categories
from aftertaste.files.parse.checks import Check, with_first_fault
from aftertaste.files.parse.columns import candidates, cells_of, likeliest_columns, named_column
from aftertaste.files.parse.doubts import Doubts
from aftertaste.files.parse.identity import IdentityCheck
from aftertaste.files.parse.mapping import item_key, looks_like_ratings, looks_like_times
from aftertaste.files.parse.roles import ATTRIBUTE, EXPORTED_ITEMS, ITEM_ROLES, MAKER, RATING_ROLES, vocabulary
from aftertaste.files.spool import Spool
from aftertaste.files.summary import SAMPLE_ROWS
from aftertaste.files.tally import Tally
from aftertaste.values import MAX_ATTRIBUTES, Attribute

# A null field leaves what is stored. Categories are `|`-separated, and "" is none. Attributes are a JSON object.
ITEM_SCHEMA = pl.Schema(zip(EXPORTED_ITEMS, [pl.String, pl.String, pl.String, pl.Boolean, pl.String], strict=True))

_TRUE, _FALSE = (*TRUE, "1", "1.0", "x", "hidden"), (*FALSE, "0", "0.0")
_TOTAL = r"(?i)^(?:(?:grand )?totals?|sum|average):?$"
_UNNAMED = re.compile(r"\d{1,3}|Unnamed: \d+")


@dataclass(frozen=True)
class CleanItems:
    """`rows` has ITEM_SCHEMA. `written` has the file's own columns, for a check against the other files' ids."""

    rows: pl.DataFrame
    tally: Tally
    written: pl.DataFrame
    doubts: Doubts


def read_items(source: Any, options: ImportOptions, rejects: Spool, site: Site, name: str | None) -> CleanItems:
    names = {*vocabulary(ITEM_ROLES), *options.item_columns.values()}
    reading = replace(options, sheet=options.item_sheet, sheet_flag="--item-sheet")
    with open_table(source, names, reading, name=name, list_names="items|products|data") as table:
        written = table.read()
    table.columns[:] = [column for column in written.columns if column not in (LINE, FAULT)]
    exported = table.columns in (EXPORTED_ITEMS, EXPORTED_ITEMS[:-1])
    written = written.with_columns(pl.col(pl.Datetime).dt.to_string("%FT%TZ").str.strip_suffix("T00:00:00Z"))
    written = cells.unescaped(written, table, exported)

    doubts = Doubts(table, "--item-columns", options.item_columns)
    tally = Tally.of(table, _map(written, doubts, site))
    tally.rows = written.height
    written = _good_rows(written, table, tally, rejects)
    tally.refuse_if_mostly_bad()

    def field(role: str) -> pl.Series:
        found = cells_of(tally.columns[role], table.columns) if role in tally.columns else pl.lit(None, pl.String)
        return written.with_columns(found.alias(role))[role]

    separator = "|" if exported else options.category_separator
    categories = cells.label(field("categories"), table.html_entities)
    categories = read_categories(categories, tally.columns.get("categories", ""), separator)
    rows = pl.DataFrame(
        [
            field("item"),
            cells.label(field("name"), table.html_entities),
            categories.fill_null("") if "categories" in tally.columns else categories,
            field("hidden").str.to_lowercase().is_in(_TRUE),
            _attributes(written, doubts, tally),
        ]
    )
    if "name" not in doubts.given and (makers := candidates(MAKER, list(tally.attributes))):
        rows = _told_apart(rows, makers[0], tally)
    items = _one_row_each(rows, doubts, tally)
    # An id that was merged stands for the new one, whose own row comes first.
    successors = site.merged_items(items["item"].to_list())
    items = items.sort(pl.col("item").is_in(list(successors)), "item")
    items = items.with_columns(pl.col("item").replace(dict(successors))).unique("item", keep="first").sort("item")
    tally.repeated = rows.height - items.height
    tally.notes += cells.id_notes("item", items["item"])
    for row in items.head(SAMPLE_ROWS).iter_rows(named=True):
        parsed = {"categories": row["categories"].split("|") if row["categories"] else None}
        tally.show(row | parsed | {"attributes": row["attributes"] and from_json(row["attributes"])})
    return CleanItems(items, tally, written.select(table.columns), doubts)


def _map(rows: pl.DataFrame, doubts: Doubts, site: Site) -> dict[str, str]:
    table = doubts.table
    given = {role: column for role, column in doubts.given.items() if not role.startswith(ATTRIBUTE)}
    if "item" not in given and _looks_like_ratings(rows, table):
        doubts.add(
            f"{table.name} seems to hold ratings, so give it without --items. If it does list items, name their id"
            " with --item-columns item=COLUMN."
        )
        doubts.stop_if_any()
    if not table.has_header and not given:
        roles = ("item", "name", "categories") if len(table.columns) == 3 else ("item", "name")
        given = dict(zip(roles, table.columns, strict=False))
    if "item" not in given:
        given |= item_key(table, rows, site.share_known)
    found = likeliest_columns(ITEM_ROLES, given, doubts)
    if "attributes" in found:
        objects = rows[found["attributes"]].drop_nulls().head(100)
        if len(objects) and all(attributes_in(cell) is None for cell in objects):
            del found["attributes"]
    if "item" in found:
        identity = IdentityCheck(found, doubts)
        identity.add(rows)
        identity.check_items()
    doubts.stop_if_any()
    return found


def _looks_like_ratings(rows: pl.DataFrame, table: Table) -> bool:
    if table.has_header:
        user, item, rating = (candidates(role, table.columns) for role in RATING_ROLES[:3])
        if not (user and item and rating):
            return False
        # A catalogue may have an author and an average rating, but then it has each item once.
        return rows.select(user[0], item[0]).n_unique() > 1.05 * rows[item[0]].n_unique() + 0.5
    if len(table.columns) < 3 or rows.is_empty() or not looks_like_ratings(rows[table.columns[2]]):
        return False
    timed = len(table.columns) > 3 and looks_like_times(rows[table.columns[3]])
    return timed or rows[table.columns[0]].n_unique() < rows.height


def _good_rows(rows: pl.DataFrame, table: Table, tally: Tally, rejects: Spool) -> pl.DataFrame:
    absent = pl.lit(None, pl.String)
    found = {role: cells_of(column, table.columns) for role, column in tally.columns.items()}
    keys = rows.select(LINE, FAULT, **{role: found.get(role, absent) for role in ITEM_SCHEMA})
    unreadable = [cell for cell in keys["attributes"].drop_nulls().unique() if attributes_in(cell) is None]
    is_last = pl.col(LINE) == pl.col(LINE).max()
    checks: list[Check] = [
        (pl.col(FAULT).is_not_null(), pl.col(FAULT), absent),
        *cells.id_checks("item", table),
        (pl.col("item").str.contains(_TOTAL) & pl.col("name").is_null() & is_last, "a row of totals", pl.col("item")),
        (
            ~pl.col("hidden").str.to_lowercase().is_in(_TRUE + _FALSE),
            "hidden is neither true nor false",
            pl.col("hidden"),
        ),
        (pl.col("attributes").is_in(unreadable), "the attributes are no JSON object of names", pl.col("attributes")),
    ]
    keys = with_first_fault(keys, checks)
    tally.reject(keys.filter(pl.col("reason").is_not_null()), rejects)
    return rows.filter(keys["reason"].is_null())


def _attributes(rows: pl.DataFrame, doubts: Doubts, tally: Tally) -> pl.Series:
    table = doubts.table
    named = {role.removeprefix(ATTRIBUTE): each for role, each in doubts.given.items() if role.startswith(ATTRIBUTE)}
    asked = {attribute_name(name): named_column(table, each, doubts.flag) for name, each in named.items() if each}
    taken, dropped = {*tally.columns.values(), *asked.values()}, {*map(plain_name, named)}
    others = [each for each in table.columns if not (each in taken or plain_name(each) in dropped)]
    others = sorted((each for each in others if not _UNNAMED.fullmatch(each)), key=lambda each: -rows[each].count())

    found: list[dict[str, Attribute]] = [{} for _ in range(rows.height)]
    if "attributes" in tally.columns:
        found = [attributes_in(cell or "{}") or {} for cell in rows[tally.columns["attributes"]]]
        kinds: Mapping[type, str] = {str: "text", bool: "boolean", list: "list"}
        tally.attributes = {name: kinds.get(type(value), "number") for each in found for name, value in each.items()}
    left_out = []
    for name, column in [*asked.items(), *((attribute_name(each), each) for each in others)]:
        text = cells.label(rows[column], table.html_entities)
        kind, values = read_attribute(text, decimal_comma=table.layout.startswith("text separated by semicolons"))
        is_prose = text.str.len_chars().sum() > (LONGEST_LIST if kind == "list" else LONGEST_TEXT) * text.count()
        if column not in taken and (is_prose or name in tally.attributes or len(tally.attributes) >= MAX_ATTRIBUTES):
            left_out.append(column)
        elif values:
            tally.attributes[name] = kind
            for attributes, cell in zip(found, text.to_list(), strict=True):
                if cell in values:
                    attributes[name] = values[cell]
    if left_out:
        example = shlex.quote(f"{ATTRIBUTE}{attribute_name(left_out[0])}={left_out[0]}")
        tally.notes.append(
            f"Not kept, as long text, a name that is taken, or past {MAX_ATTRIBUTES} attributes:"
            f" {', '.join(map(repr, left_out[:10]))}. To keep one: {doubts.flag} {example}."
        )
    return pl.Series("attributes", [to_json(each).decode() if each else None for each in found], pl.String)


def _told_apart(rows: pl.DataFrame, maker: str, tally: Tally) -> pl.DataFrame:
    """A list of three wines called Malbec tells nobody anything."""
    made_by = (from_json(cell or "{}").get(maker) for cell in rows["attributes"])
    makers = pl.Series([each if isinstance(each, str) else None for each in made_by], dtype=pl.String)
    name, by = pl.col("name"), pl.col("maker")
    shared = (by.n_unique().over(name) > 1) & ~name.str.contains(by, literal=True) & (name != pl.col("item"))
    rows = rows.with_columns(maker=makers).with_columns(shared=shared.fill_null(False))
    if count := rows["shared"].sum():
        tally.notes.append(f"{count:,} items share a name with another, so their {maker!r} follows it in brackets.")
    return rows.with_columns(name=pl.when("shared").then(name + " (" + by + ")").otherwise(name)).drop(
        "maker", "shared"
    )


def _one_row_each(rows: pl.DataFrame, doubts: Doubts, tally: Tally) -> pl.DataFrame:
    """The same in any row order. An item listed once for each category gets them all."""
    repeated = pl.col("item").is_duplicated()
    names = pl.col("categories").sort().str.join("|").str.split("|").list.unique(maintain_order=True)
    joined = pl.when(pl.col("categories").count() > 0).then(names.list.join("|").str.strip_chars("|"))
    alike = rows.filter(repeated).group_by("item")
    merged = alike.agg(
        pl.col("name").min(),
        joined.alias("categories"),
        pl.col("hidden", "attributes").max(),
        names=pl.col("name").drop_nulls().n_unique(),
    )
    if (clashing := merged.filter(pl.col("names") > 1)["item"].sort()).len() and "item" not in doubts.given:
        key = tally.columns["item"]
        doubts.about_columns(
            f"In {key!r}, {len(clashing):,} id(s) such as {clashing[0]!r} have several names. Name another column, or"
            " confirm this one to keep the first name in alphabetical order.",
            item=key,
        )
        doubts.stop_if_any()
    return pl.concat([rows.filter(~repeated), merged.drop("names")])
