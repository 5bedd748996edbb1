"""The stored ratings as frames, a few users at a time."""

from collections.abc import Iterator

import polars as pl
from sqlalchemy import Connection

from aftertaste.store.database import Database, fetch_binary

type _Schema = dict[str, type[pl.DataType]]

_ROWS_AT_ONCE = 100_000
_RATINGS: _Schema = {"user_num": pl.Int32, "item_num": pl.Int32, "time": pl.Int64, "rating": pl.Float64}
_DETAILS: _Schema = {"user_num": pl.Int32, "item_num": pl.Int32, "time": pl.Int64}
_DETAILS |= {"aspects": pl.String, "review": pl.String, "helpful": pl.Int32, "votes": pl.Int32}


def stream_ratings(database: Database) -> Iterator[tuple[pl.DataFrame, float]]:
    """Whole users' ratings from one consistent view, with their ids, and the share of all ratings given so far."""
    with database.read(long=True) as connection:
        item_ids = _frame(connection, "items", {"item_num": pl.Int32, "item_id": pl.String}, "ORDER BY item_num")
        counts = _frame(connection, "ratings", {"user_num": pl.Int32, "count(*)": pl.Int64}, "GROUP BY 1 ORDER BY 1")
        user, so_far = pl.col("user_num"), pl.col("count(*)").cum_sum()
        ranges = counts.with_columns(done=so_far / so_far.last(), part=so_far // _ROWS_AT_ONCE)
        ranges = ranges.group_by("part", maintain_order=True).agg(user.min(), last=user.max(), done=pl.max("done"))
        for _, first, last, done in ranges.iter_rows():
            within = f"WHERE user_num BETWEEN {first} AND {last}"
            rows = _frame(connection, "ratings", _RATINGS, within)
            rows = rows.join(
                _frame(connection, "users", {"user_num": pl.Int32, "user_id": pl.String}, within), "user_num"
            )
            details = _frame(connection, "rating_details", _DETAILS, within)
            rows = rows.join(details, ["user_num", "item_num", "time"], how="left")
            rows = rows.sort("user_num", "time", "item_num")
            yield (
                rows.with_columns(item_ids["item_id"].gather(item_ids["item_num"].search_sorted(rows["item_num"]))),
                done,
            )


def _frame(connection: Connection, table: str, schema: _Schema, rest: str) -> pl.DataFrame:
    rows = fetch_binary(connection, f"SELECT {', '.join(schema)} FROM {table} {rest}")
    return pl.DataFrame({name: [row[at] for row in rows] for at, name in enumerate(schema)}, schema=schema)
