"""The tables, as the migrations leave them. Times are Unix milliseconds.

There are no foreign keys: their per-row checks would cost an import more than the rows do. `Database.write` admits one
writer at a time instead, posts beside it lock their users' rows, and this package keeps the tables consistent.
"""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    false,
    text,
)

HEAD = "0005"  # the newest migration
CATEGORY_SEPARATOR = "|"
LARGEST_NUMBER = 2**31 - 1  # of a user, an item, a run or a model

metadata = MetaData(
    naming_convention={
        "pk": "%(table_name)s_pkey",
        "uq": "%(table_name)s_%(column_0_name)s_key",
        "ix": "%(table_name)s_%(column_0_name)s_idx",
    }
)

# Ids compare byte by byte on both databases, whatever the server's locale.
_Id = Text().with_variant(Text(collation="C"), "postgresql")


def _number(name: str) -> Column[int]:
    return Column(name, Integer, primary_key=True, autoincrement=False)


def _flag(name: str) -> Column[bool]:
    return Column(name, Boolean, nullable=False, server_default=false())


def _count(name: str) -> Column[int]:
    return Column(name, Integer, nullable=False, server_default=text("0"))


def _merged_into(table: str) -> tuple[Column[int], Index]:
    """The number that this row's id stands for since a merge. That one is never merged itself."""
    merged = text("merged_into IS NOT NULL")
    index = Index(f"{table}_merged_into_idx", "merged_into", postgresql_where=merged, sqlite_where=merged)
    return Column("merged_into", Integer), index


def _rating_key() -> list[Column[Any]]:
    return [_number("user_num"), _number("item_num"), Column("time", BigInteger, primary_key=True)]


def _daily_counts(name: str) -> Table:
    """By user, so that intervals can allow for one member seeing many items."""
    return Table(
        name,
        metadata,
        Column("user_num", Integer),
        Column("day", Integer),  # since 1970, in UTC
        Column("placement", Text),
        Column("control", Boolean),
        *map(_count, ("shown", "viewed", "tried", "rated", "liked")),
        PrimaryKeyConstraint("user_num", "day", "placement", "control"),
        sqlite_with_rowid=False,
    )


# One row, read with every request. It changes seldom, unlike `counters`.
state = Table(
    "state",
    metadata,
    _number("id"),
    Column("live_version", Integer),
    Column("catalogue_revision", BigInteger, nullable=False),
    Column("keys_revision", BigInteger, nullable=False),
    Column("scale_low", Double),
    Column("scale_high", Double),
    _flag("held"),  # since a rollback: runs are kept, not published
    Column("erasure_salt", LargeBinary),
)

# One row, which is also the writers' lock. `users` and `items` are the next numbers to give out.
counters = Table(
    "counters",
    metadata,
    _number("id"),
    Column("users", Integer, nullable=False),
    Column("items", Integer, nullable=False),
    Column("revision", BigInteger, nullable=False),
)

# For users and items alike, revision 0 means that the id has a number and nothing else yet.
users = Table(
    "users",
    metadata,
    _number("user_num"),
    Column("user_id", _Id, nullable=False, unique=True),
    Column("revision", BigInteger, nullable=False),  # of their ratings and events, but for `shown`
    Column("shown_revision", BigInteger, nullable=False, server_default=text("0")),
    *_merged_into("users"),
    # The `shown_revision` since which their `shown` have only been added to, each later than all before.
    Column("shown_rewritten", BigInteger, nullable=False, server_default=text("0")),
    Column("tallied", BigInteger, nullable=False, server_default=text("0")),  # what `shown_tallies` was counted from
)

items = Table(
    "items",
    metadata,
    _number("item_num"),
    Column("item_id", _Id, nullable=False, unique=True),
    Column("name", Text),
    Column("categories", Text, nullable=False, server_default=text("''")),
    _flag("hidden"),
    Column("revision", BigInteger, nullable=False, index=True),
    _flag("deleted"),  # the row stays, because its ratings do
    _flag("edited"),  # through the API, so imports leave it alone
    Column("attributes", Text),  # a JSON object, or null for none
    *_merged_into("items"),
)

# The key is the only index, and it alone answers one user's history.
ratings = Table(
    "ratings",
    metadata,
    Column("user_num", Integer),
    Column("item_num", Integer),
    Column("time", BigInteger),
    Column("rating", Double, nullable=False),
    Column("import_id", Integer),  # null if it was posted
    PrimaryKeyConstraint("user_num", "item_num", "time", postgresql_include=["rating"]),
    sqlite_with_rowid=False,
)

rating_details = Table(
    "rating_details",
    metadata,
    *_rating_key(),
    Column("aspects", Text),  # a JSON object of names and numbers
    Column("review", Text),
    Column("helpful", Integer),  # how many of `votes` found the review helpful
    Column("votes", Integer),
)

# Ratings corrected or deleted through the API, which imports leave alone.
rating_marks = Table("rating_marks", metadata, *_rating_key(), sqlite_with_rowid=False)

# Every kind but `shown`. `placement` is that of the event's `list`, or empty.
events = Table(
    "events",
    metadata,
    Column("user_num", Integer),
    Column("kind", SmallInteger),
    Column("time", BigInteger),
    Column("item_num", Integer),
    Column("placement", Text, nullable=False),
    _flag("deleted"),  # through the API; the row stays so that imports leave it so
    Column("import_id", Integer),  # null if it was posted
    PrimaryKeyConstraint("user_num", "kind", "time", "item_num", postgresql_include=["deleted"]),
    sqlite_with_rowid=False,
)

# Apart from the other events, since there are far more, they expire, and no run reads them.
shown = Table(
    "shown",
    metadata,
    Column("user_num", Integer),
    Column("item_num", Integer),
    Column("time", BigInteger),
    Column("revision", BigInteger, nullable=False),  # when it was stored, in microseconds
    Column("placement", Text),
    _flag("control"),
    Column("import_id", Integer),
    PrimaryKeyConstraint("user_num", "time", "item_num", "placement", postgresql_include=["revision", "control"]),
    sqlite_with_rowid=False,
)

# What is left of `shown` once it expires.
shown_counts = _daily_counts("shown_counts")
# The same of the `shown` that are kept. A user's rows hold only until something of theirs changes.
shown_tallies = _daily_counts("shown_tallies")

# Imports reject an erased user's rows up to `time`, the later of the erasure and the last row that it removed.
erasures = Table(
    "erasures",
    metadata,
    Column("marker", LargeBinary, primary_key=True),
    Column("time", BigInteger, nullable=False),
    Column("erased_at", BigInteger),
    Column("times_ahead", Text),  # a JSON list: see `Erasure`
)

# The latest few, for undoing. `scale` is there if the import set it.
imports = Table(
    "imports",
    metadata,
    _number("id"),
    Column("files", Text, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("undone_at", BigInteger),
    *(Column(name, BigInteger, nullable=False) for name in ("ratings", "events", "items")),
    Column("scale", Text),
    Column("scale_before", Text),
)

# As each was before the import `replaced_by`. One that had been deleted has only its mark.
replaced_ratings = Table(
    "replaced_ratings",
    metadata,
    *_rating_key(),
    _number("replaced_by"),
    Column("rating", Double),
    Column("import_id", Integer),
    *(Column(name, rating_details.c[name].type) for name in ("aspects", "review", "helpful", "votes")),
    _flag("marked"),
)

# An item's fields as JSON objects, around the import `replaced_by`. Both are null if that added the item.
replaced_items = Table(
    "replaced_items",
    metadata,
    _number("replaced_by"),
    _number("item_num"),
    Column("before", Text),
    Column("after", Text),
    sqlite_with_rowid=False,
)

keys = Table(
    "keys",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("digest", LargeBinary, nullable=False),
    Column("created_at", BigInteger, nullable=False),
    Column("scope", Text, nullable=False, server_default="admin"),
    Column("revoked_at", BigInteger),
)

runs = Table(
    "runs",
    metadata,
    _number("id"),
    Column("cause", Text, nullable=False),
    Column("status", Text, nullable=False, index=True),
    Column("requested_at", BigInteger, nullable=False),
    Column("started_at", BigInteger),
    Column("finished_at", BigInteger),
    Column("lease_until", BigInteger),
    Column("revision", BigInteger),  # of the data when the run began
    Column("stage", Text),
    Column("progress", Double),
    Column("settings", JSON(none_as_null=True)),
    Column("metrics", JSON(none_as_null=True)),
    Column("version", Integer),
    Column("reason", Text),
)

schedulers = Table(
    "schedulers",
    metadata,
    Column("holder", Text, primary_key=True),
    Column("alive_until", BigInteger, nullable=False),
    Column("next_run_at", BigInteger),
)

# A row outlives its pruned snapshot, so a version is never given out twice.
models = Table(
    "models",
    metadata,
    _number("version"),
    Column("run_id", Integer),
    Column("created_at", BigInteger, nullable=False),
    Column("published_at", BigInteger),
    Column("format", Integer, nullable=False),
    Column("checksum", Text, nullable=False),
    Column("size", BigInteger, nullable=False),
    _flag("pruned"),
    Column("replaced", Integer),  # the version that was live before it, which a rollback returns to
)

snapshot_chunks = Table(
    "snapshot_chunks",
    metadata,
    _number("version"),
    _number("position"),
    Column("data", LargeBinary, nullable=False),
)

user_levels = Table(
    "user_levels",
    metadata,
    _number("version"),
    _number("user_num"),
    Column("level", SmallInteger, nullable=False),
    Column("ladder", SmallInteger, nullable=False),
    Column("confidence", Double),  # null for the paper's model
    Column("ratings", Integer, nullable=False),
    Column("taste", LargeBinary, nullable=False),  # little-endian float32
    sqlite_with_rowid=False,
)

findings = Table(
    "findings",
    metadata,
    _number("version"),
    Column("name", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)
