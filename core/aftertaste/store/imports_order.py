"""Times for a file that has none, so that such files can follow and repeat one another."""

from typing import Any

import polars as pl
from sqlalchemy import Connection, Select, select

from aftertaste.store.numbering import among
from aftertaste.store.schema import rating_marks, ratings
from aftertaste.values import DAY, ROW_ORDER_START, SECOND

_PAIR = ["user_num", "item_num"]
# Made-up times stay before this, so they never pass for later than what is posted.
_ROW_ORDER_END = ROW_ORDER_START + 10 * 365 * DAY


def placed_in_order(connection: Connection, rows: pl.DataFrame) -> pl.DataFrame:
    """A row takes the time of the stored rating that it repeats, or of one that the API has corrected or deleted.

    The others follow all that their users have, in the order of their `time`, which is their place in the file.
    """
    nums = rows["user_num"].drop_nulls().unique().to_list()

    def theirs(query: Select[Any]) -> pl.DataFrame:
        found = connection.execute(query.where(among(connection, query.selected_columns[0], nums))).all()  # type: ignore[arg-type]
        schema = {name: rows.schema[name] for name in query.selected_columns.keys()}  # noqa: SIM118
        return pl.DataFrame([tuple(row) for row in found], schema, orient="row").rename({"time": "stored"})

    stored, marks = theirs(select(*ratings.c[(*_PAIR, "time", "rating")])), theirs(rating_marks.select())
    if stored.is_empty() and marks.is_empty():
        return rows
    rows = _paired(rows.sort("time"), stored, [*_PAIR, "rating"])
    repeats, others = rows.filter(pl.col("stored").is_not_null()), rows.filter(pl.col("stored").is_null())
    others = _paired(others.drop("stored"), marks.join(repeats, [*_PAIR, "stored"], how="anti"), _PAIR)
    times = pl.concat([stored["stored"], marks["stored"]])
    last = pl.lit(times.filter(times < _ROW_ORDER_END).append(pl.Series([ROW_ORDER_START])).max())
    others = others.with_columns(
        stored=pl.coalesce("stored", last + SECOND * pl.col("stored").is_null().cum_sum().cast(pl.Int64))
    )
    return pl.concat([repeats, others]).with_columns(time="stored").drop("stored").sort(*_PAIR, "time")


def _paired(rows: pl.DataFrame, stored: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """The first row with a key gets the first stored time with that key, the second the second, and so on."""
    turn = pl.int_range(pl.len()).over(key).alias("turn")
    stored = stored.sort("stored").with_columns(turn)
    return rows.with_columns(turn).join(stored, [*key, "turn"], how="left", maintain_order="left").drop("turn")
