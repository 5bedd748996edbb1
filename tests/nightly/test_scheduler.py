import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from aftertaste.settings import Config
from aftertaste.store import runs, schema
from aftertaste.store.database import Database
from aftertaste.store.state import read_state
from aftertaste.values import DAY
from aftertaste_trainer.scheduler import Scheduler, running_schedule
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
