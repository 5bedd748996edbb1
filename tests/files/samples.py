"""One small set of ratings, and the ways of saving it."""

import csv
import io
from datetime import UTC, datetime

from aftertaste.files.loading import load_ratings
from aftertaste.files.options import ImportOptions
from aftertaste.store.events import events_of
from aftertaste.store.items import changed_items
from aftertaste.store.numbering import find_users
from aftertaste.store.ratings import page_ratings

HEADER = ("user", "item", "rating", "time")
ROWS = [
    ("ann", "Kölsch", 4.5, datetime(2021, 3, 14, 20, 5, tzinfo=UTC)),
    ("Zoë", "b,2", 3.0, datetime(2021, 4, 25, 9, 30, tzinfo=UTC)),
    ("007", "Kölsch", 2.5, datetime(2022, 5, 3, 0, 0, tzinfo=UTC)),
    ("ann", 'the "old" one', 5.0, datetime(2023, 11, 30, 12, 45, tzinfo=UTC)),
]
EXPECTED = {(user, item, rating, int(time.timestamp()) * 1000) for user, item, rating, time in ROWS}
RECORDS = [dict(zip(HEADER, (*row[:3], int(row[3].timestamp())), strict=True)) for row in ROWS]


def as_csv(time=lambda time: time.isoformat(), rating=str, header=HEADER, **dialect):
    buffer = io.StringIO()
    writer = csv.writer(buffer, **{"lineterminator": "\n", **dialect})
    writer.writerows([header] if header else [])
    writer.writerows((user, item, rating(value), time(moment)) for user, item, value, moment in ROWS)
    return buffer.getvalue()


def saved(folder, content, name="file"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def load(folder, content, items=None, **options):
    return load_ratings(saved(folder, content), items and saved(folder, items, "items"), ImportOptions(**options))


def rows_of(loaded):
    columns = zip(loaded.user, loaded.item, loaded.rating.tolist(), loaded.time.tolist(), strict=True)
    return {(loaded.user_ids[user], loaded.item_ids[item], rating, time) for user, item, rating, time in columns}


def with_ratings(*ratings):
    return "user,item,rating,time\n" + "".join(f"u{n},b,{each},1700000000\n" for n, each in enumerate(ratings))


def with_times(*times):
    return "user;item;rating;time\n" + "".join(f"u{n:04};b;4;{each}\n" for n, each in enumerate(times))


def rated(database, user):
    """The user's latest rating of each item."""
    return {rating.item: rating.rating for rating in reversed(page_ratings(database, user, None))}


def catalogue(database):
    listed = (item for item in changed_items(database).items if not item.deleted)
    return {item.id: (item.name, item.categories, item.hidden, item.attributes) for item in listed}


def events_by(database, user):
    with database.read() as connection:
        found = find_users(connection, [user])
        return events_of(connection, user, found[user].num) if found else []
