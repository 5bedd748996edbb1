"""Predicted ratings, on the scale: one user's, and the average user's."""

from typing import NamedTuple

from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Bools, Doubles, Nums
from aftertaste.queries.engine import Engine


class Predicted(NamedTuple):
    rating: Doubles  # at the user's own level
    by_level: Doubles  # [items, levels]
    known: Bools  # False for a fallback: the user has no ratings, or the model saw none of the item


class Curves(NamedTuple):
    """The average user's rating with its 95% interval, [items, levels] each."""

    rating: Doubles
    low: Doubles
    high: Doubles


def predict(engine: Engine, user: UserState, items: Nums, at: int) -> Predicted:
    by_level = engine.clip(engine.model.by_level(user, items, at))
    return Predicted(by_level[:, user.level - 1], by_level, engine.model.known(items) & (len(user.history.item) > 0))


def curves(engine: Engine, items: Nums) -> Curves:
    return Curves(*map(engine.clip, engine.model.curves(items)))
