import asyncio
import logging

import numpy as np

from aftertaste.model.data.events import NO_EVENTS
from aftertaste.model.data.ratings import History
from aftertaste.model.data.scale import Scale
from aftertaste.store.ratings import Rating, post_ratings
from aftertaste.store.records import Asked, Record
from aftertaste.store.serving import Reader
from aftertaste.store.state import read_state, set_scale
from aftertaste_service.http import logs
from aftertaste_service.live.users import User, UserCache


def test_reads_that_share_a_trip_each_get_their_own_user(database):
    ids = [f"u{n}" for n in range(150)] + ['"quoted",{braced}', "NULL", "back\\slash"]
    given = {user: [(k, n / 100, -(10**12) + n + k) for k in range(n % 4 + 1)] for n, user in enumerate(ids)}
    set_scale(database, Scale(0, 10))
    post_ratings(database, [Rating(user, f"i{k}", *rest) for user, rows in given.items() for k, *rest in rows])

    async def read_all():
        reader = Reader(database)
        abandoned = reader.read(Asked(ids[0]))
        abandoned.cancel()
        first = await asyncio.gather(*map(reader.read, map(Asked, [*ids, "nobody"])))
        post_ratings(database, [Rating(ids[1], "i3", 1e-300, 0)])
        again = await asyncio.gather(*(reader.read(Asked(ids[n], first[n].record.revision)) for n in (0, 1)))
        await reader.close()
        return first, again

    (*readings, nobody), (unchanged, changed) = asyncio.run(read_all())
    for user, reading in zip(ids, readings, strict=True):
        assert sorted(zip(*reading.record.history, strict=True)) == [(k, np.float32(r), t) for k, r, t in given[user]]
    assert (nobody.record.num, len(nobody.record.history.item)) == (None, 0)
    assert unchanged.record.history is None
    assert len(changed.record.history.item) == len(given[ids[1]]) + 1
    assert changed.state == read_state(database)


def user_with(name, revision, history):
    return User(name, Record(0, name, revision, 0, history, NO_EVENTS, None))


def test_the_cache_of_users_is_bounded_and_keeps_the_recently_used():
    history = History(np.zeros(50, np.int32), np.zeros(50, np.float32), np.zeros(50, np.int64))
    cache = UserCache(capacity=65_000)
    for n in range(50_000):
        cache.put(user_with(f"u{n}", 1, history))
        cache.put(user_with(f"u{n}", 2, history))
        cache.put(user_with(f"typo{n}", 0, History.empty()))
        cache.get("u0")
    assert [n for n in range(50_000) if cache.get(f"u{n}")] == [0, *range(49_901, 50_000)]
    assert cache.get("typo49999") is None


def test_a_user_too_large_for_the_cache_displaces_only_their_old_self():
    small, large = (History(np.zeros(n, np.int32), np.zeros(n, np.float32), np.zeros(n, np.int64)) for n in (1, 5000))
    cache = UserCache(capacity=2000)
    for user in user_with("ann", 1, small), user_with("bob", 1, small), user_with("bob", 2, large):
        cache.put(user)
    assert list(cache) == ["ann"]


def test_a_log_that_is_not_being_written_drops_lines_and_does_not_wait(monkeypatch, caplog, capsys):
    caplog.set_level(logging.INFO, "aftertaste_service")
    monkeypatch.setattr(logs, "_MOST_WAITING", 3)
    log = logs.RequestLog()
    for n in range(10):
        log.add(f"r{n}", "GET", "/popular", 200, 0.001)
    with log.writing():
        pass
    assert len(capsys.readouterr().err.splitlines()) == 3
