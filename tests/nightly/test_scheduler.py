import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import numpy as np

from aftertaste.model.data.ratings import History
from aftertaste.settings import Config
from aftertaste.store import models, runs, schema
from aftertaste.store.bulk import read_community
from aftertaste.store.database import Database
from aftertaste.store.items import ItemChange, put_items
from aftertaste.store.ratings import post_ratings
from aftertaste.store.snapshots import load_snapshot
from aftertaste.store.state import read_state
from aftertaste.values import DAY
from aftertaste_trainer.nightly import train_now
from aftertaste_trainer.scheduler import Scheduler, due, running_schedule
from aftertaste_trainer.timetable import Timetable
from tests.service.deployment import load, until


def miss_a_night(database):
    with database.write() as connection:
        connection.execute(schema.runs.update().values(started_at=schema.runs.c.started_at - 2 * DAY))


def test_one_of_many_trains_and_killing_it_frees_the_lease(trained, config):
    miss_a_night(trained)
    with ExitStack() as stack, ThreadPoolExecutor(7) as pool:
        schedulers = [stack.enter_context(closing(Scheduler(config))) for _ in range(6)]
        jobs = [pool.submit(scheduler.tick) for scheduler in schedulers] + [pool.submit(runs.request_run, trained)]
        for job in jobs:
            job.result()
        [(run_id, child)] = [scheduler._child for scheduler in schedulers if scheduler._child]

        os.kill(child.pid, signal.SIGKILL)
        child.wait()
        for scheduler in schedulers:
            scheduler.tick()
        assert [(run.id, run.status) for run in runs.list_runs(trained)] == [(run_id, "failed"), (1, "published")]
        assert "signal 9" in runs.get_run(trained, run_id).reason
        assert read_state(trained).live_version == 1

        asked = runs.request_run(trained)
        schedulers[0].tick()
        assert runs.get_run(trained, asked.id).status == "running"
    assert runs.get_run(trained, asked.id).reason == "The scheduler was stopped."
    assert not runs.scheduler_status(trained).running


def test_a_run_whose_scheduler_died_with_it_is_marked_failed_by_the_next(trained, config):
    orphan = runs.begin_run(trained, {}, lambda _: "manual")
    with trained.write() as connection:
        connection.execute(schema.runs.update().values(lease_until=orphan.started_at - 1))
    with closing(Scheduler(config)) as scheduler:
        scheduler.tick()
    with trained.read() as connection:
        assert sorted(row.status for row in connection.execute(schema.runs.select())) == ["failed", "published"]


def test_the_schedule_waits_for_its_database_and_then_trains_a_first_model(tmp_path, community, caplog):
    config = Config(database_url=f"sqlite:///{tmp_path}/late/a.db", levels=3, scale=community.scale)
    with running_schedule(config), Database.of(config) as database:
        until(lambda: "waiting" in caplog.text)
        (tmp_path / "late").mkdir()
        status = until(lambda: (status := runs.scheduler_status(database)).running and status)
        assert 0 < status.next_run_at - time.time() * 1000 <= DAY
        assert runs.list_runs(database) == []

        load(database, community)
        run = until(lambda: runs.last_finished_run(database), 240)
    assert (run.cause, run.status, len(run.metrics["people_per_level"])) == ("first", "published", 3)


def test_items_that_come_after_the_first_model_lead_to_one_that_uses_them(sqlite_url, community, ratings):
    config = Config(database_url=sqlite_url, scale=community.scale)
    with Database.of(config) as database, closing(Scheduler(config)) as scheduler:
        post_ratings(database, ratings)
        train_now(database, config)
        put_items(database, [ItemChange(f"new-{n}", "New", ["Stout"]) for n in range(100)])
        scheduler.tick()
        assert len(runs.list_runs(database)) == 1

        load(database, community)
        until(lambda: scheduler.tick() or runs.last_finished_run(database).id == 2, 240)
        run, model = runs.get_run(database, 2), load_snapshot(database, 2).model
        assert (run.cause, run.status) == ("items", "published")
        assert set(community.item_styles) <= set(model.categories.names)

        # Items that nobody has rated differ by their category alone.
        styles = sorted(set(community.item_styles))
        put_items(database, [ItemChange(f"unrated-{style}", categories=[style]) for style in styles])
        catalogue = read_community(database)
        model = model.with_items(catalogue.categories, catalogue.names)
        unrated = np.arange(model.items - len(styles), model.items, dtype=np.int32)
        assert model.predict(model.infer_user(History.empty()), unrated, run.started_at).std() > 0.01
    with closing(Scheduler(config)) as scheduler:
        scheduler.tick()
        assert scheduler._child is None


def test_a_snapshot_of_an_older_format_leads_to_one_run(trained, config):
    with trained.write() as connection:
        connection.execute(schema.models.update().values(format=1))
    timetable = Timetable("0 0 29 2 *", "UTC")
    assert due(runs.read_situation(trained), timetable) == "upgrade"
    train_now(trained, config)
    assert due(runs.read_situation(trained), timetable) is None
    models.rollback(trained)
    assert due(runs.read_situation(trained), timetable) is None
