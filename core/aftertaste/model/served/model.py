"""The default model: a Bayesian extension of the paper's (d).

    rating = alpha(e) + beta_u(e) + beta_i(e) + gamma_u(e) . gamma_i(e) + weights . terms(u, i, time)

`e` is the user's level: the median of its posterior, given their history. The first four are the paper's eq. 2, and
`terms` lists the rest. An empty history is the average new member, and an unknown item a typical item with no ratings.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines, local
from aftertaste.model.data.tags import Tags
from aftertaste.model.interface import Model, Paths, Shifts, UserState
from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, spread
from aftertaste.model.kernels.rule import ITEM_BIAS, errors
from aftertaste.model.served import shifts
from aftertaste.model.served.infer_user import NO_COUNTS, infer_users
from aftertaste.model.served.layout import curve_basis
from aftertaste.model.served.parameters import Items, Parameters
from aftertaste.model.served.predict import Predictor, TagRows, UserParameters, predictions, recent_residuals
from aftertaste.model.served.shifts import Z95, Uncertainty
from aftertaste.model.served.terms import Corrections
from aftertaste.model.served.user_weights import WEIGHTS
from aftertaste.model.settings import Settings

# A longer history is read from its latest ratings; the earlier ones take the level of the first of those.
LONGEST_HISTORY = 100_000
_ONE = np.int8(1)


@dataclass(frozen=True)
class BayesianModel(Model):
    progression: bool
    parameters: Parameters
    corrections: Corrections
    uncertainty: Uncertainty
    # The categories that `tags` numbers: those of training.
    tagged: tuple[str, ...]
    tags: Tags
    # [tags, solved columns]: what each tag adds to an item that has no ratings.
    tag_effects: Floats
    # The eq. 2 row and the preferences of the average rater.
    average_row: Floats
    average_preferences: Floats
    # What each of a user's weights is multiplied by in `UserState.vector`.
    taste_scale: Floats

    @property
    def settings(self) -> Settings:
        return self.parameters.settings

    @cached_property
    def counts(self) -> Nums:
        return self.parameters.items.counts[:-1]

    def with_items(self, categories: Categories, names: Sequence[str] | None = None) -> Self:
        """Items with no ratings yet are predicted from their categories and names."""
        trained, old, layout = self.items, self.parameters.items, self.parameters.layout
        categories = categories.covering(trained)
        new_names = [names[item] for item in range(trained, categories.items)] if names is not None else []
        tags = self.tags.updated(self.tagged, categories, new_names)
        # A new item starts as a copy of the unknown item, which stays last.
        source = np.minimum(np.arange(categories.items + 1), trained)
        unrated = np.flatnonzero(old.counts[source] == 0)
        change = (tags.matrix[unrated] - self.tags.matrix[source[unrated]]) @ self.tag_effects
        if categories.items == trained and not change.any():  # Then the large tables need no copy.
            return replace(self, categories=categories, tags=tags)
        items = Items(
            alpha=old.alpha,
            by_level=old.by_level.take(source, axis=0),
            features=old.features.take(source, axis=0),
            variance=old.variance.take(source, axis=0),
            counts=old.counts[source],
            first_rated=old.first_rated[source],
        )
        basis, uncertainty = curve_basis(layout, self.parameters.level_prior.position), self.uncertainty
        items.features[unrated, : layout.shifts.stop] += change[:, : layout.shifts.stop]
        items.by_level[unrated, :, ITEM_BIAS] += change[:, ITEM_BIAS, None] + change @ basis.T
        return replace(
            self,
            categories=categories,
            tags=tags,
            parameters=replace(self.parameters, items=items),
            corrections=self.corrections._replace(drift=self.corrections.drift.take(source, axis=0)),
            uncertainty=Uncertainty(
                uncertainty.quality[source], uncertainty.own[source], uncertainty.shared[source], uncertainty.span
            ),
            means=np.pad(self.means, (0, categories.items - trained), constant_values=self.parameters.centre),
        )

    def infer_user(self, history: History) -> UserState:
        parameters, tags, skipped = self.parameters, self.tags, max(0, len(history.item) - LONGEST_HISTORY)
        item, rating, time = (
            History(history.item[skipped:], history.rating[skipped:], history.time[skipped:]) if skipped else history
        )
        inferred = infer_users(parameters.tables, np.array((0, len(item))), item, rating, time, NO_COUNTS)
        path, mean_levels = inferred.path + _ONE, inferred.mean_level + _ONE
        if skipped:
            path, mean_levels = np.pad(path, (skipped, 0), "edge"), np.pad(mean_levels, (skipped, 0), "edge")
        weights, class_num = inferred.user_posterior.users[WEIGHTS, 0], int(inferred.class_num[0])
        blocks, keys, sums = recent_residuals(
            item, inferred.residual, parameters.items.features, tags.starts, tags.nums, tags.values
        )
        return UserState(
            history=history,
            level=int(path[-1]) if len(item) else 1,
            confidence=float(inferred.confidence[0] if len(item) else parameters.level_prior.start[:, 0].sum()),
            class_num=class_num,
            path=path,
            mean_levels=mean_levels,
            taste=weights * self.taste_scale,
            parameters=UserParameters(
                rows=inferred.rows,
                weights=weights,
                mood=inferred.user_posterior.mood,
                last_rated=int(time[-1]) if len(time) else 0,
                class_num=class_num,
                blocks=blocks,
                keys=keys,
                sums=sums,
            ),
        )

    def infer_all(self, timelines: Timelines) -> Paths:
        t, parameters = timelines, self.parameters

        def job(first: int, last: int) -> tuple[Levels, Floats, Floats, Levels, Floats]:
            starts, rows = local(t.starts, first, last)
            inferred = infer_users(parameters.tables, starts, t.item[rows], t.rating[rows], t.time[rows], NO_COUNTS)
            taste = inferred.user_posterior.users[WEIGHTS] * self.taste_scale
            return inferred.path + 1, inferred.mean_level + 1, inferred.confidence, inferred.class_num, taste

        pieces = spread(job, t.starts, parameters.settings.threads, ROWS_AT_ONCE)
        return Paths(*map(np.concatenate, zip(*pieces, strict=True)))

    def predict(self, user: UserState, items: Nums, at: int | Longs, level: int | None = None) -> Floats:
        level = self._checked(level or user.level)
        return self.explain(user, items, np.array(at, ndmin=1), level, level)[0].reshape(-1)

    def by_level(self, user: UserState, items: Nums, at: int) -> Floats:
        return self.explain(user, items, np.array((at,)), 1, self.levels)[0]

    def explain(self, user: UserState, items: Nums, at: Longs, lowest: int, highest: int) -> tuple[Floats, Floats]:
        """Predictions at a range of levels, and their unweighted terms. `at` is one time, or one for each item."""
        return predictions(
            self._predictor, user.parameters, np.ascontiguousarray(items, np.int32), at, lowest - 1, highest
        )

    @cached_property
    def _predictor(self) -> Predictor:
        parameters, tags = self.parameters, self.tags
        return Predictor(
            items=parameters.items,
            calendar=parameters.calendar,
            masks=parameters.layout.masks,
            widths=parameters.layout.widths,
            corrections=self.corrections,
            tags=TagRows(starts=tags.starts, nums=tags.nums, values=tags.values, categories=tags.categories),
            centre=parameters.centre,
            spread=parameters.spread,
        )

    def to_scale(self, standardised: Floats) -> Floats:
        return standardised * np.float32(self.parameters.spread) + np.float32(self.parameters.centre)

    def curves(self, items: Nums) -> tuple[Floats, Floats, Floats]:
        slots, uncertainty, parameters = self._slots(items), self.uncertainty, self.parameters
        mean = self._average(slots)
        mean += np.einsum("nk,k->n", parameters.items.features[slots], self.average_preferences)[:, None]
        of_shift = (
            np.hypot(uncertainty.own[slots], uncertainty.shared[slots])[:, None] * parameters.level_prior.position
        )
        half = (Z95 * np.hypot(uncertainty.quality[slots, None], of_shift)).astype(np.float32)
        return self.to_scale(mean), self.to_scale(mean - half), self.to_scale(mean + half)

    @cached_property
    def shifts(self) -> Shifts:
        """The average rater's rating at level E less that at level 1, centred over all ratings."""
        return shifts.of_items(self._shift, self.uncertainty, self.counts, self.progression, self.parameters.spread)

    @cached_property
    def category_shifts(self) -> Shifts:
        return shifts.of_categories(
            self._shift, self.uncertainty, self.counts, self.categories, self.progression, self.parameters.spread
        )

    @cached_property
    def item_vectors(self) -> Floats:
        """Each feature times how much people differ in their liking for it."""
        parameters, columns = self.parameters, np.r_[self.parameters.layout.factors, self.parameters.layout.traits]
        vectors: Floats = np.ascontiguousarray(parameters.items.features[:-1, columns]) * np.sqrt(
            parameters.user_prior.variance[columns]
        )
        return vectors

    @cached_property
    def _shift(self) -> Floats:
        curves = self._average(np.arange(self.items, dtype=np.int32))
        shift = curves[:, -1] - curves[:, 0]
        centred: Floats = shift - np.float32(np.average(shift, weights=self.counts))
        return centred

    def _average(self, slots: Nums) -> Floats:
        layout, shares = self.parameters.layout, self.parameters.level_prior.start.sum(axis=1)
        table, row = self.parameters.items, self.average_row.reshape(1, 1, -1)
        below = errors(
            np.array((0, len(slots))),
            slots,
            np.zeros(len(slots), np.float32),
            table.alpha,
            row,
            table.by_level,
            layout.widths.narrow,
        )
        by_class = -below.reshape(len(slots), layout.classes, layout.levels)
        average: Floats = np.einsum("nce,c->ne", by_class, shares)
        return average
