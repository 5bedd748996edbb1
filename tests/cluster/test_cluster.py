import importlib.metadata
import json
import operator
import os
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from unittest.mock import patch

import dask
import numpy as np
import pytest
from click.testing import CliRunner
from distributed import get_worker

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.settings import Settings
from aftertaste.model.training.run import train
from aftertaste.model.training.shards import LocalShard
from aftertaste.simulation.community import simulate
from aftertaste.store import models, runs
from aftertaste.store.database import Database
from aftertaste_cli.main import main
from aftertaste_trainer import cluster as back_end
from aftertaste_trainer import cluster_tasks
from aftertaste_trainer.cluster import connect, split
from tests.service.deployment import until

IMPATIENT = {"distributed.comm.timeouts.connect": "1s"}


def fitted(community, **options):
    """In few rounds, but enough to pass the warm-up and let the ratings move the levels."""
    with (
        patch("aftertaste.model.training.em.COLD_ROUNDS", 8),
        patch("aftertaste.model.training.fitters._ROUNDS_AFTER_TRIAL", 2),
    ):
        return train(community.timelines, community.categories, community.scale, names=community.item_names, **options)


def predictions(training, community):
    """Of every item at every level, for a tenth of the users."""
    model, rows = training.snapshot.model, community.timelines
    items, at = np.arange(rows.items, dtype=np.int32), int(rows.time.max())
    return np.stack(
        [model.by_level(model.infer_user(rows.history(user)), items, at) for user in range(0, rows.users, 10)]
    )


def assert_same_model(ours, theirs, community):
    assert ours.rounds == theirs.rounds
    assert ours.validation.mse == pytest.approx(theirs.validation.mse, rel=1e-4)
    assert np.mean(ours.paths.level != theirs.paths.level) < 2e-3
    np.testing.assert_allclose(predictions(ours, community), predictions(theirs, community), atol=2e-3)
    for bound in ("shift", "low", "high"):
        shifts = (getattr(training.snapshot.model.shifts, bound) for training in (ours, theirs))
        np.testing.assert_allclose(*shifts, atol=2e-3)


@pytest.fixture(scope="module")
def alone(community):
    training = fitted(community)
    assert training.snapshot.model.progression
    return training


@pytest.fixture(scope="module")
def sparse():
    """Enough items for several ranges on each worker, most of them unrated in any one shard."""
    return simulate(users=400, items=15_000, ratings=12_000, seed=2).timelines


def by_item(shard, first, last, weights):
    sums = np.zeros((shard.items, 2, 3), np.float32)
    np.add.at(sums[:, 1, 0], shard.item, shard.rating)
    return sums[first:last] * weights[first:last, None, None]


def where(shard):
    return get_worker().address, id(shard)


def test_the_same_model_as_one_process(cluster, community, alone):
    with connect(cluster.scheduler_address) as scatter:
        assert_same_model(fitted(community, scatter=scatter), alone, community)
    until(lambda: not any(worker.data for worker in cluster.workers.values()))


def test_the_same_model_with_classes(cluster, community):
    settings = Settings(levels=4, factors=4, classes=2)  # as wide as the default, so that nothing more is compiled
    with connect(cluster.scheduler_address) as scatter:
        theirs = fitted(community, settings=settings, scatter=scatter)
    assert_same_model(theirs, fitted(community, settings=settings), community)


def test_fewer_users_than_workers(cluster):
    two = Timelines.of(np.array([1, 1, 3]), [0, 2, 2], [1, 4, 5], [10, 20, 30], users=5, items=4)
    with connect(cluster.scheduler_address) as scatter:
        ours, theirs = (train(two, Categories.none(4), Scale(1, 5), scatter=way) for way in (LocalShard, scatter))
    np.testing.assert_allclose(theirs.snapshot.model.item_vectors, ours.snapshot.model.item_vectors, atol=1e-3)
    np.testing.assert_allclose(theirs.paths.taste, ours.paths.taste, atol=1e-3)


@contextmanager
def worker_process(cluster):
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny", *loopback]
    before = len(cluster.scheduler.workers)
    with subprocess.Popen(command) as process:
        try:
            until(lambda: len(cluster.scheduler.workers) > before)
            yield process
        finally:
            process.kill()


def test_a_worker_killed_in_mid_fit_with_the_only_copy_of_its_shard(cluster, community, alone, caplog):
    with worker_process(cluster) as process, connect(cluster.scheduler_address) as scatter:
        (doomed,) = cluster.scheduler.workers.keys() - {worker.address for worker in cluster.workers.values()}
        only_there = []

        def progress(stage, done):
            if stage.startswith("fitting without") and not only_there:  # after the first round
                held = list(cluster.scheduler.workers[doomed].has_what)
                only_there.append([task.key for task in held if len(task.who_has or ()) == 1])
                process.kill()

        theirs = fitted(community, previous=alone.snapshot, scatter=scatter, progress=progress)
    assert any(key.startswith("unpack") for key in only_there[0])
    assert "worker was lost" in caplog.text
    assert_same_model(theirs, fitted(community, previous=alone.snapshot), community)


def test_a_worker_that_retires_and_then_all_of_them(cluster, sparse):
    with dask.config.set(IMPATIENT), connect(cluster.scheduler_address) as scatter:
        ratings = scatter(sparse, 1).map(operator.attrgetter("rating"))
        assert len(ratings.gather(len)) == 3
        # A retiring worker hands its data to the others, so Dask sees nothing lost.
        cluster.sync(cluster.scheduler.retire_workers, [cluster.workers[0].address], close_workers=True)
        shards = ratings.gather(np.copy)
        assert len(shards) == 2
        np.testing.assert_array_equal(np.concatenate(shards), sparse.rating)

        cluster.scale(0)
        until(lambda: not cluster.scheduler.workers)
        with pytest.raises(AftertasteError, match="had no workers"):
            ratings.total(len)


def test_a_scheduler_that_goes_away(cluster, sparse):
    with dask.config.set(IMPATIENT), connect(cluster.scheduler_address) as scatter:
        shards = scatter(sparse, 1)
        assert shards.total(len) == len(sparse)
        cluster.close()
        with pytest.raises(AftertasteError, match="went away"):
            shards.total(len)


def test_shards_stay_put_and_large_arguments_reach_each_worker_once(cluster, sparse):
    weights = np.random.default_rng(0).random(250_000, np.float32)

    def received():
        return sum(sent["total"] for worker in cluster.workers.values() for sent in worker.transfer_incoming_log)

    with connect(cluster.scheduler_address) as scatter:
        shards = scatter(sparse, 2)
        homes = shards.gather(where)
        assert len({worker for worker, _ in homes}) == 3
        results = shards.by_items(by_item, lambda sums, *range_and_weights: sums, sparse.by_item[0], weights)
        assert shards.gather(where) == homes
        # Totals keep the users' order.
        assert shards.total(lambda part: part.counts.tolist()) == sparse.counts.tolist()
    assert len(results) > 6
    np.testing.assert_allclose(np.concatenate(results), by_item(sparse, 0, sparse.items, weights), rtol=1e-5)
    # The first worker has its copy from the scheduler.
    assert 2 * weights.nbytes < received() < 2.5 * weights.nbytes


def test_an_error_in_a_step_is_not_taken_for_a_lost_worker(cluster, sparse, caplog):
    with connect(cluster.scheduler_address) as scatter, pytest.raises(ZeroDivisionError):
        scatter(sparse, 1).total(lambda part: 1 / 0)
    assert "worker was lost" not in caplog.text


def test_a_step_that_always_breaks_is_given_up(cluster, sparse):
    def broken(shard):
        raise ConnectionResetError

    with connect(cluster.scheduler_address) as scatter, pytest.raises(AftertasteError, match="failed 4 times"):
        scatter(sparse, 1).total(broken)


@pytest.mark.parametrize(("theirs", "message"), [("0.1", r"has Aftertaste 0\.1\. Install 0\.2"), (None, "has no Aft")])
def test_a_worker_without_the_same_release_is_refused(cluster, monkeypatch, theirs, message):
    def version(name):
        if threading.current_thread() is threading.main_thread():
            return "0.2"
        return theirs or importlib.metadata.version("not-installed")

    monkeypatch.setattr(back_end, "version", version)
    with pytest.raises(AftertasteError, match=message), connect(cluster.scheduler_address):
        pass


@pytest.mark.parametrize("counts", [[5], [0, 0, 3, 0, 0], [1, 1], [900, 0, 0, 1, 0], [0] * 200 + [2, 2] + [0] * 200])
def test_splitting_keeps_every_user_whole_and_makes_no_empty_shard(counts):
    user = np.repeat(np.arange(len(counts)), counts)
    rows = np.arange(len(user))
    whole = Timelines.of(user, rows, rows, rows, len(counts), len(rows))
    for count in (1, 2, 7):
        shards = list(split(whole, count))
        assert len(shards) <= count and all(map(len, shards))
        for column in ("counts", "item", "rating", "time"):
            np.testing.assert_array_equal(np.concatenate([getattr(s, column) for s in shards]), getattr(whole, column))


@pytest.mark.parametrize("density", [0, 0.05, 1])
def test_squeezed_arrays_add_up_as_whole_ones_do(density):
    rng = np.random.default_rng(0)
    arrays = rng.standard_normal((3, 20, 4, 5), np.float32) * (rng.random((3, 20, 4, 5)) < density)
    pieces = tuple(map(cluster_tasks.squeeze, arrays))
    np.testing.assert_array_equal(cluster_tasks.add_up(pieces), arrays[0] + arrays[1] + arrays[2])
    assert pieces[0][3].shape == (arrays[0].any(axis=(1, 2)).sum(), arrays[0].any(axis=0).sum())


def aftertaste_train(url, scheduler=""):
    environment = {"AFTERTASTE_DATABASE_URL": url, "AFTERTASTE_DASK_SCHEDULER": scheduler}
    return CliRunner().invoke(main, ["train", "--json"], env=environment, catch_exceptions=False)


def test_the_train_command_uses_the_setting(cluster, trained_url, databases):
    expected = json.loads(aftertaste_train(databases.copy(trained_url)).stdout)
    assert not any(worker.state.executed_count for worker in cluster.workers.values())
    run = json.loads(aftertaste_train(trained_url, cluster.scheduler_address).stdout)
    assert all(worker.state.executed_count > 10 for worker in cluster.workers.values())
    assert (run["published"], run["model_version"]) == (True, 2)
    assert run["metrics"]["mse"] == pytest.approx(expected["metrics"]["mse"], rel=1e-4)


def assert_refused(url, scheduler, message):
    with dask.config.set(IMPATIENT):
        result = aftertaste_train(url, scheduler)
    assert result.exit_code == 1 and message in result.stderr
    with Database(url) as database:
        failed = runs.get_run(database, 2)
        assert failed.status == "failed" and message in failed.reason
        assert models.live_model(database).version == 1


@pytest.fixture
def silent_address():
    """A port that is ours, where nothing listens."""
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize(("scheme", "message"), [("tcp", "No Dask scheduler answered"), ("http", "tcp://HOST:8786")])
def test_without_a_scheduler_the_old_model_stays(trained_url, silent_address, scheme, message):
    assert_refused(trained_url, f"{scheme}://{silent_address}", message)


def test_without_the_extra_the_old_model_stays(trained_url, silent_address):
    """In a new process, since this one has already imported Dask."""
    program = "import sys; sys.modules['distributed'] = None; from aftertaste_cli.main import main; main()"
    command = [sys.executable, "-c", program, "train", "--database-url", trained_url]
    variables = os.environ | {"AFTERTASTE_DASK_SCHEDULER": silent_address}
    result = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert result.returncode == 1 and "Dask is not installed" in result.stderr
    with Database(trained_url) as database:
        assert (runs.get_run(database, 2).status, models.live_model(database).version) == ("failed", 1)
