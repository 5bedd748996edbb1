"""What real sites do, simulated: each of these once made the model claim what was not so."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import spearmanr

from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.settings import Settings
from aftertaste.model.training.holdout import hold_out_latest, predict_held_out
from aftertaste.model.training.run import fit_model, train
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY

# Slight shifts under strong lasting tastes, with experts who are steadier and milder and choose differently.
REAL = {"shift": 0.2, "lasting": 1, "taste": 0.3, "habits": 1.5, "settling": 0.5, "mellowing": 0.3, "spite": 0.15}


@cache
def fitted(**options):
    c = simulate(users=1_500, items=400, ratings=120_000, **options)
    return c, *fit_model(c.timelines, c.categories, c.scale, names=c.item_names, rounds=8)


def signs(model):
    return (model.shifts.low > 0).astype(int) - (model.shifts.high < 0)


@pytest.mark.parametrize("options", [{"lasting": 1}, {"spite": 0.3}, {"lasting": 0.5, "habits": 1.5, "settling": 0.5}])
def test_lasting_tastes_are_not_taken_for_progression(options):
    model = fitted(shift=0, **options)[1]
    assert not model.progression
    assert not signs(model).any() and not model.shifts.verdict.any()
    assert np.abs(model.shifts.shift).max() < 0.05


def test_a_real_change_is_found_under_them_and_comes_true():
    c, model, paths = fitted(**REAL)
    t, liked = c.timelines, ~c.tastes.despised & (c.item_counts >= 50)
    assert model.progression and model.check.come_true == pytest.approx(1, abs=0.3)
    assert np.corrcoef(model.shifts.shift[liked], c.shift[liked])[0, 1] > 0.65
    assert spearmanr(paths.level, c.level)[0] > 0.75
    first, last = t.starts[:-1], t.starts[1:] - 1
    promised, real = ((level[last] - level[first]).mean() for level in (paths.level, c.level))
    assert np.polyfit(model.shifts.shift[liked] * promised, c.shift[liked] * real, 1)[0] == pytest.approx(1, abs=0.35)
    # The spiteful give these the same mark at every level, so they gain less than was planted, and never more.
    despised = c.tastes.despised
    assert (model.shifts.shift - c.shift)[despised].mean() < 0.05
    assert not (model.shifts.verdict[despised] == 1).any()


def test_clear_shifts_do_not_survive_reversed_time():
    c, model, _ = fitted(**REAL)
    t = c.timelines
    mirrored = Timelines.of(t.user, t.item, t.rating, t.time.max() + t.time.min() - t.time, t.users, t.items)
    backwards = fit_model(mirrored, c.categories, c.scale, names=c.item_names, rounds=1)[0]
    clear = signs(model) != 0
    assert clear.sum() >= 20
    assert np.mean((signs(backwards) == signs(model))[clear]) <= 0.05


def test_mellowing_is_progression_but_no_acquired_taste():
    c, model, _ = fitted(shift=0, mellowing=0.6)
    assert model.progression and np.mean(signs(model) != 0) > 0.3
    assert np.corrcoef(model.shifts.shift, c.shift)[0, 1] > 0.9
    assert np.mean(model.shifts.verdict != 0) < 0.02


def test_a_verdict_needs_ratings_a_clear_shift_and_a_liking():
    c = simulate(users=400, items=1_500, ratings=30_000, item_tail=2, pace=10, quality=0.7)
    model = fit_model(c.timelines, c.categories, c.scale, rounds=8)[0]
    shifts, acquired, outgrown = model.shifts, model.shifts.verdict == 1, model.shifts.verdict == -1
    assert acquired.sum() > 20 and outgrown.sum() > 20
    assert np.mean(c.shift[acquired] > 0) > 0.95 and np.mean(c.shift[outgrown] < 0) > 0.95
    assert shifts.low[acquired].min() > 0 > shifts.high[outgrown].max()
    assert min(shifts.expert_rating[acquired].min(), shifts.beginner_rating[outgrown].min()) > 3
    assert (c.item_counts == 0).any() and not shifts.verdict[c.item_counts == 0].any()


def test_ten_choices_tell_experience_where_ratings_do_not():
    c, model, _ = fitted(shift=0, lasting=0.5, habits=1.5, settling=0.5)
    t, rng = c.timelines, np.random.default_rng(0)
    ends = [rng.integers(t.starts[user] + 10, t.starts[user + 1]) for user in np.flatnonzero(t.counts > 40)]
    windows = [History(t.item[end - 10 : end], t.rating[end - 10 : end], t.time[end - 10 : end]) for end in ends]
    found = [model.infer_user(window).mean_levels[-1] for window in windows]
    assert spearmanr(found, c.level[np.array(ends) - 1])[0] > 0.6


def test_five_levels_predict_no_worse_than_one():
    c = simulate(users=1_000, items=300, ratings=70_000, lasting=0.6, habits=1)
    past, held = hold_out_latest(c.timelines)
    models = (fit_model(past, c.categories, c.scale, Settings(levels=levels), rounds=12)[0] for levels in (5, 1))
    five, one = (np.mean((predict_held_out(model, past, held) - held.rating) ** 2) for model in models)
    assert five < one


@pytest.mark.parametrize("options", [REAL, {}])
def test_no_later_rating_lowers_a_level_not_even_of_the_same_item(options):
    c, model, _ = fitted(**options)
    rng, rose = np.random.default_rng(0), 0
    for user in np.flatnonzero(c.timelines.counts > 30)[:25]:
        item, rating, time = (column[:80] for column in c.timelines.history(user))
        again = History(item[:30], rng.uniform(1, 5, 30).astype(np.float32), time[-1] + DAY * np.arange(1, 31))
        history = History._make(map(np.concatenate, zip((item, rating, time), again, strict=True)))
        levels = [model.infer_user(history.as_of(at)).level for at in np.unique(history.time)]
        assert np.all(np.diff(levels) >= 0)
        rose += levels[-1] > levels[0]
    assert rose > 10


def test_what_was_only_tried_counts_for_the_level_and_not_for_predictions():
    c, model, _ = fitted(shift=0, lasting=0.5, habits=1.5, settling=0.5)
    t = c.timelines
    tried = replace(t, rating=np.where(np.arange(len(t)) % 3, np.float32("nan"), t.rating))
    history, items = tried.history(int(t.counts.argmax())), np.arange(50, dtype=np.int32)
    only_rated = History._make(column[~np.isnan(history.rating)] for column in history)
    with_tried, without = model.infer_user(history), model.infer_user(only_rated)
    at = int(history.time[-1])
    assert model.predict(with_tried, items, at) == pytest.approx(model.predict(without, items, at), abs=0.03)

    refitted, paths = fit_model(tried, c.categories, c.scale, rounds=2)
    assert refitted.counts.sum() == len(tried.rated) and np.isfinite(refitted.shifts.high).all()
    assert spearmanr(paths.level, c.level)[0] > 0.95 * spearmanr(model.infer_all(t).level, c.level)[0] > 0.7


@pytest.mark.parametrize("shift", [0, 0.5])
def test_quiet_members_keep_their_levels_night_after_night_and_through_a_fresh_start(shift):
    c = simulate(users=500, items=300, ratings=24_000, shift=shift, habits=1, pace=10)
    night, counts, level, verdicts, fresh_starts = None, None, None, set(), set()
    for share in 1.05 ** np.arange(-6, 1):
        t = c.timelines.select(c.timelines.time <= np.quantile(c.timelines.time, share))
        night = train(t, c.categories, c.scale, previous=night and night.snapshot)
        now = night.paths.level[t.starts[1:] - 1]
        if level is not None:
            assert np.mean((now != level)[(t.counts == counts) & (counts >= 20)]) <= 0.03
        counts, level = t.counts, now
        verdicts.add(night.snapshot.model.progression)
        fresh_starts.add(night.snapshot.warm_start.cold_ratings)
    assert verdicts == {shift > 0} and len(fresh_starts) == 2
    assert spearmanr(night.paths.level, c.level)[0] > (0.8 if shift else 0.6)
