"""Where there is little to go on: small sites, new items, and new accounts."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.training.holdout import predict_held_out
from aftertaste.model.training.run import fit_model, train
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY, HOUR


def error_over_flat(seed, items):
    rng = np.random.default_rng(seed)
    counts = np.minimum(rng.zipf(2.2, 800), 25)
    user = np.repeat(np.arange(800), counts)
    item = np.concatenate([rng.choice(items, count, replace=False) for count in counts])
    rating = 3.3 + rng.normal(0, 0.3, 800)[user] + rng.normal(0, 0.6, items)[item] + rng.normal(0, 0.5, len(user))
    timelines = Timelines.of(user, item, rating.clip(1, 5), rng.integers(1_000 * DAY, size=len(user)), 800, items)
    validation = train(timelines, Categories.none(items), Scale(1, 5)).validation
    return validation.mse / validation.flat_mse


def test_sites_of_light_raters_are_predicted_as_well_as_by_a_flat_model():
    """Each holds out under 200 ratings, to which its flat model is tuned, so one alone can be a little behind."""
    ratios = [error_over_flat(seed, items) for seed, items in enumerate((30, 80, 200, 50))]
    assert np.mean(ratios) <= 1.02 and max(ratios) <= 1.05


def test_a_small_site_of_thin_items_is_too():
    c = simulate(users=300, items=2_000, ratings=5_000, shift=0, mood=0.2)
    validation = train(c.timelines, c.categories, c.scale, names=c.item_names).validation
    assert validation.mse <= 1.02 * validation.flat_mse


def test_attributes_tell_of_items_that_nobody_has_rated():
    c, rng = simulate(users=400, items=400, ratings=25_000, shift=0, quality=0.1), np.random.default_rng(0)
    maker, strength = rng.integers(20, size=400), rng.uniform(3, 12, 400).round(1)
    merit = rng.normal(0, 0.4, 20)[maker] + 0.5 * np.log(strength / 7)
    t = replace(c.timelines, rating=(c.timelines.rating + merit[c.timelines.item]).clip(1, 5).astype(np.float32))
    attributes = [{"maker": f"m{m}", "abv": float(s), "in_stock": True} for m, s in zip(maker, strength, strict=True)]
    past, held = replace(t.select(t.item < 360), items=360), t.select(t.item >= 360)

    def error(known):
        model = fit_model(past, Categories.none(360), c.scale, rounds=10, attributes=known and known[:360])[0]
        model = model.with_items(Categories.none(400), None, known)
        return np.mean((predict_held_out(model, past, held) - held.rating) ** 2)

    assert error(attributes) < 0.7 * error(None)


def test_a_new_release_is_not_predicted_like_an_item_that_nobody_wanted():
    """Here good items are rated most, so an old one with no ratings is poor, and most ratings of new ones are high."""
    rng, items, users = np.random.default_rng(0), 1_500, 500
    quality, released = rng.normal(0, 0.5, items), rng.uniform(0, 1_000, items) * DAY
    item = rng.choice(items, 30_000, p=np.exp(3 * quality) / np.exp(3 * quality).sum())
    time = (released[item] + rng.exponential(30 * DAY, len(item))).astype(np.int64)
    rating = (3 + quality[item] + rng.normal(0, 0.3, len(item))).clip(1, 5)
    t = Timelines.of(rng.integers(users, size=len(item)), item, rating, time, users, items)
    past = t.select(t.time < 900 * DAY)
    model = fit_model(past, Categories.none(items), Scale(1, 5), rounds=10)[0]
    held = t.select((t.time >= 900 * DAY) & (model.counts[t.item] == 0))
    old = model.predict(model.infer_user(History.empty()), np.array([-1]), 800 * DAY)[0]
    assert predict_held_out(model, past, held).mean() == pytest.approx(held.rating.mean(), abs=0.3)
    assert old < held.rating.mean() - 0.6


@pytest.mark.parametrize(("stars", "spacing"), [(5, HOUR // 60), (1, HOUR)])
def test_a_burst_of_new_accounts_moves_neither_an_items_predictions_nor_its_shift(stars, spacing):
    c = simulate(users=500, items=300, ratings=30_000, pace=10)
    t, popular = c.timelines, np.argsort(-c.item_counts)[:2]
    usual = t.item_sums / np.maximum(c.item_counts, 1)
    target = int(np.where((c.item_counts >= 20) & (c.item_counts < 60), abs(usual - stars), 0).argmax())
    burst = (
        np.repeat(np.arange(500, 700), 3),
        np.tile([*popular, target], 200),
        np.tile([3.5, 3.5, stars], 200),
        t.time.max() - spacing * np.arange(600)[::-1] // 3,
    )
    attacked = Timelines.of(*map(np.concatenate, zip((t.user, t.item, t.rating, t.time), burst, strict=True)), 700, 300)
    before, after = (train(each, c.categories, c.scale).snapshot.model for each in (t, attacked))
    assert after.counts[target] == before.counts[target] + 200
    assert after.curves(np.array([target]))[0] == pytest.approx(before.curves(np.array([target]))[0], abs=0.3)
    assert after.shifts.shift[target] == pytest.approx(before.shifts.shift[target], abs=0.25)
