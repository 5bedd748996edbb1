"""Files into the store: what the `import` command and the upload route share."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.table import FileError, Progress
from aftertaste.files.items import ITEM_SCHEMA, read_items
from aftertaste.files.options import ImportOptions
from aftertaste.files.ratings import CleanRatings, read_ratings
from aftertaste.files.spool import Spool
from aftertaste.files.summary import ENOUGH_HISTORY, Summary
from aftertaste.files.tally import ERASED, Tally
from aftertaste.files.writing import write_table
from aftertaste.store.database import Database
from aftertaste.store.imports import Delivery, Stored, find_erased, store_delivery
from aftertaste.store.state import read_state
from aftertaste.values import format_time

_REJECTS = pl.Schema({"file": pl.String(), "line": pl.Int64(), "reason": pl.String(), "value": pl.String()})
_READING_SHARE = 0.35


def import_files(
    database: Database,
    ratings: Any = None,
    items: Any = None,
    options: ImportOptions | None = None,
    *,
    overwrite: bool = False,
    dry_run: bool = False,
    rejects: Path | None = None,
    name: str | None = None,
    progress: Progress = lambda stage, fraction: None,
) -> Summary:
    """Store all or nothing. `ratings` and `items` are paths or data frames, and `name` is what to call a lone one.

    `rejects` is written even when a file is refused for its bad rows, and before anything is stored.
    """
    if ratings is None and items is None:
        raise AftertasteError("Give a ratings file, an items file, or both.")
    options = options or ImportOptions()
    deployment = read_state(database).scale
    erased: dict[str, int] = {}

    def erased_until(ids: Sequence[str]) -> dict[str, int]:
        erased.update(find_erased(database, ids))
        return erased

    with tempfile.TemporaryDirectory(prefix="aftertaste-") as folder:
        rejected = Spool(Path(folder), "rejects")
        listed, item_tally, clean = ITEM_SCHEMA.to_frame(), None, None
        try:
            if items is not None:
                listed, item_tally = read_items(items, options, rejected, name)
            if ratings is not None:
                clean = read_ratings(
                    ratings,
                    options,
                    Path(folder),
                    rejected,
                    name=name,
                    deployment=deployment,
                    erased_until=erased_until,
                    progress=lambda stage, done: progress(stage, _READING_SHARE * done),
                )
        except FileError:
            if rejects and rejected.piles:
                write_table(rejects, rejected.frames())
            raise
        if rejects:
            write_table(rejects, rejected.frames() if rejected.piles else _REJECTS.to_frame())
        delivery = _delivery(clean, listed, erased)
        stored = store_delivery(
            database,
            delivery,
            overwrite=overwrite,
            dry_run=dry_run,
            progress=lambda done: progress("Storing", _READING_SHARE + (0.95 - _READING_SHARE) * done),
        )
    return _summary(clean, item_tally, delivery, stored, dry_run)


def _delivery(clean: CleanRatings | None, listed: pl.DataFrame, erased: dict[str, int]) -> Delivery:
    rated = clean.catalogue if clean else ITEM_SCHEMA.to_frame()
    spares = rated.select("item", spare_name="name", spare_categories="categories").with_columns(rated=True)
    catalogue = listed.with_columns(listed=True).join(spares, "item", how="full", coalesce=True).sort("item")
    catalogue = catalogue.with_columns(pl.col("listed", "rated").fill_null(False))
    if clean is None:
        return Delivery(pl.Series(dtype=pl.String), catalogue, lambda: (), 0, None, erased)
    place = catalogue["rated"].arg_true()

    def parts() -> Iterator[pl.DataFrame]:
        for part in clean.parts():
            yield part.with_columns(item=place.gather(part["item"])).rename({"text": "review"}, strict=False)

    return Delivery(clean.users, catalogue, parts, int(clean.counts.sum()), clean.scaling.stored, erased)


def _summary(
    clean: CleanRatings | None, item_tally: Tally | None, delivery: Delivery, stored: Stored, dry_run: bool
) -> Summary:
    tally = clean.tally if clean else Tally("", "", [], {}, [])
    if stored.erased:
        tally.reasons[ERASED] += stored.erased
    first, last = map(format_time, clean.span) if clean and clean.span else (None, None)
    unlisted = delivery.items.filter("rated", ~pl.col("listed")).height
    if item_tally and unlisted:
        item_tally.notes.append(f"{unlisted:,} of the rated items are not in {item_tally.name}.")
    return Summary(
        dry_run=dry_run,
        imported=stored.new + stored.corrected,
        corrected=stored.corrected,
        repeated=stored.repeated + tally.repeated,
        conflicts=tally.conflicts,
        protected=stored.protected,
        rejected=tally.rejected,
        users=len(delivery.users),
        items=int(delivery.items["rated"].sum()),
        users_with_history=int((clean.counts >= ENOUGH_HISTORY).sum()) if clean else 0,
        first=first,
        last=last,
        scale=str(clean.scaling.stored) if clean else None,
        scale_inferred=bool(clean and clean.scaling.inferred),
        items_added=stored.items.added,
        items_changed=stored.items.changed,
        items_protected=stored.items.protected,
        ratings_file=tally.account() if clean else None,
        items_file=item_tally.account() if item_tally else None,
    )
