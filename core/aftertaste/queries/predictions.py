"""Predicted ratings, on the scale: one user's, and the average user's."""

from typing import NamedTuple

import numpy as np

from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Bools, Doubles, Nums
from aftertaste.queries.engine import Engine
from aftertaste.queries.member import only_rated


class Predicted(NamedTuple):
    rating: Doubles  # at the user's own level
    by_level: Doubles  # [items, levels]
    known: Bools  # False for a fallback: the user has no ratings, or the model saw none of the item


class Curve(NamedTuple):
    """The average user's rating of an item at each level, with its 95% interval if the model gives one."""

    rating: list[float]
    low: list[float] | list[None]
    high: list[float] | list[None]


def predict(engine: Engine, user: UserState, items: Nums, at: int) -> Predicted:
    by_level = engine.clip(engine.model.by_level(user, items, at))
    return Predicted(
        by_level[:, user.level - 1], by_level, engine.model.known(items) & (len(only_rated(user).history.item) > 0)
    )


def curve(engine: Engine, item: int) -> Curve:
    rating, *bounds = engine.model.curves(np.array([item], np.int32))
    low, high = ([None] * rating.size if bound is None else engine.clip(bound[0]).tolist() for bound in bounds)
    return Curve(engine.clip(rating[0]).tolist(), low, high)
