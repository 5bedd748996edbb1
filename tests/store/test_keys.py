import pytest

from aftertaste.store import schema
from aftertaste.store.errors import NotFound
from aftertaste.store.keys import create_first_key, create_key, list_keys, load_keyring, revoke_key
from aftertaste.store.state import read_state


def test_a_key_opens_its_scope_until_it_is_revoked(database):
    (reader, read_secret), (_, write_secret) = create_key(database, "site", "read"), create_key(database, "", "write")
    ring = load_keyring(database, "from the environment")
    tried = [read_secret, write_secret, "from the environment", read_secret[:-1], reader.id, "", "\ud800"]
    assert [ring.scope_of(secret) for secret in tried] == ["read", "write", "admin", None, None, None, None]

    revoke_key(database, reader.id)
    assert read_state(database).keys_revision > ring.revision
    assert [load_keyring(database).scope_of(secret) for secret in tried[:3]] == [None, "write", None]
    revoke_key(database, write_secret)
    assert all(key.revoked_at for key in list_keys(database))
    with pytest.raises(NotFound):
        revoke_key(database, "no\0such key")


def test_the_secret_is_not_stored(database):
    _, secret = create_key(database, "site", "admin")
    with database.read() as connection:
        assert secret[-32:] not in str(connection.execute(schema.keys.select()).all())


def test_revoking_every_key_does_not_bring_a_new_first_one(database):
    secret = create_first_key(database)
    assert load_keyring(database).scope_of(secret) == "admin"
    revoke_key(database, secret)
    assert create_first_key(database) is None
