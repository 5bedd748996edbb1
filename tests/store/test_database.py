import socket
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.model.data.scale import Scale
from aftertaste.settings import load_config
from aftertaste.store.database import Database
from aftertaste.store.errors import Conflict, DatabaseUnavailable
from aftertaste.store.ratings import Rating, post_ratings
from aftertaste.store.state import read_state, set_scale
from aftertaste.store.users import user_ids
from tests.store.totals import Totals, totals


@pytest.mark.parametrize("url", ["", "ratings.db", "mysql://me:hunter2@host/db", "sqlite://", "sqlite://ratings.db"])
def test_a_url_of_another_form_is_refused_without_being_repeated(url):
    with pytest.raises(AftertasteError, match="sqlite:///PATH") as refusal:
        Database(url)
    assert "hunter2" not in str(refusal.value)


def test_a_password_reaches_the_driver_as_it_was_meant():
    address = Database("postgresql://me:a+b%40c%2F%20d@db:6432/site?sslmode=require").address
    expected = {"user": "me", "password": "a+b@c/ d", "host": "db", "port": "6432", "dbname": "site"}
    assert psycopg.conninfo.conninfo_to_dict(address) == expected | {"sslmode": "require"}
    with pytest.raises(AftertasteError, match="%40"):
        Database("postgresql://me:a@b@db/site")


def test_a_server_that_is_down_is_unavailable_and_its_password_stays_out_of_the_message():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        database = Database(f"postgres://me:hunter2@127.0.0.1:{closed.getsockname()[1]}/db?password=hunter2")
        with pytest.raises(DatabaseUnavailable) as refusal:
            read_state(database)
    assert "hunter2" not in str(refusal.value)


def test_a_database_that_appears_late_is_migrated_then(tmp_path):
    with Database(f"sqlite:///{tmp_path}/later/a.db") as database:
        with pytest.raises(DatabaseUnavailable):
            read_state(database)
        (tmp_path / "later").mkdir()
        assert read_state(database).live_version is None


def test_a_file_that_is_no_database_is_left_as_it_is(tmp_path):
    (path := tmp_path / "ratings.csv").write_text(text := "user,item,rating,time\n" * 100)
    with Database(f"sqlite:///{path}") as database, pytest.raises(DatabaseUnavailable, match="not a database"):
        read_state(database)
    assert path.read_text() == text


def test_a_writer_gives_up_waiting_while_readers_go_on(database, database_url):
    with Database(database_url, timeout=0.1) as other, database.write():
        assert read_state(other).scale is None
        with pytest.raises(DatabaseUnavailable):
            set_scale(other, Scale(1, 5))


def test_postgres_limits_ordinary_queries_but_not_long_ones(postgres_url):
    with Database(postgres_url) as database:
        database.prepare()
        database.timeout = 0.05
        with pytest.raises(DatabaseUnavailable, match="timeout"), database.read() as connection:
            connection.exec_driver_sql("SELECT pg_sleep(5)")
        with database.read(long=True) as connection:
            assert connection.exec_driver_sql("SELECT 1 FROM pg_sleep(0.1)").scalar() == 1


def test_a_frozen_writer_loses_the_lock(postgres_url):
    with Database(postgres_url) as frozen, Database(postgres_url) as other:
        frozen.prepare()
        frozen.timeout = 0.05
        with pytest.raises(DatabaseUnavailable), frozen.write():
            set_scale(other, Scale(1, 5))
        assert read_state(frozen).scale == Scale(1, 5)


def test_dropped_connections_are_replaced_unnoticed(postgres_url):
    with Database(postgres_url) as database:
        before = read_state(database)
        with psycopg.connect(database.address) as other:
            others = "pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()"
            assert other.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM {others}").fetchall()
        assert read_state(database) == before


def test_writers_at_once_lose_nothing_and_leave_no_gap_in_the_numbers(database):
    set_scale(database, Scale(1, 5))

    def post(n):
        post_ratings(database, [Rating(f"u{(n + k) % 10}", f"i{(n - k) % 7}", 3, 10 * n + k) for k in range(3)])

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(post, range(20)))
    assert totals(database) == Totals(ratings=60, users=10, items=7)
    assert sorted(user_ids(database)) == list(range(10))


def test_the_scale_setting_applies_once_and_the_scale_then_holds_every_rating(database_url):
    with Database(database_url, scale=Scale(1, 5)) as database:
        post_ratings(database, [Rating("ann", "b1", 2, 0), Rating("ann", "b2", 5, 0)])
        set_scale(database, Scale(0, 10))
    with Database(database_url, scale=Scale(1, 5)) as database:
        assert read_state(database).scale == Scale(0, 10)
        with pytest.raises(Conflict, match="from 2 to 5"):
            set_scale(database, Scale(3, 10))
        set_scale(database, Scale(2, 5))
        assert read_state(database).scale == Scale(2, 5)


def test_flags_override_variables_and_a_bad_value_is_named(monkeypatch):
    monkeypatch.setenv("AFTERTASTE_LEVELS", "3")
    monkeypatch.setenv("AFTERTASTE_SEED", "")
    monkeypatch.setenv("AFTERTASTE_SCALE", "0.5:5")
    monkeypatch.setenv("AFTERTASTE_CORS_ORIGINS", "https://a.example, https://b.example")
    config = load_config(levels=None)
    assert (config.levels, config.seed, config.scale) == (3, 0, Scale(0.5, 5))
    assert config.cors_origins == ("https://a.example", "https://b.example")
    assert load_config(levels=4).levels == 4
    with pytest.raises(AftertasteError, match="--levels"):
        load_config(levels=0)
    monkeypatch.setenv("AFTERTASTE_FACTORS", "many")
    with pytest.raises(AftertasteError, match="AFTERTASTE_FACTORS"):
        load_config()
