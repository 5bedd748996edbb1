"""A trained model, and what it says about one user.

    rating = alpha(e) + beta_u(e) + beta_i(e) + gamma_u(e) . gamma_i(e) + weights . terms(u, i, time)

`e` is the user's level, which the DP finds from their history. The first four are the paper's eq. 2; `corrections`
lists the terms. The model holds no user: `infer_user` derives one from a history, so someone whom training never saw is
served like anyone else. An empty history is the average newcomer, and an unknown item a typical item with no ratings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines, local
from aftertaste.model.data.tags import Tags
from aftertaste.model.interface import Model, Paths, Shifts, UserState
from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, spread
from aftertaste.model.kernels.rule import errors
from aftertaste.model.served import shifts
from aftertaste.model.served.infer_user import NO_TALLY, read_users
from aftertaste.model.served.new_items import with_newcomers
from aftertaste.model.served.parameters import Knowledge
from aftertaste.model.served.predict import Lookup, Person, predictions, recall
from aftertaste.model.served.shifts import Z95, Uncertainty
from aftertaste.model.served.terms import Corrections
from aftertaste.model.served.user_weights import WEIGHTS
from aftertaste.model.settings import Settings
from aftertaste.model.training.initialise import Memory

# A longer history is read from its latest ratings; the earlier ones take the level of the first of those.
LONGEST_HISTORY = 100_000
_ONE = np.int8(1)


@dataclass(frozen=True)
class BayesianModel(Model):
    knowledge: Knowledge
    corrections: Corrections
    uncertainty: Uncertainty
    memory: Memory
    # The categories that `tags` numbers: those of training.
    tagged: tuple[str, ...]
    tags: Tags
    # [tags, solved lanes]: what each tag adds to an item that has no ratings.
    tag_effects: Floats
    # The eq. 2 row and the leanings of the average rater.
    average_row: Floats
    average_leanings: Floats
    # What each of a user's weights is multiplied by in `UserState.vector`.
    taste_scale: Floats

    @property
    def settings(self) -> Settings:
        return self.knowledge.settings

    @property
    def progression(self) -> bool:
        return self.memory.progression

    @cached_property
    def counts(self) -> Nums:
        return self.knowledge.items.counts[:-1]

    def with_items(self, categories: Categories, names: Sequence[str] | None = None) -> Self:
        """For today's catalogue: items with no ratings yet are predicted from their categories and names."""
        return replace(self, **with_newcomers(self, categories, names))

    def infer_user(self, history: History) -> UserState:
        """`history` comes from `History.as_of`."""
        known, skipped = self.knowledge, max(0, len(history.item) - LONGEST_HISTORY)
        item, rating, time = (
            History(history.item[skipped:], history.rating[skipped:], history.time[skipped:]) if skipped else history
        )
        reading = read_users(known.tables, np.array((0, len(item))), item, rating, time, NO_TALLY)
        standing, path, expected = reading.standing, reading.path + _ONE, reading.mean_level + _ONE
        weights, ladder = standing.users[WEIGHTS, 0], int(reading.ladder[0])
        recalled = recall(
            item, reading.residual, known.items.features, self.tags.starts, self.tags.nums, self.tags.values
        )
        person = Person(reading.rows, weights, standing.mood, int(time[-1]) if len(time) else 0, ladder, *recalled)
        if skipped:
            path, expected = np.pad(path, (skipped, 0), "edge"), np.pad(expected, (skipped, 0), "edge")
        level, confidence = (
            (int(path[-1]), float(reading.confidence[0])) if len(item) else (1, float(known.ladder.start[:, 0].sum()))
        )
        return UserState(history, level, confidence, ladder, path, expected, weights * self.taste_scale, person)

    def infer_all(self, timelines: Timelines) -> Paths:
        t, known = timelines, self.knowledge

        def job(first: int, last: int) -> tuple[Levels, Floats, Floats, Levels, Floats]:
            starts, rows = local(t.starts, first, last)
            reading = read_users(known.tables, starts, t.item[rows], t.rating[rows], t.time[rows], NO_TALLY)
            taste = reading.standing.users[WEIGHTS] * self.taste_scale
            return reading.path + 1, reading.mean_level + 1, reading.confidence, reading.ladder, taste

        pieces = spread(job, t.starts, known.settings.threads, ROWS_AT_ONCE)
        return Paths(*map(np.concatenate, zip(*pieces, strict=True)))

    def predict(self, user: UserState, items: Nums, at: int, level: int | None = None) -> Floats:
        """Not clipped to the scale, so that items beyond its ends keep their order."""
        level = level or user.level
        return self.explain(user, items, np.array((at,)), level, level)[0].reshape(-1)

    def by_level(self, user: UserState, items: Nums, at: int) -> Floats:
        """[items, levels]"""
        return self.explain(user, items, np.array((at,)), 1, self.levels)[0]

    def explain(self, user: UserState, items: Nums, at: Longs, lowest: int, highest: int) -> tuple[Floats, Floats]:
        """Predictions at a range of levels, and their unweighted terms. `at` is one time, or one for each item."""
        if not 1 <= lowest <= highest <= self.levels:
            raise AftertasteError(f"A level is from 1 to {self.levels}.")
        return predictions(
            self._lookup, user.parameters, np.ascontiguousarray(items, np.int32), at, lowest - 1, highest
        )

    @cached_property
    def _lookup(self) -> Lookup:
        known, tags, fixes, tables = self.knowledge, self.tags, self.corrections, self.knowledge.tables
        return Lookup(
            tables.alpha,
            tables.by_level,
            tables.features,
            tables.first_rated,
            tables.edges,
            tables.by_period,
            tables.by_age,
            tables.lanes,
            fixes.weights,
            fixes.drift,
            fixes.rarity,
            tags.starts,
            tags.nums,
            tags.values,
            tags.categories,
            known.centre,
            known.spread,
            tables.wide,
            tables.narrow,
        )

    def to_scale(self, standardised: Floats) -> Floats:
        return standardised * np.float32(self.knowledge.spread) + np.float32(self.knowledge.centre)

    def curves(self, items: Nums) -> tuple[Floats, Floats, Floats]:
        """The average rater's rating at each level and its 95% interval, [items, levels] each."""
        slots, doubt, known = self._slots(items), self.uncertainty, self.knowledge
        mean = self._average(slots)
        mean += np.einsum("nk,k->n", known.items.features[slots], self.average_leanings)[:, None]
        of_shift = np.hypot(doubt.own[slots], doubt.shared[slots])[:, None] * known.ladder.position
        half = (Z95 * np.hypot(doubt.quality[slots, None], of_shift)).astype(np.float32)
        return self.to_scale(mean), self.to_scale(mean - half), self.to_scale(mean + half)

    @cached_property
    def shifts(self) -> Shifts:
        """The average rater's rating at level E less that at level 1, centred over all ratings."""
        return shifts.of_items(self._shift, self.uncertainty, self.counts, self.progression, self.knowledge.spread)

    @cached_property
    def category_shifts(self) -> Shifts:
        return shifts.of_categories(
            self._shift, self.uncertainty, self.counts, self.categories, self.progression, self.knowledge.spread
        )

    @cached_property
    def item_vectors(self) -> Floats:
        """Each feature times how much people differ in their liking for it."""
        known, lanes = self.knowledge, np.r_[self.knowledge.layout.factors, self.knowledge.layout.traits]
        vectors: Floats = np.ascontiguousarray(known.items.features[:-1, lanes]) * np.sqrt(known.people.variance[lanes])
        return vectors

    @cached_property
    def _shift(self) -> Floats:
        curves = self._average(np.arange(self.items, dtype=np.int32))
        shift = curves[:, -1] - curves[:, 0]
        centred: Floats = shift - np.float32(np.average(shift, weights=self.counts))
        return centred

    def _average(self, slots: Nums) -> Floats:
        layout, shares = self.knowledge.layout, self.knowledge.ladder.start.sum(axis=1)
        table, row = self.knowledge.items, self.average_row.reshape(1, 1, -1)
        below = errors(
            np.array((0, len(slots))),
            slots,
            np.zeros(len(slots), np.float32),
            table.alpha,
            row,
            table.by_level,
            layout.narrow_width,
        )
        by_class = -below.reshape(len(slots), layout.classes, layout.levels)
        average: Floats = np.einsum("nce,c->ne", by_class, shares)
        return average
