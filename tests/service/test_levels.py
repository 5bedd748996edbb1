import numpy as np
import pytest
from scipy.stats import spearmanr

from aftertaste.store.snapshots import load_snapshot

JANUARY = 1_704_067_200


def test_a_trajectory_accounts_for_every_rating(shared, community):
    user = community.user_ids[community.timelines.counts.argmax()]
    reply, steps = shared.get("users", user, "experience"), shared.get("users", user, "timeline")["ratings"]
    expected = []
    for level in sorted({step["level"] for step in steps}):
        times = [step["time"] for step in steps if step["level"] == level]
        expected.append({"level": level, "from": min(times), "to": max(times), "ratings": len(times)})
    assert reply["trajectory"] == expected
    assert reply["ratings"] == len(steps) == community.timelines.counts.max()
    assert (reply["levels"], reply["class"], reply["progression"]) == (5, 1, True)
    assert 0 <= reply["confidence"] <= 1
    assert 0 <= reply["pace"] <= 1


def test_an_experts_ratings_raise_a_new_users_level_without_training(site, community):
    items = np.argsort(-community.item_counts)[:100]

    def rate_as(level, chosen, start):
        ratings = np.clip(community.true_rating(0, chosen, level), 1, 5).tolist()
        site.rate(*(("new", community.item_ids[i], ratings[n], start + 86_400 * n) for n, i in enumerate(chosen)))
        return site.get("users", "new", "experience")

    beginner, expert = rate_as(1, items[:30], JANUARY), rate_as(5, items[30:], JANUARY + 86_400 * 30)
    assert beginner["level"] <= 2
    assert expert["level"] >= 4
    assert beginner["model_version"] == expert["model_version"] == 1


def test_one_number_through_the_list_the_predictions_and_the_model(shared, community):
    user, at = community.user_ids[3], 1_720_000_000_000
    listed = shared.get("users", user, "recommendations", at=at)["items"]
    items = [row["item"] for row in listed]
    single = shared.get("users", user, "predictions", item=items, at=at)["items"]
    pairs = [{"user": who, "item": item} for item in items for who in (user, "typo")]
    batch = shared.client.post("/predictions", json={"pairs": pairs, "at": at}).json()["items"]
    model = load_snapshot(shared.store, 1).model
    nums = np.array([community.item_ids.index(item) for item in items], np.int32)
    direct = np.clip(model.predict(model.infer_user(community.timelines.history(3).as_of(at)), nums, at), 1, 5)
    for rows in (listed, single, batch[::2]):
        assert [row["predicted_rating"] for row in rows] == pytest.approx(direct, abs=1e-5)
    assert [{"user": row["user"], "item": row["item"]} for row in batch] == pairs
    assert not any(row["known"] for row in batch[1::2])


def test_acquired_tastes_follow_the_planted_shifts(shared, community):
    experts, beginners = (
        shared.get("acquired-tastes", direction=direction, min_ratings=30, all=True, limit=1000)["items"]
        for direction in ("experts", "beginners")
    )
    rows = experts + beginners[::-1]
    nums = [community.item_ids.index(row["item"]) for row in rows]
    shifts = [row["shift"] for row in rows]
    assert sorted(nums) == np.flatnonzero(community.item_counts >= 30).tolist()
    assert shifts == sorted(shifts, reverse=True)
    assert experts[-1]["shift"] >= 0 >= beginners[-1]["shift"]
    assert all(row["low"] <= row["shift"] <= row["high"] for row in rows)
    assert spearmanr(shifts, community.shift[nums]).statistic > 0.8
    item = shared.get("items", rows[0]["item"])
    assert (item["shift"], item["ratings"]) == (rows[0]["shift"], community.item_counts[nums[0]])
    assert item["curve"][-1]["rating"] > item["curve"][0]["rating"]

    for direction, verdict, everything in ("experts", "acquired", experts), ("beginners", "outgrown", beginners):
        listed = shared.get("acquired-tastes", direction=direction, min_ratings=30, limit=1000)["items"]
        assert listed == [row for row in everything if row["verdict"] == verdict]
        assert 10 < len(listed) < len(everything)
        item = shared.get("items", listed[0]["item"])
        assert item["verdict"] == verdict
        ends = [item["curve"][0]["rating"], item["curve"][-1]["rating"]]
        assert [listed[0]["beginner_rating"], listed[0]["expert_rating"]] == pytest.approx(ends, abs=1e-4)
    hard, easy = (
        [shared.get("items", row["item"])["typical_level"] for row in rows[:10]] for rows in (experts, beginners)
    )
    assert 5 > np.mean(hard) > np.mean(easy) > 1


def test_categories_and_popularity_count_what_was_stored(shared, community):
    sizes = {row["category"]: row["items"] for row in shared.get("categories")["categories"]}
    assert sizes == {style: community.item_styles.count(style) for style in community.item_styles}
    assert [row["score"] for row in shared.get("popular")["items"]] == sorted(community.item_counts)[::-1][:10]
    status = shared.get("status")
    assert (status["users"], status["items"], status["ratings"]) == (150, 160, 9_000)
    assert sum(status["people_per_level"]) == 150
