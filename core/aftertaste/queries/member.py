"""What one person has done, and what a model makes of it."""

from dataclasses import replace

import numpy as np

from aftertaste.model.data.events import NO_EVENTS, Events
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.interface import Paths, UserState
from aftertaste.queries.engine import Engine


class Member:
    """`ratings` are in any order, and include those that a later one replaced, for the sake of `at`."""

    __slots__ = ("_inferred", "events", "ratings")

    def __init__(self, ratings: History, events: Events = NO_EVENTS) -> None:
        self.ratings, self.events = ratings, events
        self._inferred: tuple[object, int, UserState] | None = None

    def infer(self, engine: Engine, at: int | None = None) -> UserState:
        """Every `at` between the same two ratings or events shares one state."""
        events = self.events.as_of(at)
        cut = len(events.time) + (len(self.ratings.time) if at is None else int((self.ratings.time <= at).sum()))
        if (cached := self._inferred) is None or cached[0] is not engine.token or cached[1] != cut:
            cached = self._inferred = (
                engine.token,
                cut,
                engine.model.infer_user(events.with_ratings(self.ratings).as_of(at)),
            )
        return cached[2]


def is_known(user: UserState, events: Events) -> bool:
    """Whether they have a rating or any event but `shown`, and so a level and a list of their own."""
    return len(user.history.item) > 0 or bool(events.kind.any())


def only_rated(user: UserState) -> UserState:
    """The same level and tastes, without the rows for what was only tried."""
    if not (tried := np.isnan(user.history.rating)).any():
        return user
    rated, (item, rating, time), means = ~tried, user.history, user.mean_levels
    history = History(item[rated], rating[rated], time[rated])
    return user._replace(history=history, path=user.path[rated], mean_levels=None if means is None else means[rated])


def rated_paths(choices: Timelines, paths: Paths) -> Paths:
    """As `only_rated`, for everyone: the paths of `choices.rated`."""
    if choices.rated is choices:
        return paths
    rated, means = ~np.isnan(choices.rating), paths.mean_levels
    return replace(paths, level=paths.level[rated], mean_levels=None if means is None else means[rated])
