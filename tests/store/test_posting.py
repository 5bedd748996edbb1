"""Posts that share a transaction."""

import asyncio
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select

from aftertaste.model.data.events import Kind
from aftertaste.model.data.scale import Scale
from aftertaste.store import runs, schema
from aftertaste.store.database import Database, lock_writers
from aftertaste.store.errors import Conflict, InvalidRating
from aftertaste.store.events import Event, delete_events, post_events
from aftertaste.store.merges import merge_items, merge_users
from aftertaste.store.numbering import lock_users
from aftertaste.store.posting import event_poster, rating_poster
from aftertaste.store.ratings import Posted, Rating, delete_ratings, post_ratings
from aftertaste.store.records import Asked, read_records
from aftertaste.store.rows import Post
from aftertaste.store.state import set_scale
from aftertaste.store.users import erase_user, export_user, user_ids
from aftertaste.values import DAY, now
from tests.store.totals import totals

USERS = ["ann", 'b"o,b}', "c\\y\n", "NULL", "酒", "gone", "visitor"]
ITEMS = ["stout", "Kölsch 🍺", "null", "twin"]
RECENT = now() - DAY


def together(make_poster, database, batches):
    async def post_all():
        poster = make_poster(database)
        outcomes = await asyncio.gather(*(poster.post(Post(rows)) for rows in batches), return_exceptions=True)
        await poster.close()
        return outcomes

    return asyncio.run(post_all())


def stock(database):
    set_scale(database, Scale(1, 5))
    post_ratings(database, [Rating(user, item, 3, RECENT) for user in USERS for item in ITEMS])
    return database


def with_a_past(database):
    stock(database)
    post_events(database, [Event("ann", "stout", kind, RECENT) for kind in Kind])
    delete_events(database, "ann", "stout", Kind.SAVED)
    delete_ratings(database, "NULL", "stout")
    merge_users(database, "ann", "visitor")
    merge_items(database, "stout", "twin")
    erase_user(database, "gone")
    post_ratings(database, [Rating("gone", "stout", 3, RECENT + 3 * DAY // 2)])
    return database


def alone(post, database, rows):
    try:
        return post(database, rows)
    except InvalidRating as error:
        return error


@pytest.mark.parametrize("make_poster", [rating_poster, event_poster])
def test_posts_together_come_to_the_same_as_one_at_a_time(database, sqlite_url, make_poster):
    choose = random.Random(0).choice

    def row(number):
        # Each post has times of its own, since the order of posts that are under way at once is open.
        key = choose([*USERS, "new"]), choose(ITEMS * 4 + ["novel"])
        time = choose(
            [RECENT + 1 + number] * 6 + [-number - 1, RECENT + 3 * DAY // 2 + number] + [RECENT] * (number < 1)
        )
        if make_poster is event_poster:
            return Event(*key, choose(list(Kind)), time, choose(["", "home"]), choose([False, True]))
        details = choose([(), ({"aroma": 0.1},), (None, 'It\'s "fine"\n', 1, 2)])
        return Rating(*key, choose([1, 2.1, 5] * 5 + [6]), time, *details)

    batches = [[row(number) for _ in range(choose([0, 1, 1, 2, 5]) if number else 40)] for number in range(60)]
    batches[0] = [each for each in batches[0] if getattr(each, "rating", 1) < 6]
    post = post_events if make_poster is event_poster else post_ratings
    with Database(sqlite_url) as reference:
        with_a_past(database), with_a_past(reference)
        for _ in range(2):
            expected = [alone(post, reference, rows) for rows in batches]
            assert list(map(repr, together(make_poster, database, batches))) == list(map(repr, expected))
        for user in [*USERS, "new"]:
            ours, theirs = export_user(database, user), export_user(reference, user)
            assert (ours.ratings, ours.edits) == (theirs.ratings, theirs.edits)
            assert sorted(ours.events) == sorted(theirs.events)


def test_a_bad_row_fails_only_its_own_post_and_all_of_it(database):
    good = [[Rating(user, "stout", 4, 1)] for user in ("ann", "new")]
    off_the_scale = [Rating("ann", "stout", 4, 2), Rating("nobody", "stout", 6, 2)]
    unstorable = [Rating("ann", "stout", 4, 3), Rating("ann", "stout", 4, 4, review="x", votes=2**70)]
    before = totals(stock(database))
    first, refused, failed, last = together(rating_poster, database, [good[0], off_the_scale, unstorable, good[1]])
    assert first == last == Posted(1, 0, 0)
    assert refused.row == 1
    assert isinstance(failed, Exception)
    assert (totals(database).ratings, totals(database).users) == (before.ratings + 2, before.users + 1)


def test_the_same_row_in_several_posts_is_stored_by_one(database):
    stock(database)
    outcomes = together(rating_poster, database, [[Rating("ann", "stout", value, 1)] for value in (4, 4, 5)])
    assert outcomes == [Posted(1, 0, 0), Posted(0, 0, 1), Posted(0, 1, 0)]
    outcomes = together(event_poster, database, [[Event("ann", "stout", Kind.SHOWN, RECENT)]] * 3)
    assert outcomes == [(1, 0, 0), (0, 1, 0), (0, 1, 0)]


def test_a_post_is_in_effect_and_being_shown_leaves_the_history_current(database):
    def revisions():
        [record] = read_records(database, [Asked("ann")])
        return record

    stock(database)
    first = revisions()
    together(event_poster, database, [[Event("ann", "stout", Kind.SHOWN, RECENT)]])
    shown = revisions()
    assert shown.revision == first.revision
    assert first.shown_revision < shown.shown.stored[0] <= shown.shown_revision
    together(event_poster, database, [[Event("ann", "stout", Kind.SAVED, RECENT)]])
    saved = revisions()
    together(rating_poster, database, [[Rating("ann", "stout", 4, 1)]])
    assert shown.revision < saved.revision < revisions().revision


def test_a_rating_posted_during_a_run_calls_for_another(database):
    running = runs.begin_run(stock(database), {}, lambda _: "request")
    assert runs.request_run(database).id == running.id
    together(rating_poster, database, [[Rating("ann", "stout", 4, 1)]])
    assert runs.request_run(database).id != running.id


def test_usual_posts_wait_neither_for_the_writers_lock_nor_for_another_user(postgres_url):
    async def post(database):
        poster = rating_poster(database)
        with database.bulk() as connection:
            lock_writers(connection)
            lock_users(connection, connection.scalars(select(schema.users.c.user_num).filter_by(user_id="酒")).all())
            held = asyncio.create_task(poster.post(Post([Rating("酒", "stout", 4, 1)])))
            await asyncio.sleep(0.01)
            assert await poster.post(Post([Rating("ann", "stout", 4, 1)])) == Posted(1, 0, 0)
            assert not held.done()
        assert await held == Posted(1, 0, 0)
        await poster.close()

    with Database(postgres_url) as database:
        asyncio.run(post(stock(database)))


def test_workers_that_meet_the_same_new_users_give_each_one_number(database):
    def post(worker):
        for turn in range(10):
            batches = [[Event(f"new-{turn}-{n}", "stout", Kind.VIEWED, worker)] for n in range(5)]
            assert together(event_poster, database, batches) == [(1, 0, 0)] * 5

    stock(database)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(post, range(2)))
    assert sorted(user_ids(database)) == list(range(len(USERS) + 50))


def test_posts_beside_merges_erasures_and_a_change_of_scale_leave_nothing_astray(database):
    def post(worker):
        for turn in range(15):
            batches = [[Rating(user, "twin", 5 if turn > 7 else 4, 100 * worker + turn)] for user in USERS]
            yield from zip(batches, together(rating_poster, database, batches), strict=True)

    stock(database)
    with ThreadPoolExecutor(2) as pool:
        jobs = [pool.submit(list, post(worker)) for worker in range(2)]
        merge_users(database, "NULL", "gone")
        erase_user(database, "gone")
        merge_items(database, "stout", "twin")
        try:
            set_scale(database, Scale(1, 4))
            highest = 4
        except Conflict:
            highest = 5
    stored = [rows[0] for job in jobs for rows, outcome in job.result() if outcome == Posted(1, 0, 0)]
    assert export_user(database, "gone") is export_user(database, "NULL") is None
    held = [rating for user in USERS[:3] for rating in export_user(database, user).ratings if rating.time < RECENT]
    assert sorted(held) == sorted(row._replace(item="stout") for row in stored if row.user in USERS[:3])
    assert max(rating.rating for rating in held) <= highest
