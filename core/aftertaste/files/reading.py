"""The files of one import, read together: one numbering of their ids, and one message for all their doubts."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from aftertaste.files.events import read_events
from aftertaste.files.formats.table import FileError, Progress, plain_name
from aftertaste.files.items import ITEM_SCHEMA, CleanItems, read_items
from aftertaste.files.options import ImportOptions, Site
from aftertaste.files.parse.doubts import together
from aftertaste.files.ratings import CleanRatings, read_ratings
from aftertaste.files.second_pass import CleanRows
from aftertaste.files.spool import Spool

_NO_IDS = pl.Series(dtype=pl.String)


class Sources(NamedTuple):
    """Paths or data frames."""

    ratings: Any = None
    items: Any = None
    events: Any = None


@dataclass(frozen=True)
class Files:
    ratings: CleanRatings | None
    items: CleanItems | None
    events: CleanRows | None

    @property
    def histories(self) -> list[CleanRows]:
        return [rows for rows in (self.ratings and self.ratings.rows, self.events) if rows]

    @cached_property
    def users(self) -> pl.Series:
        return pl.concat([_NO_IDS, *(rows.users for rows in self.histories)]).unique().sort()

    @cached_property
    def catalogue(self) -> pl.DataFrame:
        """Every item, sorted: ITEM_SCHEMA if it is `listed` in the items file, and the ratings' fields as spare_*."""
        listed = self.items.rows if self.items else ITEM_SCHEMA.to_frame()
        rated = self.ratings.catalogue if self.ratings else ITEM_SCHEMA.to_frame()
        ids = pl.concat([listed["item"], *(rows.items for rows in self.histories)]).unique().to_frame()
        spares = rated.select("item", spare_name="name", spare_categories="categories")
        joined = ids.join(listed.with_columns(listed=True), "item", how="left").join(spares, "item", how="left")
        return joined.with_columns(pl.col("listed").fill_null(False)).sort("item")

    def parts(self, rows: CleanRows) -> Iterator[pl.DataFrame]:
        """With `user` and `item` as places in `users` and `catalogue`."""
        user = self.users.search_sorted(rows.users).cast(pl.Int32)
        item = self.catalogue["item"].search_sorted(rows.items).cast(pl.Int32)
        for part in rows.parts():
            yield part.with_columns(user=user.gather(part["user"]), item=item.gather(part["item"]))


def read_files(
    sources: Sources,
    options: ImportOptions,
    folder: Path,
    rejects: Spool,
    site: Site,
    name: str | None = None,
    progress: Progress = lambda stage, fraction: None,
) -> Files:
    """`folder` holds temporary files for as long as the result is in use. `name` is what to call a lone file."""
    ratings, items, events = None, None, None
    errors: list[FileError] = []

    @contextmanager
    def gathering() -> Iterator[None]:
        try:
            yield
        except FileError as error:
            errors.append(error)

    with gathering():
        items = None if sources.items is None else read_items(sources.items, options, rejects, site, name)
    beside = replace(site, listed=items.rows["item"]) if items else site
    with gathering():
        if sources.ratings is not None:
            ratings = read_ratings(sources.ratings, options, folder, rejects, beside, name, progress)
    with gathering():
        if sources.events is not None:
            (own := folder / "events").mkdir()
            events = read_events(sources.events, options, own, rejects, beside, name, progress)
    files = Files(ratings, items, events)
    with gathering():
        _check_formatting(files, options, site)
        for rows in files.histories:
            if items and len(rows.items):
                _check_same_key(items, rows, site)
    if errors:
        raise together(errors)
    return files


def _check_formatting(files: Files, options: ImportOptions, site: Site) -> None:
    """pandas writes the id 7 as 7.0 once a cell is empty, and the site would then have that person or item twice."""
    keyed = (
        [("item", files.items.rows["item"], files.items.tally, options.item_columns, "item-")] if files.items else []
    )
    for rows in files.histories:
        given = (options.event_columns, "event-") if rows is files.events else (options.columns, "")
        keyed += [("user", rows.users, rows.tally, *given), ("item", rows.items, rows.tally, *given)]
    for role, ids, tally, named, prefix in keyed:
        if role in named or role not in tally.columns or not ids.str.contains(r"^\d+\.0$").all():
            continue
        known = site.known_users if role == "user" else site.known_items
        everyone = files.users if role == "user" else files.catalogue["item"]
        whole = ids.head(1_000).str.strip_suffix(".0")
        twins = {*known(whole.to_list()), *whole.filter(whole.is_in(everyone.implode()))}
        if len(twins) > len(known(ids.head(1_000).to_list())):
            flag = f"--{prefix}columns {shlex.quote(f'{role}={tally.columns[role]}')}"
            raise FileError(
                f"The {role} ids in {tally.name} are like '{min(twins)}.0', and elsewhere like {min(twins)!r}. Save"
                f" them as whole numbers or, if they are others, say so with {flag}."
            )


def _check_same_key(items: CleanItems, rows: CleanRows, site: Site) -> None:
    """Files that are keyed by different columns would store every item twice."""
    ids, doubts = rows.items.implode(), items.doubts
    shared = items.rows["item"].is_in(ids).sum()
    if "item" not in doubts.given and 2 * shared < min(len(rows.items), items.rows.height):
        keys = (column for column in items.written if _may_be_key(column, items.rows.height))
        matches = {column.name: column.unique().is_in(ids).sum() for column in keys}
        best = max(matches, key=lambda column: matches[column], default="")
        if best and matches[best] > max(2 * shared, 0.5 * len(rows.items)) and site.share_known(rows.items) < 1:
            doubts.about_columns(f"The items of {rows.tally.name} are those in {best!r}.", item=best)
        elif not shared and min(len(rows.items), items.rows.height) >= 3 and not site.share_known(rows.items):
            doubts.about_columns(
                f"No item of {rows.tally.name}, such as {rows.items[0]!r} in {rows.tally.columns['item']!r}, is among"
                f" those listed, such as {items.rows['item'][0]!r}. Name one id in both files, or confirm this.",
                item=items.tally.columns["item"],
            )
        doubts.stop_if_any()
    if unlisted := len(rows.items) - shared:
        items.tally.notes.append(f"{unlisted:,} of the items in {rows.tally.name} are not in {items.tally.name}.")


def _may_be_key(column: pl.Series, items: int) -> bool:
    """A rank or a count coincides with numbered ids too easily."""
    numbers = column.str.contains(r"^\d{1,6}$").all()
    return column.n_unique() > 0.9 * items and (plain_name(column.name).endswith(("id", "no", "key")) or not numbers)
