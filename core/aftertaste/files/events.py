"""A file of what people viewed, saved or tried, as clean rows, by the rules of a ratings file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.files.first_pass import FirstPass
from aftertaste.files.formats.detect import open_table
from aftertaste.files.formats.table import Progress
from aftertaste.files.options import ImportOptions, Site
from aftertaste.files.parse.checks import Check
from aftertaste.files.parse.roles import EVENT_ROLES, vocabulary
from aftertaste.files.second_pass import CleanRows, SecondPass
from aftertaste.files.spool import Spool
from aftertaste.files.tally import Tally
from aftertaste.model.data.events import Kind

# What shops' and trackers' logs call each kind.
_ALSO_CALLED = frozendict(
    {
        Kind.SHOWN: "impression",
        Kind.VIEWED: "view click clicked pageview viewitem detailview",
        Kind.SAVED: "save wishlist watchlist bookmark favorite favourite cart addtocart addtowishlist",
        Kind.TRIED: "purchase purchased buy bought transaction order checkin watched",
        Kind.DISMISSED: "dismiss notinterested",
    }
)
_KINDS = frozendict({word: int(kind) for kind in Kind for word in (kind.name.lower(), *_ALSO_CALLED[kind].split())})
_NAMES = [kind.name.lower() for kind in Kind]


def read_events(
    source: Any, options: ImportOptions, folder: Path, rejects: Spool, site: Site, name: str | None, progress: Progress
) -> CleanRows:
    """The rows have user, item, time, `kind` as its number, and the `placement` and `control` of their list."""
    options = replace(options, sheet=options.event_sheet, sheet_flag="--event-sheet", row_order=False)
    roles = [role for role in EVENT_ROLES if role.name != "kind" or not options.event_kind]
    names = {*vocabulary(roles), *options.event_columns.values()}
    with open_table(source, names, options, name=name, progress=lambda done: progress("Reading", 0.5 * done)) as table:
        first = FirstPass(table, roles, options, folder, site)
    style = first.settle()
    first.doubts.stop_if_any()

    written = pl.lit(options.event_kind) if options.event_kind else pl.col("kind")
    kinds = {each: _KINDS.get("".join(filter(str.isalpha, each.lower()))) for each in _distinct_cells(first, written)}
    kind = written.replace_strict(kinds, default=None, return_dtype=pl.Int8)
    checks: list[Check] = [(kind.is_null(), f"the kind is none of {', '.join(_NAMES)}", written)]
    placement, control = pl.lit(""), pl.lit(False)
    if "list" in first.tally.columns and (tokens := _distinct_cells(first, pl.col("^list$"))):
        token, origins = pl.col("list"), {each: site.origin(each) for each in tokens}
        forged = token.is_in([each for each, origin in origins.items() if origin is None])
        checks.append((forged, "this deployment made no such list", token))
        placement = token.replace_strict({each: at[0] for each, at in origins.items() if at}, default=pl.lit(""))
        control = token.is_in([each for each, at in origins.items() if at and at[1]]).fill_null(False)

    second = SecondPass(first, style, site, folder, progress)
    for batch in second.good_rows(checks, rejects):
        second.deal(batch.select("user", "item", "time", kind=kind, placement=placement, control=control))
    for row in first.tally.sample:
        row["kind"] = _NAMES[row["kind"]]
        if not row["placement"]:
            del row["placement"], row["control"]
    return second.sorted(_distinct)


def _distinct_cells(first: FirstPass, column: pl.Expr) -> set[str]:
    return {cell for batch in first.rows.frames() for each in batch.select(column.unique()) for cell in each if cell}


def _distinct(part: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Only being shown something counts once for each placement."""
    key = ["user", "kind", "time", "item"]
    part = part.sort(*key, "placement", descending=[False] * len(key) + [True])
    moved_on = pl.any_horizontal(pl.col(key).ne_missing(pl.col(key).shift()))
    elsewhere = (pl.col("kind") == Kind.SHOWN) & pl.col("placement").ne_missing(pl.col("placement").shift())
    distinct = part.filter(moved_on | elsewhere)
    tally.repeated += part.height - distinct.height
    return distinct
