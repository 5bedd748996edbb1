import json

import polars as pl
import pytest

import aftertaste
from aftertaste.simulation.tables import items_table, ratings_table
from tests.service.deployment import small_community


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Saved and loaded, so that what is tested has been through the file."""
    community = small_community()
    ratings = ratings_table(community)
    items = items_table(community).with_columns(abv=pl.int_range(pl.len()) % 10 + 0.5, brewery=pl.lit("Früh"))
    theirs = ratings.filter(user="user-077").select("item", "time", user=pl.lit("buyer"), kind=pl.lit("tried"))
    dismissed = theirs.head(5).with_columns(user=pl.lit("picky"), kind=pl.lit("dismissed"))
    path = tmp_path_factory.mktemp("model") / "model.npz"
    aftertaste.fit(ratings, items, events=pl.concat([theirs, dismissed]), scale=community.scale).save(path)
    return aftertaste.load(path)


def test_every_list_is_filtered_by_attributes_and_can_be_written_as_csv(model):
    filters = {"where": ["abv<=7", "brewery=Früh"], "exclude": "beer-001"}
    lists = [model.recommend("user-001", 4, **filters), model.similar("beer-002", 4, **filters)]
    lists += [
        ask(limit=4, **filters) for ask in (model.popular, model.trending, model.onboarding, model.acquired_tastes)
    ]
    for frame in lists:
        assert [json.loads(text)["abv"] <= 7 for text in frame["attributes"]] == [True] * 4
        assert "beer-001" not in pl.read_csv(frame.write_csv().encode())["item"]
    with pytest.raises(aftertaste.AftertasteError, match="abv"):
        model.popular(where="abw<7")
    with pytest.raises(TypeError, match="catgory"):
        model.popular(catgory="IPA")


def test_events_count_for_lists_and_levels(model):
    tried, everything = set(model.experience("user-077").timeline["item"]), set(model.popular(None)["item"])
    assert set(model.recommend("buyer", None)["item"]) == everything - tried
    assert len(model.recommend("picky", None)) == len(everything) - 5
    assert model.users().filter(user="buyer").select("level", "ratings").row(0) == (model.experience("buyer").level, 0)
    assert model.training["ratings"] == len(small_community().timelines)
