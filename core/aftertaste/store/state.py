"""What holds for the whole deployment: the live model, the revisions that workers watch, and the rating scale."""

from dataclasses import dataclass

from sqlalchemy import Connection, exists, func, select

from aftertaste.model.data.scale import Scale
from aftertaste.store.database import Database
from aftertaste.store.errors import Conflict
from aftertaste.store.numbering import lock_ids, next_revision
from aftertaste.store.schema import ratings, state


@dataclass(frozen=True)
class State:
    live_version: int | None
    catalogue_revision: int
    keys_revision: int
    scale: Scale | None
    held: bool


def read_state(database: Database) -> State:
    with database.read() as connection:
        return state_of(connection)


def state_of(connection: Connection) -> State:
    row = connection.execute(state.select()).one()
    scale = None if row.scale_low is None else Scale(row.scale_low, row.scale_high)
    return State(row.live_version, row.catalogue_revision, row.keys_revision, scale, row.held)


def set_scale(database: Database, scale: Scale) -> None:
    with database.write(long=True) as connection:
        apply_scale(connection, scale)


def apply_scale(connection: Connection, scale: Scale) -> None:
    """Set the scale, or change it to one that holds every stored rating. No rating is converted."""
    current = state_of(connection).scale
    if scale == current:
        return
    if current is not None and not (current.low in scale and current.high in scale):
        lock_ids(connection)
        low, high = connection.execute(select(func.min(ratings.c.rating), func.max(ratings.c.rating))).one()
        if low is not None and not (low in scale and high in scale):
            raise Conflict(f"The stored ratings run from {low:g} to {high:g}, so the scale cannot become {scale}.")
    connection.execute(state.update().values(scale_low=scale.low, scale_high=scale.high))
    next_revision(connection)


def some_ratings(database: Database, limit: int) -> list[float]:
    """The values of whichever ratings are quickest to read."""
    with database.read() as connection:
        return list(connection.scalars(select(ratings.c.rating).limit(limit)))


def has_ratings(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists(ratings.select()))))
