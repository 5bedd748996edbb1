import json
import re
import subprocess
import sys
from datetime import UTC, date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy.stats import spearmanr

import aftertaste
from aftertaste import AftertasteError
from aftertaste.simulation.tables import items_table, ratings_table

AT = "2025-06-01"
DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def community():
    return aftertaste.simulate(users=300, items=150, ratings=15_000, pace=10, shift=0.8, noise=0.3)


@pytest.fixture(scope="module")
def ratings(community):
    return ratings_table(community)


@pytest.fixture(scope="module")
def model(community, ratings):
    items = items_table(community).with_columns(hidden=pl.col("item") == "beer-009")
    return aftertaste.fit(ratings, items, scale=(1, 5))


@pytest.fixture(scope="module")
def user(community):
    return community.user_ids[community.timelines.counts.argmax()]


@pytest.mark.parametrize("page", ["library.md", "analysis.md"])
def test_the_manuals_example_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (example,) = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    names = {}
    exec(example, names)
    assert len(names["ratings"]) == 15_000


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, aftertaste; print(sorted({'numpy', 'numba', 'polars', 'sqlalchemy'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
    assert all(getattr(aftertaste, name) for name in dir(aftertaste))


def test_it_finds_the_planted_levels_and_shifts(community, model):
    assert spearmanr(model.users()["level"], community.final_level).statistic > 0.7
    found = pl.concat(model.acquired_tastes(side, None, min_ratings=0, all=True) for side in ("experts", "beginners"))
    assert sorted(found["item"]) == sorted(set(community.item_ids) - {"beer-009"})
    assert spearmanr(found["shift"], community.shift[[community.item_ids.index(i) for i in found["item"]]])[0] > 0.85
    order = model.categories()["category"].to_list()
    assert order.index("Gueuze") < order.index("Light Lager")


def test_every_way_of_asking_gives_one_number(model, user):
    listed = model.recommend(user, at=AT)
    expected = pytest.approx(listed["predicted_rating"].to_list(), abs=1e-5)
    predicted = model.predict(user, listed["item"], at=AT)
    assert predicted["predicted_rating"].to_list() == expected
    assert predicted[f"level_{model.experience(user).level}"].to_list() == expected
    pairs = pl.concat(listed.select("item", user=pl.lit(each)) for each in (user, "user-001"))
    assert model.predict_pairs(pairs, at=AT)["predicted_rating"].head(10).to_list() == expected
    together = model.recommend_all(["user-001", user], at=AT).tail(10)
    assert together.drop("user", "rank").equals(listed.drop("source"))
    assert together["rank"].to_list() == list(range(1, 11))


def test_lists_leave_out_rated_and_hidden_items_and_obey_filters(community, model, ratings, user):
    everything = model.recommend(user, None)
    rated = set(ratings.filter(user=user)["item"])
    assert set(everything["item"]) == set(community.item_ids) - rated - {"beer-009"}
    style = dict(zip(community.item_ids, community.item_styles, strict=True))
    first, second, third = everything["item"].head(3)
    assert {style[item] for item in model.recommend(user, category=style[first])["item"]} == {style[first]}
    assert first not in model.recommend(user, exclude_category=[style[first]])["item"]
    assert model.recommend(user, candidates=[first, second, third], exclude=second)["item"].sort().to_list() == sorted(
        [first, third]
    )
    assert model.recommend(user, candidates=[]).is_empty()
    assert model.recommend_all([]).is_empty()


def test_a_history_passed_in_counts_as_a_stored_one(model, ratings, user):
    theirs = ratings.filter(user=user).reverse()
    assert model.recommend(theirs, at=AT).equals(model.recommend(user, at=AT))
    assert model.experience(theirs).timeline.equals(model.experience(user).timeline)


def test_a_newcomer_with_an_experts_tastes_is_placed_higher(model):
    hard, easy = (model.acquired_tastes(side, 15)["item"] for side in ("experts", "beginners"))
    expert, beginner = (dict.fromkeys(a, 4.3) | dict.fromkeys(b, 2.5) for a, b in ((hard, easy), (easy, hard)))
    assert model.experience(expert).level > model.experience(beginner).level
    with pytest.warns(UserWarning, match="'typo'"):
        assert model.experience({**expert, "typo": 3}).ratings == 30


def test_at_hides_later_ratings(model, ratings, user):
    theirs = ratings.filter(user=user)
    moment = theirs["time"][20]
    earlier = theirs.filter(pl.col("time") <= moment)
    assert model.experience(user, at=moment).trajectory["ratings"].sum() == len(earlier)
    assert model.recommend(user, at=moment).equals(model.recommend(earlier, at=moment))
    forms = date(2022, 1, 1), datetime(2022, 1, 1, tzinfo=UTC), pd.Timestamp("2022"), np.datetime64("2022"), 1640995200
    assert all(model.trending(at=form).equals(model.trending(at="2022-01-01")) for form in forms)


def test_unknown_users_and_items_are_called_unknown(model, user):
    assert set(model.recommend("nobody")["source"]) == {"popular"}
    assert model.predict(user, ["beer-001", "nothing"])["known"].to_list() == [True, False]
    pairs = pl.DataFrame({"user": ["nobody", user, user], "item": ["beer-001", "nothing", "beer-001"]})
    assert model.predict_pairs(pairs)["known"].to_list() == [False, False, True]


def test_lists_for_everyone(community, model):
    assert model.popular(1)["score"][0] == np.delete(community.item_counts, 8).max()
    top = model.acquired_tastes(limit=1)["item"][0]
    assert model.curve(top)["rating"][-1] > model.curve(top)["rating"][0] + 0.5
    assert len(set(model.similar(top)["item"]) - {top}) == 10


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda model: model.experience("nobody"), "'nobody' has no ratings"),
        (lambda model: model.recommend("user-001", -1), "limit"),
        (lambda model: model.recommend("user-001", level=6), "from 1 to 5"),
        (lambda model: model.recommend("user-001", category="Portr"), "Did you mean 'Porter'"),
        (lambda model: model.recommend("user-001", at="last week"), "ISO 8601"),
        (lambda model: model.recommend(["user-001", "user-002"]), "one id"),
        (lambda model: model.recommend({"beer-001": 6}), "scale 1:5"),
        (lambda model: model.recommend({"beer-001": float("nan")}), "scale 1:5"),
        (lambda model: model.recommend(pl.DataFrame({"user": [1, 2], "item": "b", "rating": 3})), "one person"),
        (lambda model: model.predict_pairs(pl.DataFrame({"user": ["a", None], "item": "b"})), "Row 2"),
        (lambda model: model.popular(2.5), "whole number"),
        (lambda model: model.popular(at=pd.NaT), "must be a time"),
        (lambda model: model.similar("nothing"), "no item"),
    ],
)
def test_mistakes_are_named(model, ask, message):
    with pytest.raises(AftertasteError, match=message):
        ask(model)


def test_pandas_frames_and_files_give_the_same_model(tmp_path):
    small = ratings_table(aftertaste.simulate(users=60, items=60, ratings=1_500))
    small = small.with_columns(pl.col("user", "item").str.slice(5).cast(int))
    small.write_csv(tmp_path / "ratings.csv")
    frame = pd.read_csv(tmp_path / "ratings.csv", parse_dates=["time"]).sample(frac=1, random_state=0)
    frame.loc[9_999] = frame.iloc[0].to_dict() | {"rating": 99}
    with pytest.warns(UserWarning, match="Left out 1 row"):
        from_frame = aftertaste.fit(frame.rename(columns={"user": "who"}), scale="1:5", columns={"user": "who"})
    from_file = aftertaste.fit(tmp_path / "ratings.csv", scale=(1, 5))

    assert from_frame.recommend(7.0, at=AT).fillna("").to_dict("list") == from_file.recommend("7", at=AT).fill_null(
        ""
    ).to_dict(as_series=False)
    assert str(from_frame.experience(7).trajectory["from"].dt.tz) == "UTC"
    frame["predicted"] = from_frame.predict_pairs(frame, at=AT)["predicted_rating"]
    row = frame.loc[5]
    assert row["predicted"] == pytest.approx(from_file.predict(row["user"], row["item"], at=AT)["predicted_rating"][0])


def test_a_saved_model_answers_as_before(model, ratings, user, tmp_path):
    model.save(tmp_path / "model")
    loaded = aftertaste.load(tmp_path / "model")
    assert loaded.recommend_all(at=AT).equals(model.recommend_all(at=AT))
    assert repr(loaded.experience(user)) == repr(model.experience(user))
    assert loaded.acquired_tastes().equals(model.acquired_tastes())

    model.save(tmp_path / "anonymous", users=False)
    assert b"user-" not in (tmp_path / "anonymous").read_bytes()
    anonymous = aftertaste.load(tmp_path / "anonymous")
    assert anonymous.recommend(ratings.filter(user=user), at=AT).equals(model.recommend(user, at=AT))


def test_files_that_are_not_models_are_refused(model, tmp_path):
    path = tmp_path / "model.npz"
    with pytest.raises(AftertasteError, match="Cannot read"):
        aftertaste.load(path)
    model.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    middle = len(whole) // 2
    for damaged in b"", whole[:middle], whole[:middle] + b"\xff" * 400 + whole[middle + 400 :]:
        path.write_bytes(damaged)
        with pytest.raises(AftertasteError, match="damaged"):
            aftertaste.load(path)

    np.savez(path, **arrays | {"hidden": np.array([print], object)})
    with pytest.raises(AftertasteError, match="damaged"):
        aftertaste.load(path)
    header = json.dumps(json.loads(arrays["header"].tobytes()) | {"snapshot_version": 999})
    np.savez(path, **arrays | {"header": np.frombuffer(header.encode(), np.uint8)})
    with pytest.raises(AftertasteError, match="newer release"):
        aftertaste.load(path)


def test_everyones_levels_are_each_ones_own(community, model):
    halfway = int(np.median(community.timelines.time))
    assert model.users(at="1990-01-01").is_empty()
    for at in (None, halfway):
        for row in model.users(at=at).sample(20, seed=0).iter_rows(named=True):
            own = model.experience(row["user"], at=at)
            assert (row["level"], row["class"], row["ratings"]) == (own.level, own.class_, own.ratings)
            assert row["confidence"] == pytest.approx(own.confidence, abs=1e-4)
