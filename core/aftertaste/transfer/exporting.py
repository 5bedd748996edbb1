"""The store as tables: what it holds, in the form that an import reads back, and what the live model makes of it."""

import json
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched
from typing import Any

import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.parse.roles import EXPORTED_ITEMS, EXPORTED_RATINGS
from aftertaste.model.data.events import NO_EVENTS
from aftertaste.model.data.ratings import History
from aftertaste.store.database import Database
from aftertaste.store.exports import stream_ratings
from aftertaste.store.imports_items import withdrawn_items
from aftertaste.store.items import changed_items, join_attributes
from aftertaste.store.records import NO_SHOWINGS, Asked, Record, read_records
from aftertaste.store.state import read_state
from aftertaste.store.tokens import DEFAULT_PLACEMENT, Origin, check_placement, in_control_group, sign, signing_key
from aftertaste.store.users import user_ids
from aftertaste.values import now
lazy from aftertaste.model.interface import UserState
lazy from aftertaste.model.kernels.jit import cores
lazy from aftertaste.queries.catalogue import Catalogue
lazy from aftertaste.queries.engine import Engine, Release
lazy from aftertaste.queries.filters import Filters
lazy from aftertaste.queries.lists import recommend
lazy from aftertaste.queries.member import Member, is_known, only_rated
lazy from aftertaste.queries.rows import flat

type Progress = Callable[[float], None]

_TIME = pl.Datetime("ms", "UTC")
_RATINGS = pl.Schema(
    zip(
        EXPORTED_RATINGS,
        [pl.String, pl.String, pl.Float64, _TIME, pl.String, pl.String, pl.Int32, pl.Int32],
        strict=True,
    )
)
_ITEMS = pl.Schema(zip(EXPORTED_ITEMS, [pl.String, pl.String, pl.String, pl.Boolean, pl.String], strict=True))
_LEVELS = pl.Schema(
    {"user": pl.String, "level": pl.Int32, "confidence": pl.Float64, "ratings": pl.Int32, "model_version": pl.Int32}
)
_LISTS = pl.Schema(
    {
        "user": pl.String,
        "level": pl.Int32,
        "rank": pl.Int32,
        "item": pl.String,
        "name": pl.String,
        "score": pl.Float64,
        "predicted_rating": pl.Float64,
        "reason": pl.String,
        "model_version": pl.Int32,
        **dict.fromkeys(("because", "because_item", "because_category", "categories", "attributes"), pl.String),
        "ratings": pl.Int32,
        "mean_rating": pl.Float64,
        "list": pl.String,
    }
)
_ROWS_AT_ONCE = 50_000
_USERS_AT_ONCE = 500


def ratings_table(database: Database, progress: Progress = lambda done: None) -> Iterator[pl.DataFrame]:
    yield _RATINGS.to_frame()
    for rows, done in stream_ratings(database):
        yield (
            rows.rename({"user_id": "user", "item_id": "item", "review": "text"})
            .select(EXPORTED_RATINGS)
            .cast(_RATINGS)
        )
        progress(done)


def items_table(database: Database) -> pl.DataFrame:
    """A deleted item is written as hidden, since its ratings would otherwise put it back on the lists."""

    def cell(categories: tuple[str, ...]) -> str | None:
        joined = "|".join(categories)
        return json.dumps(categories) if joined.startswith("[") else joined or None

    withdrawn = withdrawn_items(database)
    rows = [
        (item.id, item.name, cell(item.categories), item.hidden or item.deleted, join_attributes(item.attributes))
        for item in changed_items(database).items
        if item.merged_into is None and item.num not in withdrawn
    ]
    return pl.DataFrame(rows, _ITEMS, orient="row").sort("item")


class LiveModel:
    """The live model and catalogue, asked about `users`, or about everyone who has rated or done anything."""

    def __init__(self, database: Database, at: int | None = None, users: Sequence[str] | None = None) -> None:
        if (version := read_state(database).live_version) is None:
            raise AftertasteError("There is no model yet. Import or post ratings, then run `aftertaste train`.")
        self.version = version
        self._database, self._at, self._users = database, at, users
        self._engine = Engine.of(Release.load(database, version), Catalogue.empty().updated(changed_items(database)))

    def levels(self, progress: Progress = lambda done: None) -> Iterator[pl.DataFrame]:
        def rows(user: str, record: Record, state: UserState) -> list[dict[str, Any]]:
            row = {
                "user": user,
                "level": state.level,
                "confidence": state.confidence,
                "ratings": len(only_rated(state).history.item),
            }
            return [row] if is_known(state, (record.actions or NO_EVENTS).as_of(self._at)) else []

        return self._table(rows, _LEVELS, 1, progress, with_shown=False)

    def recommendations(
        self,
        limit: int,
        progress: Progress = lambda done: None,
        filters: Filters | None = None,
        placement: str = DEFAULT_PLACEMENT,
        control_share: float = 0,
    ) -> Iterator[pl.DataFrame]:
        """The lists that the service would give. A user who was asked for and is unknown gets the popular one."""
        engine, moment, key = self._engine, now() if self._at is None else self._at, signing_key(self._database)
        narrowed = (filters or Filters()).checked(engine.catalogue, engine.model.levels)
        check_placement(placement)

        def rows(user: str, record: Record, state: UserState) -> list[dict[str, Any]]:
            events = (record.actions or NO_EVENTS).joined((record.shown or NO_SHOWINGS).events).as_of(self._at)
            if not (known := is_known(state, events)) and self._users is None:
                return []
            control = in_control_group(record.account, control_share)
            level = int(state.level) if known else None
            theirs = {"user": user, "level": level, "list": sign(key, Origin(placement, self.version, control))}
            listed = recommend(engine, state, moment, limit, narrowed, events, control).top()
            return [{**flat(row), **theirs, "rank": rank} for rank, row in enumerate(listed, 1)]

        return self._table(rows, _LISTS, limit, progress, with_shown=True)

    def _table(
        self,
        rows_of: Callable[[str, Record, UserState], list[dict[str, Any]]],
        schema: pl.Schema,
        each: int,
        progress: Progress,
        with_shown: bool,
    ) -> Iterator[pl.DataFrame]:
        def part(users: Sequence[str]) -> pl.DataFrame:
            records = read_records(self._database, [Asked(user, 0, 0 if with_shown else None) for user in users])
            rows = []
            for user, record in zip(users, records, strict=True):
                member = Member(record.history or History.empty(), record.actions or NO_EVENTS)
                rows += rows_of(user, record, member.infer(self._engine, self._at))
            table = pl.DataFrame(
                [
                    pl.Series(name, [row[name] for row in rows], kind)
                    for name, kind in schema.items()
                    if name != "model_version"
                ]
            )
            return table.with_columns(model_version=pl.lit(self.version, pl.Int32)).select(schema.names())

        yield schema.to_frame()
        users = self._users
        if users is None:
            users = [user for _, user in sorted(user_ids(self._database).items())]
        size = max(1, min(_ROWS_AT_ONCE // each, _USERS_AT_ONCE))
        with ThreadPoolExecutor(threads := cores()) as pool:
            parts = pool.map(part, batched(users, size, strict=False), buffersize=threads)
            for done, table in enumerate(parts, 1):
                yield table
                progress(min(done * size / len(users), 1))
