"""The default model: a Bayesian extension of the paper's (d).

    rating = alpha(e) + beta_u(e) + beta_i(e) + gamma_u(e) . gamma_i(e) + weights . terms(u, i, time)

`e` is the user's level, which `infer_levels` finds from their history. The first four are the paper's eq. 2, and
`terms` lists the rest. An empty history is the average new member, and an unknown item a typical item with no ratings.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines, local, rows_by_then, starts_of
from aftertaste.model.data.tags import WORD, Attributes, Tags
from aftertaste.model.interface import Check, Model, Paths, Shifts, UserState
from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, spread
from aftertaste.model.kernels.rule import ITEM_BIAS, errors
from aftertaste.model.served.infer_levels import LevelPosterior, infer_levels
from aftertaste.model.served.infer_user import infer_users
from aftertaste.model.served.layout import curve_basis
from aftertaste.model.served.level_model import LevelPrior
from aftertaste.model.served.parameters import Items, Parameters
from aftertaste.model.served.predict import (
    Predictor,
    TagRows,
    UserParameters,
    predictions,
    recent_mean,
    recent_residuals,
)
from aftertaste.model.served.shifts import Z95, Curves, ShiftTable, Uncertainty
from aftertaste.model.served.terms import Corrections
from aftertaste.model.served.user_weights import WEIGHTS, UserPosterior
from aftertaste.model.settings import Settings

# A longer history is read from its latest ratings; the earlier ones take the level of the first of those.
LONGEST_HISTORY = 100_000
_ONE = np.int8(1)


@dataclass(frozen=True)
class BayesianModel(Model):
    progression: bool
    check: Check
    parameters: Parameters
    corrections: Corrections
    uncertainty: Uncertainty
    # The categories that `tags` numbers: those of training.
    tagged: tuple[str, ...]
    tags: Tags
    # [tags, narrow]: what each tag adds to an item that has no ratings.
    tag_effects: Floats
    # The eq. 2 row and the preferences of the average rater.
    average_row: Floats
    average_preferences: Floats
    # What each of a user's weights is multiplied by in `UserState.taste`.
    taste_scale: Floats

    @property
    def settings(self) -> Settings:
        return self.parameters.settings

    @cached_property
    def counts(self) -> Nums:
        return self.parameters.items.counts[:-1]

    def with_items(
        self, categories: Categories, names: Sequence[str] | None = None, attributes: Attributes | None = None
    ) -> Self:
        """Items with no ratings yet are predicted from their categories, names and attributes."""
        trained, old, layout = self.items, self.parameters.items, self.parameters.layout
        categories = categories.covering(trained)
        new_names = [names[item] for item in range(trained, categories.items)] if names is not None else []
        tags = self.tags.updated(self.tagged, categories, new_names, attributes[trained:] if attributes else ())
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
        basis, uncertainty = curve_basis(layout, self._prior.position), self.uncertainty
        items.features[unrated, : layout.narrow] += change
        items.by_level[unrated, :, ITEM_BIAS] += change @ basis.T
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
            typical_levels=np.pad(self.typical_levels, (0, categories.items - trained)),
        )

    def infer_user(self, history: History) -> UserState:
        parameters, tags, skipped = self.parameters, self.tags, max(0, len(history.item) - LONGEST_HISTORY)
        latest, firsts = history, history.firsts
        if skipped:
            latest = firsts = History._make(column[skipped:] for column in history)
        levels, (item, rating, time), posterior, rows = self._infer(np.array((0, len(latest.item))), latest, firsts)
        path, mean_levels, any_rows = levels.path + _ONE, levels.mean_level + _ONE, len(history.item) > 0
        if skipped:
            path, mean_levels = np.pad(path, (skipped, 0), "edge"), np.pad(mean_levels, (skipped, 0), "edge")
        weights, class_num = posterior.users[WEIGHTS, 0], int(levels.class_num[0])
        # A level is given only once it is sure, but the prediction at it is the best guess of where the user is.
        position = self._prior.position
        ahead = levels.position[-1] - position[levels.path[-1]] if any_rows else 0
        weights[parameters.layout.shifts.start + class_num] += ahead
        blocks, keys, sums = recent_residuals(
            item, posterior.residual, parameters.items.features, tags.starts, tags.nums, tags.values
        )
        return UserState(
            history=history,
            level=int(path[-1]) if any_rows else 1,
            confidence=float(levels.confidence[0] if any_rows else self._prior.start[:, 0].sum()),
            class_num=class_num,
            path=path,
            mean_levels=mean_levels,
            taste=weights * self.taste_scale,
            parameters=UserParameters(
                rows=rows,
                weights=weights,
                mood=posterior.mood,
                last_rated=int(time[-1]) if len(time) else 0,
                class_num=class_num,
                recent_mean=(recent_mean(rating) - parameters.centre) / parameters.spread,
                ratings=len(rating),
                blocks=blocks,
                keys=keys,
                sums=sums,
            ),
        )

    def infer_all(self, timelines: Timelines) -> Paths:
        t, parameters = timelines, self.parameters

        def job(first: int, last: int) -> tuple[Levels, Floats, Floats, Levels, Floats]:
            starts, rows = local(t.starts, first, last)
            latest = History(t.item[rows], t.rating[rows], t.time[rows])
            firsts = History._make(column[rows] for column in t.firsts) if t.firsts else latest
            levels, _, posterior, _ = self._infer(starts, latest, firsts)
            taste = posterior.users[WEIGHTS] * self.taste_scale
            return levels.path + 1, levels.mean_level + 1, levels.confidence, levels.class_num, taste

        pieces = spread(job, t.starts, parameters.settings.threads, ROWS_AT_ONCE)
        return Paths(*map(np.concatenate, zip(*pieces, strict=True)))

    def _infer(
        self, starts: Longs, latest: History, firsts: History
    ) -> tuple[LevelPosterior, History, UserPosterior, Floats]:
        """The levels at the `latest` rows, those of the rows that have ratings, and what `infer_users` makes of them.

        Levels are read from the `firsts`, so that rating something again takes nothing out of a person's past.
        """
        level_model = self.parameters.level_model
        levels = infer_levels(level_model, starts, *firsts, level_model.width)
        if firsts is not latest:
            then = rows_by_then(starts, latest.time, starts, firsts.time)
            levels = levels._replace(
                path=levels.path[then], mean_level=levels.mean_level[then], position=levels.position[then]
            )
        position, path = levels.position, levels.path
        if math.isnan(latest.rating.sum()):
            rated = ~np.isnan(latest.rating)
            starts, position, path = starts_of(starts, rated), position[rated], path[rated]
            latest = History._make(column[rated] for column in latest)
        return (
            levels,
            latest,
            *infer_users(self.parameters.tables, starts, *latest, position, path, levels.class_num, True),
        )

    @property
    def _prior(self) -> LevelPrior:
        return self.parameters.level_model.prior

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
            tags=TagRows(
                starts=tags.starts,
                nums=tags.nums,
                values=tags.values,
                categories=tags.categories,
                first_attribute=tags.categories + int(np.count_nonzero(tags.kinds == WORD)),
            ),
            centre=parameters.centre,
            spread=parameters.spread,
        )

    def to_scale(self, standardised: Floats) -> Floats:
        return standardised * np.float32(self.parameters.spread) + np.float32(self.parameters.centre)

    def curves(self, items: Nums) -> tuple[Floats, Floats, Floats]:
        slots, uncertainty = self._slots(items), self.uncertainty
        mean = self._average(slots)
        of_shift = np.hypot(uncertainty.own[slots], uncertainty.shared[slots])[:, None] * self._prior.position
        half = (Z95 * np.hypot(uncertainty.quality[slots, None], of_shift)).astype(np.float32)
        return self.to_scale(mean), self.to_scale(mean - half), self.to_scale(mean + half)

    @cached_property
    def shifts(self) -> Shifts:
        """The average rater's rating at level E less that at level 1, centred over all ratings."""
        return self._shift_table.of_items()

    @cached_property
    def category_shifts(self) -> Shifts:
        return self._shift_table.of_categories(self.categories)

    @cached_property
    def item_vectors(self) -> Floats:
        """Each feature times how much people differ in their liking for it."""
        parameters, columns = self.parameters, np.r_[self.parameters.layout.factors, self.parameters.layout.traits]
        vectors: Floats = np.ascontiguousarray(parameters.items.features[:-1, columns]) * np.sqrt(
            parameters.user_prior.variance[columns]
        )
        return vectors

    @cached_property
    def _shift_table(self) -> ShiftTable:
        by_level, position = self._average(np.arange(self.items, dtype=np.int32)), self._prior.position
        first, last = by_level[:, 0], by_level[:, -1]
        return ShiftTable(
            curves=Curves(first=first, last=last, overall=first - position[0] * (last - first)),
            uncertainty=self.uncertainty,
            counts=self.counts,
            progression=self.progression,
            centre=self.parameters.centre,
            spread=self.parameters.spread,
            scale=self.scale,
        )

    def _average(self, slots: Nums) -> Floats:
        layout, shares = self.parameters.layout, self._prior.start.sum(axis=1)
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
        return average + (table.features[slots] @ self.average_preferences)[:, None]
