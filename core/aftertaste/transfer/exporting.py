"""The store as tables: what it holds, in the form that an import reads back, and what the live model makes of it."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.parse.columns import EXPORTED_ITEMS, EXPORTED_RATINGS
from aftertaste.model.data.ratings import History
from aftertaste.store.database import Database
from aftertaste.store.exports import stream_ratings
from aftertaste.store.items import changed_items
from aftertaste.store.state import read_state
from aftertaste.values import now
lazy from aftertaste.model.interface import UserState
lazy from aftertaste.model.kernels.jit import cores
lazy from aftertaste.queries.catalogue import Catalogue
lazy from aftertaste.queries.engine import Engine, Release
lazy from aftertaste.queries.lists import Filters, recommend

type Progress = Callable[[float], None]

_TIME = pl.Datetime("ms", "UTC")
_RATINGS = pl.Schema(
    zip(
        EXPORTED_RATINGS,
        [pl.String, pl.String, pl.Float64, _TIME, pl.String, pl.String, pl.Int32, pl.Int32],
        strict=True,
    )
)
_ITEMS = pl.Schema(zip(EXPORTED_ITEMS, [pl.String, pl.String, pl.String, pl.Boolean], strict=True))
_LEVELS = pl.Schema({"user": pl.String, "level": pl.Int32, "confidence": pl.Float64, "ratings": pl.Int32})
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
    }
)
_ROWS_AT_ONCE = 50_000


def ratings_table(database: Database, progress: Progress = lambda done: None) -> Iterator[pl.DataFrame]:
    yield _RATINGS.to_frame()
    for rows, done in stream_ratings(database, details=True):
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

    items = changed_items(database).items
    rows = [(item.id, item.name, cell(item.categories), item.hidden or item.deleted) for item in items]
    return pl.DataFrame(rows, _ITEMS, orient="row").sort("item")


class LiveModel:
    """The live model and catalogue, asked about everyone."""

    def __init__(self, database: Database, at: int | None = None) -> None:
        if (version := read_state(database).live_version) is None:
            raise AftertasteError("There is no model yet. Import or post ratings, then run `aftertaste train`.")
        self.version = version
        self._database, self._at = database, at
        self._engine = Engine.of(Release.load(database, version), Catalogue.empty().updated(changed_items(database)))

    def levels(self, progress: Progress = lambda done: None) -> Iterator[pl.DataFrame]:
        def rows(user: str, state: UserState) -> list[tuple[Any, ...]]:
            return [(user, int(state.level), state.confidence, len(state.history.item))]

        return self._table(rows, _LEVELS, 1, progress)

    def recommendations(self, limit: int, progress: Progress = lambda done: None) -> Iterator[pl.DataFrame]:
        moment = now() if self._at is None else self._at

        def rows(user: str, state: UserState) -> list[tuple[Any, ...]]:
            listed = recommend(self._engine, state, moment, limit, Filters()).top()
            return [(user, int(state.level), rank, *row.values()) for rank, row in enumerate(listed, 1)]

        return self._table(rows, _LISTS, limit, progress)

    def _table(
        self,
        rows_of: Callable[[str, UserState], list[tuple[Any, ...]]],
        schema: pl.Schema,
        each: int,
        progress: Progress,
    ) -> Iterator[pl.DataFrame]:
        model = self._engine.model

        def rows(users: list[tuple[str, History]]) -> pl.DataFrame:
            histories = ((user, history.as_of(self._at)) for user, history in users)
            found = [rows_of(user, model.infer_user(history)) for user, history in histories if len(history.item)]
            table = pl.DataFrame([*each for each in found], schema, orient="row")
            return table.with_columns(model_version=pl.lit(self.version, pl.Int32))

        yield rows([])
        with ThreadPoolExecutor(threads := cores()) as pool:
            for batch, done in stream_ratings(self._database, details=False):
                columns = batch["item_num"], batch["rating"].cast(pl.Float32), batch["time"]
                cuts = batch["user_num"].is_first_distinct().arg_true().to_numpy()
                parts = (np.split(column.to_numpy(writable=True), cuts[1:]) for column in columns)
                users = list(zip(batch["user_id"].gather(cuts), map(History, *parts, strict=True), strict=True))
                size = max(1, min(_ROWS_AT_ONCE // each, len(users) // threads + 1))
                for start in range(0, len(users), size * threads):
                    shares = (users[first : first + size] for first in range(start, start + size * threads, size))
                    yield from pool.map(rows, shares)
                progress(done)
