"""Users' histories and inferred states, kept between requests for as long as the database says they are current."""

from cachetools import LRUCache

from aftertaste.model.data.ratings import History
from aftertaste.model.interface import UserState
from aftertaste.queries.engine import Engine

# A rating takes about 40 bytes here, and a user's state as much as 600 ratings: 60 MB in all.
_MOST_RATINGS = 1_500_000
_USER_OVERHEAD = 600
_HEAVY = 1_500


class User:
    """One revision of one user's ratings."""

    __slots__ = ("_inferred", "history", "id", "num", "revision")

    def __init__(self, user_id: str, num: int | None, revision: int, history: History) -> None:
        self.id, self.revision, self.history = user_id, revision, history
        self.num = num if len(history.item) else None
        self._inferred: tuple[object, int, UserState] | None = None

    @property
    def is_heavy(self) -> bool:
        """Whether inferring their state takes too long for the event loop."""
        return len(self.history.item) > _HEAVY

    def infer(self, engine: Engine, at: int | None = None) -> UserState:
        """Every `at` between the same two ratings shares one state."""
        cut = len(self.history.time) if at is None else int((self.history.time <= at).sum())
        if (cached := self._inferred) is None or cached[0] is not engine.token or cached[1] != cut:
            cached = self._inferred = (engine.token, cut, engine.model.infer_user(self.history.as_of(at)))
        return cached[2]


class UserCache(LRUCache[str, User]):
    """Sized in ratings. For use on one event loop."""

    def __init__(self, capacity: int = _MOST_RATINGS) -> None:
        super().__init__(capacity, lambda user: len(user.history.item) + _USER_OVERHEAD)

    def put(self, user: User) -> None:
        """An unknown user, or one too large to keep, only displaces what was held under their id."""
        self.pop(user.id, None)
        if user.num is not None and self.getsizeof(user) <= self.maxsize:
            self[user.id] = user
