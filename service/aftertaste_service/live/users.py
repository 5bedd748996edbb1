"""Users' histories and tastes, kept between requests for as long as the database says that they are current."""

from collections import OrderedDict

from aftertaste.model.data.ratings import History
from aftertaste.model.interface import UserState
from aftertaste_service.live.model import Serving

# A rating takes about 40 bytes here, and a user's taste as much as 600 ratings: 60 MB in all.
_MOST_RATINGS = 1_500_000
_USER_OVERHEAD = 600
_HEAVY = 1_500


class User:
    """One revision of one user's ratings."""

    __slots__ = ("_taste", "history", "id", "num", "revision")

    def __init__(self, user_id: str, num: int | None, revision: int, history: History) -> None:
        self.id, self.revision, self.history = user_id, revision, history
        self.num = num if len(history.item) else None
        self._taste: tuple[object, int, UserState] | None = None

    @property
    def is_heavy(self) -> bool:
        """Whether finding their taste takes too long for the event loop."""
        return len(self.history.item) > _HEAVY

    def taste(self, serving: Serving, at: int | None = None) -> UserState:
        """Every `at` between the same two ratings shares one taste."""
        cut = len(self.history.time) if at is None else int((self.history.time <= at).sum())
        if (cached := self._taste) is None or cached[0] is not serving.token or cached[1] != cut:
            cached = self._taste = (serving.token, cut, serving.model.infer_user(self.history.as_of(at)))
        return cached[2]


class UserCache:
    """Forgets the least recently used. For use on one event loop."""

    def __init__(self, capacity: int = _MOST_RATINGS) -> None:
        self._users: OrderedDict[str, User] = OrderedDict()
        self._room = capacity

    def get(self, user_id: str) -> User | None:
        if (user := self._users.get(user_id)) is not None:
            self._users.move_to_end(user_id)
        return user

    def put(self, user: User) -> None:
        """An unknown user only displaces what was held under their id."""
        self.forget(user.id)
        if user.num is not None:
            self._users[user.id] = user
            self._room -= _size(user)
        while self._room < 0:
            self._room += _size(self._users.popitem(last=False)[1])

    def forget(self, user_id: str) -> None:
        if (user := self._users.pop(user_id, None)) is not None:
            self._room += _size(user)


def _size(user: User) -> int:
    return len(user.history.item) + _USER_OVERHEAD
