from concurrent.futures import ThreadPoolExecutor

from sqlalchemy import func, select

from aftertaste.model.data.events import Kind
from aftertaste.store import schema
from aftertaste.store.database import Database, lock_writers
from aftertaste.store.events import Event, delete_events, post_events
from aftertaste.store.users import erase_user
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
