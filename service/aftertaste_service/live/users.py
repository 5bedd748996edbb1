"""Users' histories and inferred states, kept between requests for as long as the database says they are current."""

from cachetools import LRUCache

from aftertaste.model.data.events import Events
from aftertaste.queries.member import Member
from aftertaste.store.records import NO_SHOWINGS, Asked, Record, Showings

# A rating or event takes about 40 bytes here, and a user's state as much as 600 of them: 60 MB in all.
_MOST_ROWS = 1_500_000
_USER_OVERHEAD = 600
_HEAVY = 1_500


class User:
    """One revision of one user's ratings and events."""

    __slots__ = ("account", "id", "member", "num", "revision", "shown", "shown_revision")

    def __init__(self, user_id: str, record: Record, before: User | None = None) -> None:
        """`before` has the parts that the record leaves out."""
        self.id, self.account, self.num = user_id, record.account, record.num
        self.revision, self.shown_revision = record.revision, record.shown_revision
        self.member: Member
        if record.history is not None and record.actions is not None:
            self.member = Member(record.history, record.actions)
        else:
            assert before is not None
            self.member = before.member
        self.shown: Showings = record.shown or (before.shown if before else NO_SHOWINGS)
        if before and record.shown and record.only_later:
            self.shown = before.shown.followed_by(record.shown)

    def held(self) -> Asked:
        """What need not be read again."""
        asked, times = Asked(self.id, self.revision, self.shown_revision), self.shown.events.time
        return asked._replace(shown_until=int(times[-1]), num=self.num or 0) if len(times) else asked

    @property
    def rows(self) -> int:
        return len(self.member.ratings.item) + len(self.member.events.item)

    @property
    def is_heavy(self) -> bool:
        """Whether inferring their state takes too long for the event loop."""
        return self.rows > _HEAVY

    def events(self, at: int | None = None, shown_revision: int | None = None) -> Events:
        """Up to `at`, less what was reported as shown after `shown_revision`."""
        shown = self.shown.events
        if shown_revision is not None and shown_revision != self.shown_revision:
            shown = shown.select(self.shown.stored <= shown_revision)
        return self.member.events.joined(shown).as_of(at)


class UserCache(LRUCache[str, User]):
    """Sized in ratings and events. For use on one event loop."""

    def __init__(self, capacity: int = _MOST_ROWS) -> None:
        super().__init__(capacity, lambda user: user.rows + len(user.shown.stored) + _USER_OVERHEAD)

    def put(self, user: User) -> None:
        """An unknown user, or one too large to keep, only displaces what was held under their id."""
        self.pop(user.id, None)
        if user.revision and self.getsizeof(user) <= self.maxsize:
            self[user.id] = user
