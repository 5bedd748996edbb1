"""Communities whose choices follow one known rule, and a stand-in for the rating model."""

from types import SimpleNamespace

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.ranking.fitting import fit_ranker
from aftertaste.values import DAY

START = 1_600_000_000_000
NOW = START + 5000 * DAY


class FixedRatings:
    """Predicts the same for everyone, so that a list's order comes from the ranker alone."""

    scale, progression = Scale(1, 5), False

    def __init__(self, categories, ratings=3.0):
        self.categories, self.items = categories, categories.items
        self.ratings = np.full(self.items, ratings, np.float32)
        self.counts = np.zeros(self.items, np.int32)
        self.item_vectors = np.zeros((self.items, 2), np.float32)

    def infer_user(self, history):
        return SimpleNamespace(history=history, level=1)

    def predict(self, taste, items, at, level=None):
        return self.ratings[items]


def timelines_of(sequences, items, first_days=None):
    """Each user rates their sequence 3, an item a day."""
    first_days = np.zeros(len(sequences), int) if first_days is None else first_days
    user = np.repeat(np.arange(len(sequences)), [len(sequence) for sequence in sequences])
    days = np.concatenate([day + np.arange(len(s)) for day, s in zip(first_days, sequences, strict=True)])
    rating = np.full(len(user), 3.0)
    return Timelines.of(user, np.concatenate(sequences), rating, START + days * DAY, len(sequences), items)


def history_of(items, ratings=3.0):
    time = START + np.arange(len(items)) * DAY
    return History(np.array(items, np.int32), np.full(len(items), ratings, np.float32), time)


def joined(timelines, *rows):
    """With more ratings, each given as (user, item, rating, time), which broadcast."""
    parts = [
        (timelines.user, timelines.item, timelines.rating, timelines.time),
        *(np.broadcast_arrays(*r) for r in rows),
    ]
    user, item, rating, time = map(np.concatenate, zip(*parts, strict=True))
    return Timelines.of(user, item, rating, time, user.max() + 1, max(timelines.items, item.max() + 1))


def fitted(timelines, categories=None, **options):
    categories = categories or Categories.none(timelines.items)
    ranker = fit_ranker(timelines, categories, FixedRatings.scale, np.ones(len(timelines), np.int8), 1, **options)
    return ranker, FixedRatings(categories)
