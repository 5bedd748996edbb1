"""Files into the store: what the `import` command and the upload route share."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.table import FileError, Progress, scratch_folder
from aftertaste.files.options import ImportOptions, Site
from aftertaste.files.reading import Files, Sources, read_files
from aftertaste.files.second_pass import CleanRows
from aftertaste.files.spool import Spool
from aftertaste.files.summary import ENOUGH_HISTORY, Summary
from aftertaste.files.tally import ERASED, Tally
from aftertaste.files.writing import write_table
from aftertaste.store.database import Database
from aftertaste.store.imports import Delivery, Stored, store_delivery
from aftertaste.store.imports_ids import find_erased, find_known, find_merged
from aftertaste.store.state import read_state
from aftertaste.store.tokens import BadToken, signing_key, verify
from aftertaste.values import format_time

_REJECTS = pl.Schema({"file": pl.String(), "line": pl.Int64(), "reason": pl.String(), "value": pl.String()})
_READING_SHARE = 0.35


def import_files(
    database: Database,
    ratings: Any = None,
    items: Any = None,
    options: ImportOptions | None = None,
    *,
    events: Any = None,
    overwrite: bool = False,
    dry_run: bool = False,
    rejects: Path | None = None,
    name: str | None = None,
    progress: Progress = lambda stage, fraction: None,
) -> Summary:
    """Store all or nothing. `ratings`, `items` and `events` are paths or data frames; `name` is for a lone one.

    `rejects` is written even when a file is refused for its bad rows, and before anything is stored.
    """
    sources, options = Sources(ratings, items, events), options or ImportOptions()
    if all(source is None for source in sources):
        raise AftertasteError("Give a file of ratings, items or events.")
    erased: dict[str, int] = {}
    with scratch_folder() as folder:
        rejected = Spool(folder, "rejects")
        try:
            files = read_files(
                sources,
                options,
                folder,
                rejected,
                _site(database, erased),
                name,
                lambda stage, done: progress(stage, _READING_SHARE * done),
            )
        except FileError:
            if rejects and rejected.piles:
                write_table(rejects, rejected.frames())
            raise
        if rejects:
            write_table(rejects, rejected.frames() if rejected.piles else _REJECTS.to_frame())
        stored = store_delivery(
            database,
            _delivery(files, options, erased),
            overwrite=overwrite,
            dry_run=dry_run,
            progress=lambda done: progress("Storing", _READING_SHARE + (0.95 - _READING_SHARE) * done),
        )
    return _summary(files, stored, dry_run)


def _site(database: Database, erased: dict[str, int]) -> Site:
    """`erased` gathers the erasures that the rows are checked against."""
    key = cache(partial(signing_key, database))

    def erased_until(ids: Sequence[str]) -> dict[str, int]:
        erased.update(found := find_erased(database, ids))
        return found

    def origin(token: str) -> tuple[str, bool] | None:
        try:
            made = verify(key(), token)
        except BadToken:
            return None
        return made.placement, made.control

    return Site(
        scale=read_state(database).scale,
        erased_until=erased_until,
        merged_users=partial(find_merged, database, "users"),
        merged_items=partial(find_merged, database, "items"),
        known_users=partial(find_known, database, "users"),
        known_items=partial(find_known, database, "items"),
        origin=origin,
    )


def _delivery(files: Files, options: ImportOptions, erased: dict[str, int]) -> Delivery:
    def parts(rows: CleanRows | None) -> Iterator[pl.DataFrame]:
        for part in files.parts(rows) if rows else ():
            yield part.rename({"text": "review"}, strict=False)

    tallies = [*(rows.tally for rows in files.histories), *([files.items.tally] if files.items else [])]
    return Delivery(
        files=", ".join(Path(tally.name).name for tally in tallies),
        users=files.users,
        items=files.catalogue,
        ratings=partial(parts, files.ratings.rows if files.ratings else None),
        events=partial(parts, files.events),
        rows=sum(int(rows.counts.sum()) for rows in files.histories),
        scale=files.ratings.scaling.stored if files.ratings else None,
        widen=options.widen,
        row_order=options.row_order,
        erased=erased,
    )


def _summary(files: Files, stored: Stored, dry_run: bool) -> Summary:
    rated = files.ratings.rows if files.ratings else None
    tally, event_tally = (rows.tally if rows else Tally("", "", [], {}, []) for rows in (rated, files.events))
    for each, late in (tally, stored.erased), (event_tally, stored.events.erased):
        if late:
            each.reasons[ERASED] += late
    first, last = map(format_time, rated.span) if rated and rated.span else (None, None)
    return Summary(
        dry_run=dry_run,
        import_id=stored.import_id,
        imported=stored.new + stored.corrected,
        corrected=stored.corrected,
        repeated=stored.repeated + tally.repeated,
        conflicts=tally.conflicts,
        protected=stored.protected,
        rejected=tally.rejected,
        users=len(rated.users if rated else files.users),
        items=len(rated.items) if rated else 0,
        users_with_history=int((rated.counts >= ENOUGH_HISTORY).sum()) if rated else 0,
        first=first,
        last=last,
        scale=str(files.ratings.scaling.stored) if files.ratings else None,
        scale_inferred=bool(files.ratings and files.ratings.scaling.inferred),
        items_added=stored.items.added,
        items_changed=stored.items.changed,
        items_protected=stored.items.protected,
        events_imported=stored.events.new,
        events_repeated=stored.events.repeated + event_tally.repeated,
        events_protected=stored.events.protected,
        events_rejected=event_tally.rejected,
        ratings_file=tally.account() if rated else None,
        items_file=files.items.tally.account() if files.items else None,
        events_file=event_tally.account() if files.events else None,
    )
