"""A ratings file as clean rows, in bounded memory.

The first pass settles the scale and the style of the times. A second pass then checks each row and deals it into a part
by its user, so that each part can be sorted and rid of repeats on its own.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aftertaste.files.first_pass import FirstPass
from aftertaste.files.formats.detect import open_table
from aftertaste.files.formats.table import Progress
from aftertaste.files.items import ITEM_SCHEMA
from aftertaste.files.options import ImportOptions
from aftertaste.files.parse import cells
from aftertaste.files.parse.aspects import read_aspects
from aftertaste.files.parse.checks import Check, with_first_fault
from aftertaste.files.parse.columns import RATING_ROLES, vocabulary
from aftertaste.files.parse.scales import Scaling
from aftertaste.files.parse.times import TimeStyle, read_times
from aftertaste.files.spool import Spool
from aftertaste.files.tally import ERASED, Tally
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Longs, Nums
from aftertaste.values import EARLIEST, FUTURE_ALLOWANCE, now

KEY = ("user", "item", "time")
DETAILS = ("aspects", "text", "helpful", "votes")

PART_BYTES = 64 * 2**20
# With no times, rows are dated one second apart from the start of 2000.
_ROW_ORDER_START = 946_684_800_000


@dataclass(frozen=True)
class CleanRatings:
    """`users` and `items` are sorted ids. `catalogue` is what the rows say about each item, in ITEM_SCHEMA."""

    tally: Tally
    scaling: Scaling
    users: pl.Series
    items: pl.Series
    catalogue: pl.DataFrame
    # Of the distinct ratings: how many each user has, and their first and last time.
    counts: Longs
    span: tuple[int, int] | None
    _spool: Spool
    _places: dict[str, Nums]

    def parts(self) -> Iterator[pl.DataFrame]:
        """Sorted by KEY, with `rating` and any DETAILS. `user` and `item` are places in the lists of ids."""
        for pile in self._spool.piles:
            for part in self._spool.frames(pile):
                yield part.with_columns(**{key: place[part[key].to_numpy()] for key, place in self._places.items()})


def read_ratings(
    source: Any,
    options: ImportOptions,
    folder: Path,
    rejects: Spool,
    *,
    name: str | None = None,
    deployment: Scale | None = None,
    erased_until: Callable[[Sequence[str]], Mapping[str, int]] = lambda ids: {},
    progress: Progress = lambda stage, fraction: None,
) -> CleanRatings:
    """`folder` holds temporary files for as long as the result is in use."""
    names = {*vocabulary(RATING_ROLES), *options.columns.values()}
    with open_table(source, names, options, name=name, progress=lambda done: progress("Reading", 0.5 * done)) as table:
        first_pass = FirstPass(table, options, folder)
    tally = first_pass.tally
    tally.refuse_if_mostly_bad()
    style = first_pass.times.settle(options.dates)
    scaling = first_pass.scale.settle(tally.name, options.scale, deployment)
    tally.notes += _notes(style, scaling, options)

    users, user_place, rows_of_user = first_pass.users.ranked()
    items, item_place, _ = first_pass.items.ranked()
    tally.notes += [*cells.id_notes("user", users), *cells.id_notes("item", items)]
    erased = erased_until(users.to_list())
    erased_places = dict(
        zip(users.search_sorted(pl.Series(list(erased), dtype=pl.String)), erased.values(), strict=True)
    )
    part_of_user = np.cumsum(rows_of_user) * math.ceil(first_pass.rows.bytes / PART_BYTES) // (tally.rows + 1)

    dealt, described = Spool(folder, "dealt"), pl.DataFrame()
    done = 0
    for batch in first_pass.rows.frames():
        places = {
            "user": pl.Series(user_place).gather(batch["user"]),
            "item": pl.Series(item_place).gather(batch["item"]),
        }
        batch = _checked(batch.with_columns(**places), done, style, scaling, erased_places)
        done += batch.height
        if batch["reason"].count():
            tally.reject(batch.filter(pl.col("reason").is_not_null()), rejects)
            batch = batch.filter(pl.col("reason").is_null())
        described = _described(described, batch)
        clean = _with_details(batch, scaling, table.html_entities)
        parts = clean.with_columns(part=part_of_user[clean["user"].to_numpy()])
        for (part,), rows in parts.partition_by("part", as_dict=True, include_key=False).items():
            dealt.add(rows, part)
        progress("Checking", 0.5 + 0.3 * done / tally.rows)
    first_pass.rows.clear()
    tally.refuse_if_mostly_bad()
    catalogue = _catalogue(described, items, table.html_entities)
    return _sorted(dealt, Spool(folder, "sorted"), tally, scaling, users, items, catalogue, progress)


def _notes(style: TimeStyle, scaling: Scaling, options: ImportOptions) -> Iterator[str]:
    if options.row_order:
        yield "Rows were dated one second apart from 2000-01-01, in the file's order."
    if style.dates and not options.dates:
        yield f"Dates were read {style.dates}, as the file itself shows."
    if style.numbers != "Unix time":
        yield f"Times were read as {style.numbers}."
    if scaling.written != scaling.stored:
        yield f"Ratings were converted from the scale {scaling.written} to the deployment's {scaling.stored}."


def _checked(
    batch: pl.DataFrame, rows_before: int, style: TimeStyle, scaling: Scaling, erased: Mapping[int, int]
) -> pl.DataFrame:
    if "time" in batch.columns:
        batch = batch.with_columns(written="time", time=read_times(batch["time"], style))
    else:
        counted = _ROW_ORDER_START + 1000 * (pl.int_range(pl.len()) + rows_before)
        batch = batch.with_columns(written=counted, time=counted)
    batch = batch.with_columns(score=scaling.as_written(pl.col("score"), pl.col("top")))
    time, written, score, scale = pl.col("time"), pl.col("written"), pl.col("score"), scaling.written
    checks: list[Check] = [
        (pl.col("reason").is_not_null(), pl.col("reason"), pl.col("value")),
        (
            ~score.is_between(scale.low, scale.high),
            f"the rating is outside the scale {scale}",
            score.cast(pl.String).str.strip_suffix(".0"),
        ),
        (written.is_null(), "no time", written),
        (time.is_null(), "the time cannot be read", written),
        (time < EARLIEST, "the time is before 1900", written),
        (time > now() + FUTURE_ALLOWANCE, "the time is more than a day ahead", written),
    ]
    if erased:
        checks.append(
            (time <= pl.col("user").replace_strict(erased, default=None, return_dtype=pl.Int64), ERASED, pl.lit(None))
        )
    return with_first_fault(batch, checks)


def _with_details(batch: pl.DataFrame, scaling: Scaling, html_entities: bool) -> pl.DataFrame:
    stored = scaling.as_stored(pl.col("score")).clip(scaling.stored.low, scaling.stored.high)
    clean = batch.select(*KEY, rating=stored)
    if (aspects := read_aspects(batch, scaling)) is not None:
        clean = clean.with_columns(aspects)
    if "text" in batch.columns:
        clean = clean.with_columns(cells.prose(batch["text"], html_entities))
    if "helpful" in batch.columns:
        absent = pl.repeat(None, batch.height, dtype=pl.String, eager=True)
        helpful, votes = cells.votes(batch["helpful"], batch.get_column("votes", default=absent))
        clean = clean.with_columns(helpful=helpful, votes=votes)
    return clean


def _described(so_far: pl.DataFrame, batch: pl.DataFrame) -> pl.DataFrame:
    """Each item's name and categories. Where rows disagree, the choice does not depend on their order."""
    if not (fields := [field for field in ("name", "categories") if field in batch.columns]):
        return so_far
    return pl.concat([so_far, batch.select("item", *fields)], how="diagonal").group_by("item").min()


def _catalogue(described: pl.DataFrame, items: pl.Series, html_entities: bool) -> pl.DataFrame:
    if described.is_empty():
        return ITEM_SCHEMA.to_frame()
    rows = pl.concat(
        [ITEM_SCHEMA.to_frame(), described.with_columns(item=items.gather(described["item"]))], how="diagonal"
    )
    categories = cells.categories(rows["categories"], html_entities)
    return rows.with_columns(cells.label(rows["name"], html_entities), categories)


def _sorted(
    dealt: Spool,
    spool: Spool,
    tally: Tally,
    scaling: Scaling,
    users: pl.Series,
    items: pl.Series,
    catalogue: pl.DataFrame,
    progress: Progress,
) -> CleanRatings:
    counts, rated = np.zeros(len(users), np.int64), np.zeros(len(items), np.bool_)
    times: list[int] = []
    for done, pile in enumerate(piles := dealt.piles, 1):
        part = _distinct(pl.concat(dealt.frames(pile), how="diagonal_relaxed"), tally)
        np.add.at(counts, part["user"].to_numpy(), 1)
        rated[part["item"].to_numpy()] = True
        times += part.select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)
        spool.add(part, pile)
        progress("Sorting", 0.8 + 0.2 * done / len(piles))
    dealt.clear()
    # Ids whose every row was rejected drop out.
    places = {"user": np.cumsum(counts > 0, dtype=np.int32) - 1, "item": np.cumsum(rated, dtype=np.int32) - 1}
    users, items = users.filter(counts > 0), items.filter(rated)
    catalogue = items.alias("item").to_frame().join(catalogue, "item", how="left", maintain_order="left")
    span = (min(times), max(times)) if times else None
    return CleanRatings(tally, scaling, users, items, catalogue, counts[counts > 0], span, spool, places)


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
