"""API keys. Only their hashes are stored; a key is 256 random bits, so a fast hash is enough."""

import hashlib
import hmac
import secrets
from dataclasses import dataclass, field

from sqlalchemy import Connection, select

from aftertaste.errors import AftertasteError
from aftertaste.store.database import Database, now
from aftertaste.store.errors import NotFound
from aftertaste.store.numbering import next_revision
from aftertaste.store.schema import keys, state
from aftertaste.store.state import state_of

SCOPES = ("read", "write", "admin")  # each includes those before it

_PREFIX = "aftertaste"
_MAX_NAME = 256
_KEYS = select(keys.c.id, keys.c.name, keys.c.scope, keys.c.created_at, keys.c.revoked_at)


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    scope: str
    created_at: int
    revoked_at: int | None = None


@dataclass(frozen=True)
class Keyring:
    """The keys in force at `revision`."""

    revision: int
    _scopes: tuple[tuple[bytes, str], ...] = field(repr=False)

    def __len__(self) -> int:
        return len(self._scopes)

    def scope_of(self, secret: str) -> str | None:
        """Compares with every key, so the time taken says nothing about any of them."""
        digest, found = _digest(secret), None
        for known, scope in self._scopes:
            if hmac.compare_digest(known, digest):
                found = scope
        return found


def load_keyring(database: Database, admin_key: str | None = None) -> Keyring:
    with database.read() as connection:
        rows = connection.execute(select(keys.c.digest, keys.c.scope).where(keys.c.revoked_at.is_(None)))
        scopes = [(digest, scope) for digest, scope in rows]
        if admin_key:
            scopes.append((_digest(admin_key), "admin"))
        return Keyring(state_of(connection).keys_revision, tuple(scopes))


def create_key(database: Database, name: str, scope: str) -> tuple[Key, str]:
    """The new key's record and its secret, which cannot be read back later."""
    if scope not in SCOPES:
        raise AftertasteError(f"A key's scope is one of {', '.join(SCOPES)}.")
    if len(name) > _MAX_NAME or not name.isprintable():
        raise AftertasteError(f"A key's name is printable text of at most {_MAX_NAME} characters.")
    with database.write() as connection:
        return _create(connection, name, scope)


def create_first_key(database: Database) -> str | None:
    """The secret of a new admin key, unless there has ever been a key."""
    with database.write() as connection:
        return None if connection.execute(_KEYS.limit(1)).first() else _create(connection, "first key", "admin")[1]


def list_keys(database: Database) -> list[Key]:
    with database.read() as connection:
        return [Key(*row) for row in connection.execute(_KEYS.order_by(keys.c.created_at, keys.c.id))]


def revoke_key(database: Database, key: str) -> Key:
    """Revoke a key, given its id or the key itself."""
    with database.write() as connection:
        named = keys.c.digest == _digest(key)
        if key.isprintable():
            named |= keys.c.id == key
        connection.execute(keys.update().where(named, keys.c.revoked_at.is_(None)).values(revoked_at=now(connection)))
        if (row := connection.execute(_KEYS.where(named)).first()) is None:
            raise NotFound("There is no such key. `aftertaste keys list` shows their ids.")
        _announce(connection)
    return Key(*row)


def _create(connection: Connection, name: str, scope: str) -> tuple[Key, str]:
    key = Key(secrets.token_hex(6), name, scope, now(connection))
    secret = f"{_PREFIX}_{key.id}_{secrets.token_hex(32)}"
    connection.execute(keys.insert().values(digest=_digest(secret), **vars(key)))
    _announce(connection)
    return key, secret


def _announce(connection: Connection) -> None:
    connection.execute(state.update().values(keys_revision=next_revision(connection)))


def _digest(secret: str) -> bytes:
    return hashlib.sha256(secret.encode(errors="surrogatepass")).digest()
