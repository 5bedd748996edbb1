"""What the store can refuse, in kinds that a caller answers differently."""

from aftertaste.errors import AftertasteError


class DatabaseUnavailable(AftertasteError):
    """The database cannot be reached, is busy or timed out. The same call may work later."""


class UnsupportedDatabase(DatabaseUnavailable):
    """Waiting will not help: the database or its URL has to change."""


class NotFound(AftertasteError):
    """There is no such run, model or key."""


class Conflict(AftertasteError):
    """The request is well formed, but the deployment's state does not allow it."""


class DamagedSnapshot(Conflict):
    """A stored snapshot fails its checksum, or was written by a later release."""


class InvalidRating(AftertasteError):
    """Row `row` of a batch, counted from 0, cannot be stored, so none of the batch is."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row
