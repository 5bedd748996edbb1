"""Each user's level and taste as a run found them, for questions about everyone. Erased with the user."""

from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.store.database import Database, driver, fetch_binary
from aftertaste.store.schema import user_levels, users

# Postgres's binary COPY: this header, then for each row a count of fields and each field's length and bytes.
_COPY_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_COPY_END = b"\xff\xff"


@dataclass(frozen=True)
class UserLevels:
    """One entry for each user who had ratings, by ascending user number."""

    user: Nums
    level: Levels
    class_num: Levels
    # The paper's model has none.
    confidence: Floats | None
    ratings: Nums
    taste: Floats


def write_user_levels(connection: Connection, version: int, levels: UserLevels) -> None:
    """Needs the writers' lock, under which it leaves out whoever was erased while the model trained."""
    present = np.isin(levels.user, connection.scalars(select(users.c.user_num)).all())
    taste = np.ascontiguousarray(levels.taste[present], "<f4")
    columns: list[NDArray[Any] | None] = [
        levels.user[present].astype(">i4"),
        levels.level[present].astype(">i2"),
        levels.class_num[present].astype(">i2"),
        # SQLite would store the NaN of a model that is not finite as NULL.
        None if levels.confidence is None else np.nan_to_num(levels.confidence[present]).astype(">f8"),
        levels.ratings[present].astype(">i4"),
        taste.view(f"V{taste.shape[1] * 4}").ravel(),
    ]
    if connection.dialect.name == "postgresql":
        with driver(connection).cursor().copy("COPY user_levels FROM STDIN (FORMAT BINARY)") as copy:
            copy.write(
                _COPY_HEADER + _copy_rows(len(taste), [np.full(len(taste), version, ">i4"), *columns]) + _COPY_END
            )
    else:
        rows = zip(repeat(version), *(repeat(None) if column is None else column.tolist() for column in columns))
        driver(connection).executemany("INSERT INTO user_levels VALUES (?, ?, ?, ?, ?, ?, ?)", rows)


def read_user_levels(database: Database, version: int) -> UserLevels:
    columns = "user_num, level, ladder, confidence, ratings, taste"
    with database.read(long=True) as connection:
        query = f"SELECT {columns} FROM {user_levels.name} WHERE version = {version:d} ORDER BY user_num"
        rows = fetch_binary(connection, query)
    user, level, ladder, confidence, ratings, tastes = zip(*rows, strict=True) if rows else [()] * 6
    taste = np.frombuffer(b"".join(tastes), "<f4").astype(np.float32).reshape(len(rows), -1 if rows else 0)
    return UserLevels(
        np.array(user, np.int32),
        np.array(level, np.int8),
        np.array(ladder, np.int8),
        None if None in confidence else np.array(confidence, np.float32),
        np.array(ratings, np.int32),
        taste,
    )


def read_rating_counts(database: Database, version: int, users: int) -> Longs:
    """How many ratings each of the first `users` had when a model was trained."""
    query = f"SELECT user_num, ratings FROM {user_levels.name} WHERE version = {version:d} AND user_num < {users:d}"
    with database.read(long=True) as connection:
        rows = np.array(fetch_binary(connection, query), np.int64).reshape(-1, 2)
    counts = np.zeros(users, np.int64)
    counts[rows[:, 0]] = rows[:, 1]
    return counts


def _copy_rows(rows: int, columns: list[NDArray[Any] | None]) -> bytes:
    fields: list[NDArray[Any]] = [np.full(rows, len(columns), ">i2")]
    for column in columns:
        # A length of -1 is NULL.
        fields += [np.full(rows, -1, ">i4")] if column is None else [np.full(rows, column.itemsize, ">i4"), column]
    return np.rec.fromarrays(fields).tobytes()
