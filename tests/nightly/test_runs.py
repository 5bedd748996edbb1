import json
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.model.data.scale import Scale
from aftertaste.model.training import run as training
from aftertaste.settings import Config
from aftertaste.store import models, runs, schema
from aftertaste.store.bulk import read_community
from aftertaste.store.database import Database
from aftertaste.store.errors import DamagedSnapshot
from aftertaste.store.levels import read_user_levels
from aftertaste.store.ratings import Rating, post_ratings
from aftertaste.store.snapshots import load_snapshot
from aftertaste.store.state import read_state, set_scale
from aftertaste.store.users import erase_user, export_user, user_num
from aftertaste_trainer.nightly import train_now


def test_a_run_records_itself_and_everyones_level(trained, community):
    [run] = runs.list_runs(trained)
    assert (run.status, run.version, run.settings["levels"], run.metrics["ratings"]) == (
        "published",
        1,
        5,
        len(community.timelines),
    )
    assert run.seconds > 0
    assert 0 < run.metrics["mse"] < community.timelines.rating.var()

    model, timelines = load_snapshot(trained, 1).model, read_community(trained).timelines
    levels = read_user_levels(trained, 1)
    assert levels.level.tolist() == [model.infer_user(timelines.history(user)).level for user in levels.user]
    assert levels.ratings.sum() == len(community.timelines)
    found = json.loads(models.read_findings(trained, 1, "people_per_level"))
    assert found["table"]["people"] == run.metrics["people_per_level"]


def test_the_order_in_which_ratings_arrive_changes_no_level(databases, community, ratings):
    found = []
    ratings = ratings + [Rating("one day", item, 1 + n % 5, 10**12) for n, item in enumerate(community.item_ids[:60])]
    for seed in (0, 1):
        with Database(databases.create("sqlite"), scale=community.scale) as database:
            post_ratings(database, [ratings[row] for row in np.random.default_rng(seed).permutation(len(ratings))])
            train_now(database, Config())
            found.append(read_user_levels(database, 1))
    assert len(set(found[0].level)) > 1
    np.testing.assert_array_equal(found[0].level, found[1].level)
    np.testing.assert_array_equal(found[0].taste, found[1].taste)


THIN = {
    "no rows": [],
    "one row": [(0, 0, 4, 0)],
    "two by two": [(user, item, 2 + user + item, item) for user in range(2) for item in range(2)],
    "all fours": [(user, item, 4, item * 10**8) for user in range(12) for item in range(60)],
    "one time": [(user, item, 1 + (user * item) % 5, 0) for user in range(12) for item in range(60)],
    "light users": [(user, (user + n) % 20, 1 + (user * n) % 5, n * 10**8) for user in range(100) for n in range(3)],
}


@pytest.mark.parametrize("rows", THIN.values(), ids=THIN)
def test_thin_data_gives_a_finite_model_or_a_plain_reason(sqlite_url, rows):
    with Database(sqlite_url) as database:
        set_scale(database, Scale(1, 5))
        post_ratings(database, [Rating(f"u{user}", f"i{item}", *rest) for user, item, *rest in rows])
        try:
            run = train_now(database, Config())
        except AftertasteError as error:
            [run] = runs.list_runs(database)
            assert len(rows) < 10
            assert (run.status, run.reason, read_state(database).live_version) == ("failed", str(error), None)
            assert "rating" in run.reason
        else:
            assert run.status == "published"
            assert load_snapshot(database, run.version).finite


def test_a_run_that_breaks_is_recorded_and_the_old_model_stays(trained, config, monkeypatch):
    monkeypatch.setattr(training, "train", lambda *_, **__: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        train_now(trained, config)
    assert runs.last_finished_run(trained).reason == "ZeroDivisionError: division by zero"
    assert read_state(trained).live_version == 1
    assert runs.read_situation(trained).running is None


def test_nothing_of_a_user_erased_during_training_comes_back(trained, config, community):
    user = community.user_ids[0]
    num = user_num(trained, user)

    def erase_once_the_ratings_are_read(stage, fraction):
        if fraction > 0.5 and export_user(trained, user):
            erase_user(trained, user)

    run = train_now(trained, config, erase_once_the_ratings_are_read)
    assert (run.status, run.metrics["ratings"]) == ("published", len(community.timelines))
    assert (models.rollback(trained).version, models.promote(trained, 2).version) == (1, 2)
    assert export_user(trained, user) is None
    with trained.read() as connection:
        for table in schema.metadata.tables.values():
            for row in connection.execute(table.select()).mappings():
                assert row.get("user_num") != num
                assert not any(user.encode() in value for value in row.values() if isinstance(value, bytes))


def test_a_damaged_live_model_is_replaced_and_cannot_be_returned_to(trained, config):
    with trained.write() as connection:
        connection.execute(schema.snapshot_chunks.update().values(data=b"damaged"))
    assert train_now(trained, config).status == "published"
    with pytest.raises(DamagedSnapshot):
        models.rollback(trained)
    assert read_state(trained).live_version == 2


@pytest.mark.parametrize(("new_rating", "versions"), [(False, [2, 2]), (True, [2, 3])])
def test_a_second_trainer_shares_the_run_unless_it_lacks_a_rating(trained, config, new_rating, versions):
    began, waiting = Event(), Event()
    with ThreadPoolExecutor(1) as pool:
        first = pool.submit(train_now, trained, config, lambda *_: (began.set(), waiting.wait(30)))
        assert began.wait(30)
        if new_rating:
            post_ratings(trained, [Rating("new", "new", 3, 0)])
        second = train_now(trained, config, lambda *_: waiting.set())
    assert [first.result().version, second.version] == versions


def test_a_later_releases_snapshot_is_refused(trained):
    with trained.write() as connection:
        connection.execute(schema.models.update().values(format=schema.models.c.format + 1))
    with pytest.raises(DamagedSnapshot, match="later release"):
        load_snapshot(trained, 1)
