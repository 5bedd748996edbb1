"""A ratings file as clean rows: on one scale, with their details, and with what they say about their items."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.files.first_pass import FirstPass
from aftertaste.files.formats.detect import open_table
from aftertaste.files.formats.table import Progress
from aftertaste.files.options import ImportOptions, Site
from aftertaste.files.parse import cells
from aftertaste.files.parse.aspects import aspect_scales, read_aspects
from aftertaste.files.parse.categories import read_categories
from aftertaste.files.parse.checks import Check
from aftertaste.files.parse.roles import RATING_ROLES, vocabulary
from aftertaste.files.parse.scales import Scaling
from aftertaste.files.second_pass import CleanRows, SecondPass
from aftertaste.files.spool import Spool
from aftertaste.files.tally import Tally
from aftertaste.model.data.scale import Scale

KEY = ("user", "item", "time")
DETAILS = ("aspects", "text", "helpful", "votes")


@dataclass(frozen=True)
class CleanRatings:
    """`rows` have KEY, `rating` and any DETAILS. `catalogue` has the item, name and categories that they give."""

    rows: CleanRows
    scaling: Scaling
    catalogue: pl.DataFrame


def read_ratings(
    source: Any,
    options: ImportOptions,
    folder: Path,
    rejects: Spool,
    site: Site,
    name: str | None,
    progress: Progress,
) -> CleanRatings:
    """`folder` holds temporary files for as long as the result is in use."""
    names = {*vocabulary(RATING_ROLES), *options.columns.values()}
    with open_table(source, names, options, name=name, progress=lambda done: progress("Reading", 0.5 * done)) as table:
        first = FirstPass(table, RATING_ROLES, options, folder, site)
    tally, style = first.tally, first.settle()
    with first.doubts.gathering():
        scaling = first.scale.settle(tally.name, options.scale, site.scale, options.widen)
    first.doubts.stop_if_any()
    scales = aspect_scales(first.rows.frames(), first.scale, scaling)

    second = SecondPass(first, style, site, folder, progress)
    if scaling.written != scaling.stored:
        tally.notes.append(f"Ratings were converted from the scale {scaling.written} to {scaling.stored}.")
    score, scale = scaling.as_written(pl.col("score"), pl.col("top")), scaling.written
    outside: Check = (
        ~score.is_between(scale.low, scale.high),
        f"the rating is outside the scale {scale}",
        score.cast(pl.String).str.strip_suffix(".0"),
    )
    described = pl.DataFrame(schema={"item": pl.Int32, "name": pl.String, "categories": pl.String})
    for batch in second.good_rows([outside], rejects):
        if fields := [field for field in ("name", "categories") if field in batch.columns]:
            # Where rows disagree, the choice does not depend on their order.
            described = pl.concat([described, batch.select("item", *fields)], how="diagonal").group_by("item").min()
        second.deal(_with_details(batch.with_columns(score=score), scaling, scales, table.html_entities))
    rows = second.sorted(_distinct)

    categories = cells.label(described["categories"], table.html_entities)
    described = described.select(
        item=second.items.gather(described["item"]),
        name=cells.label(described["name"], table.html_entities),
        categories=read_categories(categories, tally.columns.get("categories", ""), options.category_separator),
    )
    catalogue = rows.items.alias("item").to_frame().join(described, "item", how="left", maintain_order="left")
    return CleanRatings(rows, scaling, catalogue)


def _with_details(batch: pl.DataFrame, scaling: Scaling, scales: dict[str, Scale], html_entities: bool) -> pl.DataFrame:
    stored = scaling.as_stored(pl.col("score")).clip(scaling.stored.low, scaling.stored.high)
    clean = batch.select(*KEY, rating=stored)
    if (aspects := read_aspects(batch, scaling, scales)) is not None:
        clean = clean.with_columns(aspects)
    if "text" in batch.columns:
        clean = clean.with_columns(cells.prose(batch["text"], html_entities))
    if "helpful" in batch.columns:
        absent = pl.repeat(None, batch.height, dtype=pl.String, eager=True)
        helpful, votes = cells.votes(batch["helpful"], batch.get_column("votes", default=absent))
        clean = clean.with_columns(helpful=helpful, votes=votes)
    return clean


def _distinct(part: pl.DataFrame, tally: Tally) -> pl.DataFrame:
    """Sorted, with one row for each key. Of rows in conflict, the one with the highest rating stays."""
    pair = pl.col("user").cast(pl.Int64) * 2**32 + pl.col("item")
    part = part.rechunk().with_columns(pair=pair).sort("pair")
    if not part.select((pl.col("pair").diff() == 0).any()).item():
        return part.drop("pair")
    # Most pairs are rated once, so only the others pay for the long sort.
    shared = ((pl.col("pair").diff() == 0) | (pl.col("pair").diff(-1) == 0)).fill_null(False)
    values = [column for column in ("rating", *DETAILS) if column in part.columns]
    again = part.filter(shared).sort(
        "pair", "time", *values, descending=[False, False] + [True] * len(values), nulls_last=True
    )
    different = again.unique(maintain_order=True)
    kept = different.unique(["pair", "time"], keep="first", maintain_order=True)
    tally.repeated += again.height - different.height
    tally.conflicts += different.height - kept.height
    return part.filter(~shared).merge_sorted(kept, "pair").drop("pair")
