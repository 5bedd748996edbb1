"""A trained model, and what it says about one user.

    rating = alpha(e) + beta_u(e) + beta_i(e) + gamma_u(e) . gamma_i(e) + weights . terms(u, i, time)

`e` is the user's level, which the DP finds from their history. The first four are the paper's eq. 2; `corrections`
lists the terms. The model holds no user: `taste` derives one from a history, so someone whom training never saw is
served like anyone else. An empty history is the average newcomer, and an unknown item a typical item with no ratings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from aftertaste.model import shifts
from aftertaste.model.arrays import Bools, Floats, Levels, Longs, Nums
from aftertaste.model.beginning import Memory
from aftertaste.model.categories import Categories
from aftertaste.model.corrections import RECENT, Corrections, recall, terms
from aftertaste.model.knowledge import Knowledge
from aftertaste.model.mood import FADE
from aftertaste.model.newcomers import with_newcomers
from aftertaste.model.ratings import History
from aftertaste.model.rule import errors
from aftertaste.model.scale import Scale
from aftertaste.model.settings import Settings
from aftertaste.model.shifts import Z95, Shifts, Uncertainty
from aftertaste.model.tags import Tags
from aftertaste.model.users import read_users, steps_of

# A longer history is read from its latest ratings; the earlier ones take the level of the first of those.
LONGEST_HISTORY = 100_000


class Taste(NamedTuple):
    """One user, as of the end of their history. Levels count from 1."""

    history: History
    level: int
    confidence: float
    ladder: int
    # For each rating: its level, and the mean of its level's posterior.
    path: Levels
    expected: Floats
    # Near vectors are like tastes.
    vector: Floats
    # Eq. 2's rows [1, levels, narrow], the weights of the items' other features, and the mood at the last rating.
    rows: Floats
    leanings: Floats
    mood: Floats
    recalled: tuple[Floats, Nums, Floats]


@dataclass(frozen=True)
class Model:
    scale: Scale
    knowledge: Knowledge
    corrections: Corrections
    uncertainty: Uncertainty
    memory: Memory
    categories: Categories
    # The categories that `tags` numbers: those of training.
    tagged: tuple[str, ...]
    tags: Tags
    # [tags, solved lanes]: what each tag adds to an item that has no ratings.
    tag_effects: Floats
    means: Floats
    # The eq. 2 row and the leanings of the average rater.
    average_row: Floats
    average_leanings: Floats
    # What each of a user's weights is multiplied by in `Taste.vector`.
    taste_scale: Floats

    @property
    def settings(self) -> Settings:
        return self.knowledge.settings

    @property
    def levels(self) -> int:
        return self.knowledge.settings.levels

    @property
    def items(self) -> int:
        return len(self.means)

    @property
    def progression(self) -> bool:
        return self.memory.progression

    @cached_property
    def counts(self) -> Nums:
        return self.knowledge.items.counts[:-1]

    def known(self, items: Nums) -> Bools:
        known: Bools = self.knowledge.items.counts[self._slots(items)] > 0
        return known

    def with_items(self, categories: Categories, names: Sequence[str] | None = None) -> "Model":
        """For today's catalogue: items with no ratings yet are predicted from their categories and names."""
        return replace(self, **with_newcomers(self, categories, names))

    def taste(self, history: History) -> Taste:
        """`history` comes from `History.as_of`."""
        known, skipped = self.knowledge, max(0, len(history.item) - LONGEST_HISTORY)
        item, rating, time = (column[skipped:] for column in history) if skipped else history
        starts = np.array([0, len(item)])
        steps = steps_of(known, starts, item, time)
        standing, reading, rows = read_users(known, starts, rating, steps)
        path, expected = reading.path + 1, reading.mean_level + 1
        if skipped:
            path, expected = np.pad(path, (skipped, 0), "edge"), np.pad(expected, (skipped, 0), "edge")
        level, confidence = (
            (int(path[-1]), float(reading.confidence[0])) if len(item) else (1, float(known.ladder.start[:, 0].sum()))
        )
        tags, weights = self.tags, standing.weights[0]
        recalled = recall(
            steps.slot[-RECENT:], reading.residual[-RECENT:], known.items.features, tags.starts, tags.nums, tags.values
        )
        leanings = weights * known.roles[3] - known.roles[1]
        vector = self.taste_vectors(weights)
        return Taste(
            history,
            level,
            min(confidence, 1.0),
            int(reading.ladder[0]),
            path,
            expected,
            vector,
            rows,
            leanings,
            standing.mood[0],
            recalled,
        )

    def taste_vectors(self, weights: Floats) -> Floats:
        vectors: Floats = weights * self.taste_scale
        return vectors

    def predict(self, taste: Taste, items: Nums, at: int, level: int | None = None) -> Floats:
        """Not clipped to the scale, so that items beyond its ends keep their order."""
        return self.by_level(taste, items, at)[:, (level or taste.level) - 1].copy()

    def by_level(self, taste: Taste, items: Nums, at: int) -> Floats:
        """[items, levels]"""
        eq2, columns = self.parts(taste, items, np.array([at]))
        # Not a matrix product, whose rounding would depend on how many items were asked about.
        eq2 += np.einsum("nt,t->n", columns, self.corrections.weights)[:, None]
        return self.to_scale(eq2)

    def parts(self, taste: Taste, items: Nums, at: Longs) -> tuple[Floats, Floats]:
        """Eq. 2 [items, levels] and the terms [items, terms], standardised. `at` has one time, or one for each item."""
        known, tags, times = self.knowledge, self.tags, taste.history.time
        table, calendar, layout = known.items, known.calendar, known.layout
        slots, columns = terms(
            np.ascontiguousarray(items, np.int32), at, int(times[-1]) if len(times) else 0, taste.leanings, taste.mood, *taste.recalled,
            table.features, table.counts, table.first_rated, self.corrections.drift, calendar.edges, calendar.period, calendar.age, FADE,
            tags.starts, tags.nums, tags.values, self.corrections.rarity, tags.categories, layout.wide_width,
        )  # fmt: skip
        rows = taste.rows if layout.classes == 1 else np.tile(taste.rows, (1, layout.classes, 1))
        return self._eq2(rows, slots)[:, taste.ladder * layout.levels : (taste.ladder + 1) * layout.levels], columns

    def to_scale(self, standardised: Floats) -> Floats:
        return standardised * np.float32(self.knowledge.spread) + np.float32(self.knowledge.centre)

    def curves(self, items: Nums) -> tuple[Floats, Floats, Floats]:
        """The average rater's rating at each level and its 95% interval, [items, levels] each."""
        slots, doubt, known = self._slots(items), self.uncertainty, self.knowledge
        mean = self._average(slots) + (known.items.features[slots] @ self.average_leanings)[:, None]
        of_shift = np.hypot(doubt.own[slots], doubt.shared[slots])[:, None] * known.ladder.position
        half = Z95 * np.hypot(doubt.quality[slots, None], of_shift)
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
        by_class = self._eq2(self.average_row.reshape(1, 1, -1), slots).reshape(
            len(slots), layout.classes, layout.levels
        )
        average: Floats = np.einsum("nce,c->ne", by_class, shares)
        return average

    def _eq2(self, rows: Floats, slots: Nums) -> Floats:
        table, nothing = self.knowledge.items, np.zeros(len(slots), np.float32)
        return -errors(
            np.array([0, len(slots)]),
            slots,
            nothing,
            table.alpha,
            rows,
            table.by_level,
            self.knowledge.layout.narrow_width,
        )

    def _slots(self, items: Nums) -> Nums:
        items = np.asarray(items)
        return np.where((items >= 0) & (items < self.items), items, self.items).astype(np.int32)
