"""The backup and restore commands of docs/operations.md."""

import sqlite3
from contextlib import closing

from sqlalchemy import make_url

from aftertaste.store.erasures import erased_until
from aftertaste.store.keys import create_key
from tests.deployment.processes import program, run
from tests.service.deployment import site_on


def replies(site, user, item):
    moment = {"at": "2024-06-01T00:00:00Z"}
    return [
        site.get("users", user, "recommendations", **moment),
        site.get("users", user, "experience", **moment),
        site.get("users", user, "predictions", item=item, **moment),
        site.get("users", user, "export"),
        site.get("items", item),
        site.get("acquired-tastes", min_ratings=1),
        site.get("models"),
        site.get("runs"),
    ]


def test_a_restored_backup_gives_the_same_replies(site, community, databases, database_kind, tmp_path):
    user, erased, item = community.user_ids[0], community.user_ids[1], community.item_ids[0]
    site.rate((user, item, 2.5, "2024-01-01"))
    assert site.client.delete(f"/users/{erased}").is_success
    _, key = create_key(site.store, "site", "admin")

    source, restored = site.settings.database_url, databases.create(database_kind, migrated=False)
    if database_kind == "postgres":
        run([program("pg_dump"), "--format=custom", "--file", tmp_path / "backup.dump", source])
        run(
            [
                program("pg_restore"),
                "--single-transaction",
                "--no-owner",
                "--dbname",
                restored,
                tmp_path / "backup.dump",
            ]
        )
    else:
        with closing(sqlite3.connect(make_url(source).database)) as connection:
            connection.execute("VACUUM INTO ?", [make_url(restored).database])

    with site_on(restored) as twin:
        twin.client.headers["Authorization"] = f"Bearer {key}"
        twin.await_model(1)
        assert replies(twin, user, item) == replies(site, user, item)
        with twin.store.read() as connection:
            assert erased in erased_until(connection, [erased])
        twin.rate(("newcomer", "new item", 4))
        assert twin.get("users", "newcomer", "experience")["ratings"] == 1
