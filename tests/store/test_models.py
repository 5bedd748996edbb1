"""Runs and stored models, with a few made-up arrays in place of a fitted model."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from aftertaste.model.data.scale import Scale
from aftertaste.store import models, runs, schema, snapshots
from aftertaste.store.errors import Conflict, DamagedSnapshot, NotFound
from aftertaste.store.levels import UserLevels, read_user_levels
from aftertaste.store.ratings import Rating, post_ratings
from aftertaste.store.state import read_state, set_scale
from aftertaste.store.users import User, erase_user, export_user, search_users
from aftertaste.values import now

ARRAYS = {
    "matrix": np.arange(600, dtype=np.float32).reshape(20, 30).T,
    "flags": np.array([True, False, True]),
    "one": np.array(7),
    "none": np.zeros((0, 5), np.int8),
}
LEVELS = UserLevels(
    user=np.int32([0, 1]),
    level=np.int8([2, 5]),
    class_num=np.int8([0, 1]),
    confidence=np.float32([0.25, 0.9]),
    ratings=np.int32([1, 70_000]),
    taste=np.float32([[1, 0], [0.5, 0]]),
)


@pytest.fixture
def store(database, monkeypatch):
    monkeypatch.setattr(snapshots, "CHUNK", 1000)
    monkeypatch.setattr(models, "_check_fit_to_serve", lambda *_: None)
    set_scale(database, Scale(1, 5))
    post_ratings(database, [Rating("ann", "b1", 3, 0), Rating("bob", "b1", 3, 0)])
    return database


def begin(database):
    return runs.begin_run(database, {"levels": 5}, lambda _: "manual")


def finish(database, run, objection=None, arrays=ARRAYS):
    candidate = models.Candidate(snapshots.pack(arrays, 1), LEVELS, {"note": b"\0found"}, {"mse": 0.1})
    return models.store_model(database, run.id, candidate, objection)


def add(database, **how):
    return finish(database, begin(database), **how)


def execute(database, statement):
    with database.write() as connection:
        connection.execute(statement)


def test_what_a_run_stores_comes_back_the_same(store):
    run = add(store)
    assert (run.status, run.version, read_state(store).live_version) == ("published", 1, 1)
    _, arrays = snapshots.load_arrays(store, 1)
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)
    assert arrays["matrix"].ctypes.data % 64 == 0
    for name, column in vars(read_user_levels(store, 1)).items():
        np.testing.assert_array_equal(column, getattr(LEVELS, name), strict=True)
    assert models.read_findings(store, 1, "note") == b"\0found"
    assert search_users(store, "", 1)[0] == [User("bob", 1, 5)]
    assert (models.get_model(store, 1).settings, models.get_model(store, 1).metrics) == ({"levels": 5}, {"mse": 0.1})


def test_objects_cannot_be_packed():
    with pytest.raises(TypeError):
        snapshots.pack({"ids": np.array(["ann"], object)}, 1)


def test_a_damaged_snapshot_is_refused(store):
    chunks = schema.snapshot_chunks
    for damage in (chunks.update().values(data=bytes(1000)), chunks.update().values(data=bytes(9000)), chunks.delete()):
        version = add(store).version
        execute(store, damage.where(chunks.c.version == version, chunks.c.position == 1))
        with pytest.raises(DamagedSnapshot, match="checksum"):
            snapshots.load_arrays(store, version)


def test_workers_share_one_file_and_do_not_trust_it(store, tmp_path):
    add(store), add(store, arrays={"one": np.array(8)})
    _, first = snapshots.load_arrays(store, 1, tmp_path)
    _, second = snapshots.load_arrays(store, 2, tmp_path)
    [file] = tmp_path.iterdir()
    assert (first["one"], second["one"], second["one"].flags.writeable) == (7, 8, True)
    with file.open("r+b") as damaged:
        damaged.seek(-64, 2)
        damaged.write(b"\x09")
    assert snapshots.load_arrays(store, 2, tmp_path)[1]["one"] == 8
    assert snapshots.load_arrays(store, 2, file / "not a folder")[1]["one"] == 8


def test_of_many_who_want_to_train_one_does(store):
    with ThreadPoolExecutor(4) as pool:
        assert sum(run is not None for run in pool.map(begin, [store] * 7)) == 1
    assert [run.status for run in runs.list_runs(store)] == ["running"]


def test_a_lapsed_lease_frees_and_its_holder_can_store_nothing(store):
    add(store)
    stalled = begin(store)
    assert runs.renew_lease(store, stalled.id, "Fitting", 0.5)
    execute(store, schema.runs.update().values(lease_until=0))
    assert runs.last_finished_run(store).status == "failed"

    assert begin(store).id == stalled.id + 1
    assert not runs.renew_lease(store, stalled.id, "Fitting", 0.6)
    with pytest.raises(Conflict, match="lease"):
        finish(store, stalled)
    assert [(model.version, model.live) for model in models.list_models(store)] == [(1, True)]


def test_train_now_asks_for_one_run_and_for_another_only_if_the_data_has_changed(store):
    asked = runs.request_run(store)
    assert runs.request_run(store) == asked
    running = begin(store)
    assert (running.id, running.cause, runs.request_run(store).id) == (asked.id, "request", asked.id)
    post_ratings(store, [Rating("ann", "b2", 3, now() + 2000)])
    assert runs.request_run(store).status == "requested"
    assert begin(store) is None


def test_a_rollback_holds_until_a_promotion(store):
    with pytest.raises(Conflict, match="no earlier"):
        models.rollback(store)
    add(store), add(store), add(store, objection="Worse."), add(store)
    assert models.rollback(store).version == 2
    held = add(store)
    assert (held.status, "rollback" in held.reason, read_state(store).held) == ("kept", True, True)
    assert models.rollback(store).version == 1

    models.promote(store, 3)
    assert add(store).status == "published"
    assert models.fallback_versions(store) == [6, 3, 1]
    models.promote(store, 1)
    assert models.fallback_versions(store) == [1, 6, 3]


def test_pruning_spares_the_live_model_and_the_one_before(store):
    for objection in (None, None, None, "Worse.", "Worse."):
        add(store, objection=objection)
    assert models.prune(store, keep=1) == [1, 4]
    assert models.prune(store, keep=0) == [5]
    with store.read() as connection:
        for table in (schema.snapshot_chunks, schema.user_levels, schema.findings):
            assert {row.version for row in connection.execute(table.select())} == {2, 3}
    for version in (1, 99):
        with pytest.raises(NotFound):
            models.promote(store, version)
    assert add(store).version == 6


def test_a_user_erased_during_training_is_in_no_version(store):
    add(store)
    assert [level.level for level in export_user(store, "ann").levels] == [2]
    running = begin(store)
    erase_user(store, "ann")
    post_ratings(store, [Rating("ann", "b2", 3, now() + 2000)])
    finish(store, running)
    models.rollback(store), models.promote(store, 2)
    assert [read_user_levels(store, version).user.tolist() for version in (1, 2)] == [[1], [1]]
    assert export_user(store, "ann").levels == []
