"""The sequence model: its gradient, what it finds, and how it goes on from one night to the next."""

import numpy as np
import pytest

from aftertaste.model.ranking.sequence import HIDDEN, INPUTS, POOLS, WIDTH, Sequence, find_intent
from aftertaste.model.ranking.sequence_fitting import Batch, continue_sequence, gradient, learn_sequence
from tests.ranking.planted import NOW, history_of, timelines_of


def test_the_gradient_matches_finite_differences_of_what_is_served():
    random = np.random.default_rng(0)
    t = timelines_of([random.permutation(150)[:size] for size in (6, 20, 110)], 150)
    weight, liking = np.ones(len(t), np.float32), random.uniform(-2.5, 2.5, len(t)).astype(np.float32)
    shapes = (151, WIDTH), (INPUTS, HIDDEN), (HIDDEN + POOLS, WIDTH)
    model = Sequence(
        np.roll(np.arange(151, dtype=np.int32), -1), *(random.normal(0, 0.15, s).astype("f") for s in shapes)
    )
    rivals, draws = np.arange(1, 151, 3, dtype=np.int32), random.integers(1, 4, 50).astype(np.float32)
    batch = Batch(t.starts[:-1], t.starts[:-1] + np.array([3, 9, 100]), t.starts[1:], rivals, draws)

    def loss(model):
        total = 0
        for first, stop, end in zip(*batch[:3], strict=True):
            past = (column[first:stop] for column in (t.item, weight, liking, t.time))
            lift = np.exp(model.embedding.astype(np.float64) @ find_intent(*past, t.time[stop], *model))
            against = (draws * lift[rivals])[~np.isin(rivals, model.row[t.item[first:stop]])].sum()
            for ahead, row in enumerate(range(stop, min(stop + 8, end))):
                own = lift[model.row[t.item[row]]]
                total -= (1 if liking[row] >= 0 else 0.6) * 2 / (ahead + 4) * np.log(own / (own + against))
        return total

    slope = np.zeros_like(model.embedding)
    slopes = (slope, *gradient(model, t, weight, liking, batch, slope, np.zeros(151, np.bool_)))
    for name, part in zip(("embedding", "hidden", "out"), slopes, strict=True):
        nudge = (2e-4 * (random.normal(size=part.shape) + np.sign(part))).astype(np.float32)
        up, down = (loss(model._replace(**{name: getattr(model, name) + way * nudge})) for way in (1, -1))
        assert (part * nudge).sum() == pytest.approx((up - down) / 2, rel=0.01), name


def lifts(model, items):
    history, ones = history_of(items), np.ones(len(items), np.float32)
    return model.embedding[model.row[:-1]] @ find_intent(history.item, ones, 0 * ones, history.time, NOW, *model)


def test_it_finds_circles_and_learns_a_new_item_overnight_without_forgetting():
    random = np.random.default_rng(0)
    circles = [user % 10 + 10 * random.permutation(60)[:20] for user in range(1050)]
    yesterday = timelines_of(circles, 600)
    model = learn_sequence(yesterday, np.zeros(len(yesterday), np.float32))
    assert np.mean(np.argsort(-lifts(model, [13, 203, 453]))[:50] % 10 == 3) > 0.9

    today = timelines_of([np.append(c, 600) if user % 10 == 3 else c for user, c in enumerate(circles)], 601)
    kept = model.embedding.copy()
    later = continue_sequence(model, today, np.zeros(len(today), np.float32), today.item == 600)
    assert lifts(later, [13, 203, 453])[600] > lifts(later, [14, 204, 454])[600] + 1
    assert np.mean(np.argsort(-lifts(later, [14, 204, 454]))[:50] % 10 == 4) > 0.9
    assert np.array_equal(model.embedding, kept)
