"""Every user's ratings and events, which the service keeps in its database."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aftertaste.library.inputs import id_text
from aftertaste.model.data.events import CommunityEvents
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.kernels.arrays import Longs
from aftertaste.queries.member import Member


@dataclass(frozen=True)
class Users:
    """User u has the rows `starts[u]:starts[u + 1]`. Ratings that a later one replaced stay, for the sake of `at`."""

    ids: list[str]
    starts: Longs
    ratings: History
    events: CommunityEvents

    @classmethod
    def nobody(cls) -> Users:
        return cls([], np.zeros(1, np.int64), History.empty(), CommunityEvents.none(0))

    def member(self, user: object) -> Member:
        """Empty for an unknown user."""
        if (num := self._num_of.get(id_text(user))) is None:
            return Member(History.empty())
        rows = slice(self.starts[num], self.starts[num + 1])
        return Member(History._make(column[rows] for column in self.ratings), self.events.of_user(num))

    def timelines(self, cut: int | None, items: int) -> Timelines:
        """What everyone had rated or tried as of `cut`."""
        user = np.repeat(np.arange(len(self.ids), dtype=np.int32), np.diff(self.starts))
        return self.events.with_ratings(user, self.ratings, items, cut)

    @cached_property
    def _num_of(self) -> dict[str, int]:
        return {each: num for num, each in enumerate(self.ids)}
