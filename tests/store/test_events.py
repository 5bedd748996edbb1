from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import func, select

from aftertaste.model.data.events import Kind
from aftertaste.store import schema
from aftertaste.store.database import Database, lock_writers
from aftertaste.store.events import Event, delete_events, post_events
from aftertaste.store.merges import merge_users
from aftertaste.store.users import erase_user, export_user
from aftertaste.values import DAY, now


def count(database, table):
    with database.read() as connection:
        return connection.scalar(select(func.count()).select_from(table))


def test_an_event_sent_twice_is_stored_once(database):
    batch = [Event("ann", "stout", kind, time, "home") for kind in Kind for time in (-DAY - 5, 1000)]
    assert post_events(database, batch + batch[:3]) == (10, 3, 0)
    assert post_events(database, batch) == (0, 10, 0)
    assert count(database, schema.shown) == 2
    assert delete_events(database, "ann", "stout", Kind.SAVED) == 2
    assert delete_events(database, "ann", "stout") == 8
    assert count(database, schema.shown) == 0
    assert post_events(database, batch) == (10, 0, 0)


def test_erased_events_stay_out_and_new_ones_come_in(database):
    old = [Event("ann", "stout", kind, time, "home") for kind in Kind for time in (1000, now() + DAY // 2)]
    post_events(database, old)
    assert erase_user(database, "ann") == 10
    assert post_events(database, old) == (0, 0, 10)
    assert count(database, schema.shown) == count(database, schema.users) == 0
    assert post_events(database, [Event("ann", "stout", Kind.SAVED, now() + 5000), *old]) == (1, 0, 10)


def test_overlapping_batches_at_once_lose_and_double_nothing(database):
    def post(turn):
        people = [f"user-{n}" for n in range(20)][:: 1 if turn % 2 else -1]
        return post_events(database, [Event(user, "stout", Kind.SHOWN, turn // 2, "home") for user in people]).stored

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(post, range(24))) == count(database, schema.shown) == 240


def test_events_of_known_ids_do_not_wait_for_the_writers_lock(postgres_url):
    with Database(postgres_url, timeout=2) as database:
        post_events(database, [Event("ann", "stout", Kind.VIEWED, 1)])
        with database.bulk() as connection:
            lock_writers(connection)
            assert post_events(database, [Event("ann", "stout", Kind.SHOWN, 2, "home")]).stored == 1


def test_posts_merges_and_erasures_at_once_lose_nothing_and_bring_nothing_back(database):
    def post(n):
        return post_events(database, [Event(f"{who}-{n % 6}", "stout", Kind(n % 5), n) for who in ("visitor", "gone")])

    def merge_and_erase(n):
        merge_users(database, f"member-{n}", f"visitor-{n}")
        erase_user(database, f"gone-{n}")

    list(map(post, range(6)))
    with ThreadPoolExecutor(4) as pool:
        jobs = [pool.submit(*((post, n) if n % 10 else (merge_and_erase, n // 10 - 1))) for n in range(6, 70)]
    assert not any(job.exception() for job in jobs)
    held = [event.time for n in range(6) for event in export_user(database, f"member-{n}").events]
    assert sorted(held) == [n for n in range(70) if n % 10 or not n]
    assert count(database, schema.events) + count(database, schema.shown) == len(held)
