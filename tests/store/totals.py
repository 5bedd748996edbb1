"""What a database holds, counted in the plainest way."""

from typing import NamedTuple

from sqlalchemy import func, select

from aftertaste.store import schema


class Totals(NamedTuple):
    ratings: int
    users: int
    items: int


def totals(database):
    rated = select(func.count(), func.count(schema.ratings.c.user_num.distinct()))
    listed = select(func.count()).where(schema.items.c.revision > 0, ~schema.items.c.deleted)
    with database.read() as connection:
        return Totals(*connection.execute(rated).one(), connection.scalar(listed))
