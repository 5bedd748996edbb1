"""Growth, against a simulated community's planted levels and shifts."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.model.ranking.growth import grow_into, path_to
from aftertaste.model.ranking.members import closest_members, experts
from aftertaste.model.ranking.query import Query
from tests.service.deployment import path


@pytest.fixture(scope="module")
def beginners(trained):
    users = np.flatnonzero((trained.truth.final_level == 1) & (trained.truth.timelines.counts >= 10))
    return [user for user in users if trained.taste(user).level == 1][:25]


def test_grow_into_gains_more_than_a_popular_list(trained, beginners):
    truth, gains = trained.truth, []
    for user in beginners:
        taste = trained.taste(user)
        found = grow_into(trained.ranker, trained.model, taste, trained.now, 10)
        assert len(found.item) == 10
        assert not np.isin(found.item, taste.history.item).any()
        assert (found.level > 1).all()
        popular = trained.ranker.popular(trained.model, trained.now, Query(exclude=taste.history.item)).item
        gains.append(
            [(truth.true_rating(user, i, 5) - truth.true_rating(user, i, 1)).mean() for i in (found.item, popular)]
        )
    ours, popular = np.mean(gains, axis=0)
    assert ours > popular + 0.5


def test_a_path_leads_a_beginner_to_a_hard_item_by_enjoyable_steps(trained, beginners):
    truth, margins, rises = trained.truth, [], []
    hard = int(np.argmax(truth.shift * (truth.item_counts >= 50)))
    for user in beginners:
        taste = trained.taste(user)
        target, steps = path_to(trained.ranker, trained.model, taste, hard, trained.now)
        assert 3 <= len(set(steps.item)) == len(steps.item) <= 6
        assert not np.isin(steps.item, [hard, *taste.history.item]).any()
        assert steps.level[0] == 1
        assert (np.diff([*steps.level, *target.level]) >= 0).all()
        for item, level in zip(steps.item, steps.level, strict=True):
            usual = truth.true_rating(user, truth.timelines.item[::50], level).mean()
            margins.append(truth.true_rating(user, item, level) - usual)
        rises.append(truth.shift[steps.item[-1]] - truth.shift[steps.item[0]])
    assert np.mean(np.array(margins) > 0) > 0.7
    assert np.mean(rises) > 0.2


def test_there_is_nothing_to_grow_into_at_the_top_or_without_progression(trained, beginners):
    hard, model = int(trained.model.shifts.shift.argmax()), trained.model
    expert = trained.taste(int(trained.truth.timelines.user[trained.paths.level.argmax()]))
    flat = replace(model, progression=False)
    for of, taste in ((model, expert), (flat, trained.taste(beginners[0]))):
        assert len(grow_into(trained.ranker, of, taste, trained.now, 10).item) == 0
        assert len(path_to(trained.ranker, of, taste, hard, trained.now).steps.item) == 0


def test_experts_and_neighbours_are_truly_at_their_levels(trained):
    truth, paths = trained.truth, trained.paths
    level, counts = paths.level[truth.timelines.starts[1:] - 1], truth.timelines.counts
    assert truth.final_level[experts(level, paths.confidence, counts, 3)[:20]].mean() > 4.7
    apart, alike, usual = [], [], []
    for user in np.flatnonzero(counts >= 100)[:30]:
        rows, likeness = closest_members(int(level[user]), paths.taste[user], level, paths.taste, counts, 6)
        rows = rows[rows != user]
        assert (np.diff(likeness) <= 0).all()
        apart.append(np.abs(truth.final_level[rows] - truth.final_level[user]).mean())
        tastes = truth.true_rating(np.arange(len(counts))[:, None], np.arange(200), 3)
        agreement = np.corrcoef(tastes - tastes.mean(axis=0))[user]
        alike.append(agreement[rows].mean())
        usual.append(agreement.mean())
    assert np.mean(apart) < 0.7
    assert np.mean(alike) > np.mean(usual) + 0.1


def test_the_routes(site, community):
    rows = community.timelines
    beginner = community.user_ids[int(np.argmax(rows.counts * (community.final_level == 1) * (rows.counts < 40)))]
    grown = site.get("users", beginner, "grow-into", limit=3)
    assert len(grown["items"]) == 3
    assert all(row["predicted_at_level"] > row["predicted_rating"] for row in grown["items"])
    hard = grown["items"][0]
    way = site.get("users", beginner, "path", to=hard["item"])
    assert (way["ready"], way["target"]) == (False, hard)

    hidden = [hard["item"], way["steps"][0]["item"]]
    for item in hidden:
        site.client.put(path("items", item), json={"hidden": True}).raise_for_status()
    assert hard["item"] not in site.listed("users", beginner, "grow-into")
    assert hidden[1] not in [step["item"] for step in site.get("users", beginner, "path", to=hard["item"])["steps"]]
    site.client.put("/items/fresh", json={"name": "Fresh"}).raise_for_status()
    assert site.get("users", beginner, "path", to="fresh")["target"]["name"] == "Fresh"
    for route in ("nobody/grow-into", "nobody/neighbours", "nobody/path?to=fresh", f"{beginner}/path?to=nothing"):
        assert site.client.get(f"/users/{route}").status_code == 404

    style = community.item_styles[int(community.item_counts.argmax())]
    in_style = np.bincount(rows.user, np.array(community.item_styles)[rows.item] == style)
    found = site.get("experts", category=style, limit=1000)["users"]
    assert {row["user"]: row["ratings"] for row in found} == {
        community.user_ids[user]: in_style[user] for user in np.flatnonzero(in_style >= 3)
    }
    assert np.mean([community.final_level[community.user_ids.index(row["user"])] for row in found[:5]]) > 4.5
    assert site.get("experts", category="no such style")["users"] == []

    near = [row["user"] for row in site.get("users", beginner, "neighbours")["users"]]
    assert beginner not in near
    erased = {found[0]["user"], *near[:2]}
    for user in erased:
        site.client.delete(path("users", user)).raise_for_status()
    for reply in (site.get("experts", category=style), site.get("experts"), site.get("users", beginner, "neighbours")):
        assert len(reply["users"]) == 10
        assert not erased & {row["user"] for row in reply["users"]}
