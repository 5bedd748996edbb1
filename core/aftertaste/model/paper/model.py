"""The paper's model (d), served as printed.

    rating = alpha(e) + beta_u(e) + beta_i(e) + gamma_u(e) . gamma_i(e)                                        (eq. 2)

`e` is the last level of the user's single best path. The items' parameters are stored for each level. A user's are
found from their history by the paper's own two steps, in turn, with the items held fixed. An unknown user or item has
parameters of zero. There is no posterior and no test of progression, so all that needs one is None.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines, local, rows_by_then, starts_of
from aftertaste.model.data.scale import Scale
from aftertaste.model.data.tags import Attributes
from aftertaste.model.interface import Model, Paths, Shifts, UserState
from aftertaste.model.kernels.arrays import Floats, Levels, Longs, Nums
from aftertaste.model.kernels.jit import ROWS_AT_ONCE, spread
from aftertaste.model.kernels.rule import FIRST_FACTOR, ITEM_BIAS, USER_BIAS, errors
from aftertaste.model.kernels.simd import width_of
from aftertaste.model.kernels.sweeps import Penalties, Side
from aftertaste.model.kernels.viterbi import best_paths
from aftertaste.model.paper.fitting import ROUNDS, Parameters, ties
from aftertaste.model.settings import Settings


@dataclass(frozen=True)
class PaperItems:
    # [levels], and eq. 2's rows [items + 1, levels, columns], which end with the unknown item's.
    alpha: Floats
    rows: Floats
    counts: Nums


@dataclass(frozen=True)
class PaperModel(Model):
    fitted_with: Settings
    penalties: Penalties
    parameters: PaperItems

    @classmethod
    def of(
        cls,
        fitted: Parameters,
        penalties: Penalties,
        timelines: Timelines,
        categories: Categories,
        scale: Scale,
        settings: Settings,
    ) -> Self:
        counts = np.bincount(timelines.item, minlength=timelines.items).astype(np.int32)
        means = np.where(counts > 0, timelines.item_sums / np.maximum(counts, 1), timelines.rating.mean())
        unknown = Parameters.zeros(0, 1, settings.levels, settings.factors).items
        return cls(
            scale=scale,
            categories=categories,
            means=means.astype(np.float32),
            typical_levels=np.zeros(len(means), np.float32),
            progression=None,
            check=None,
            fitted_with=settings,
            penalties=penalties,
            parameters=PaperItems(fitted.alpha, np.concatenate([fitted.items, unknown]), counts),
        )

    @property
    def settings(self) -> Settings:
        return self.fitted_with

    @property
    def counts(self) -> Nums:
        return self.parameters.counts

    def with_items(
        self, categories: Categories, names: Sequence[str] | None = None, attributes: Attributes | None = None
    ) -> Self:
        """A new item is the unknown item: the paper's model reads no categories or names."""
        categories, old = categories.covering(self.items), self.parameters
        if not (new := categories.items - self.items):
            return replace(self, categories=categories)
        rows = np.pad(old.rows, ((0, new), (0, 0), (0, 0)), "edge")
        return replace(
            self,
            categories=categories,
            means=np.pad(self.means, (0, new), constant_values=old.alpha.mean()),
            typical_levels=np.pad(self.typical_levels, (0, new)),
            parameters=PaperItems(old.alpha, rows, np.pad(old.counts, (0, new))),
        )

    def infer_user(self, history: History) -> UserState:
        path, rows = self._infer(np.array((0, len(history.item))), history)
        return UserState(
            history=history,
            level=int(path[-1]) if len(path) else 1,
            confidence=None,
            class_num=0,
            path=path,
            mean_levels=None,
            taste=self._tastes(rows)[0],
            parameters=rows[0],
        )

    def infer_all(self, timelines: Timelines) -> Paths:
        t = timelines

        def job(first: int, last: int) -> tuple[Levels, Floats]:
            starts, among = local(t.starts, first, last)
            path, rows = self._infer(starts, History(t.item[among], t.rating[among], t.time[among]))
            return path, self._tastes(rows)

        level, taste = map(
            np.concatenate, zip(*spread(job, t.starts, self.settings.threads, ROWS_AT_ONCE), strict=True)
        )
        return Paths(level=level, mean_levels=None, confidence=None, class_num=np.zeros(t.users, np.int8), taste=taste)

    def predict(self, user: UserState, items: Nums, at: int | Longs, level: int | None = None) -> Floats:
        level = self._checked(level or user.level)
        return np.ascontiguousarray(self.by_level(user, items, 0)[:, level - 1])

    def by_level(self, user: UserState, items: Nums, at: int) -> Floats:
        zeros = np.zeros(len(items), np.float32)
        return -self._errors(np.array((0, len(items))), self._slots(items), zeros, user.parameters[None])

    def curves(self, items: Nums) -> tuple[Floats, None, None]:
        return self.parameters.alpha + self.parameters.rows[self._slots(items), :, ITEM_BIAS], None, None

    @cached_property
    def shifts(self) -> Shifts:
        """The paper's d_i: the item's bias at level E less that at level 1."""
        bias = self.parameters.rows[:-1, :, ITEM_BIAS]
        first, last = bias[:, 0], bias[:, -1]
        alpha = self.parameters.alpha
        return Shifts(last - first, None, None, self.counts, alpha[0] + first, alpha[-1] + last, None)

    @cached_property
    def category_shifts(self) -> Shifts:
        members, items = self.categories, self.shifts
        shift, beginners, experts = (
            members.sums(members.shares(self.counts) * column[members.owners]).astype(np.float32)
            for column in (items.shift, items.beginner_rating, items.expert_rating)
        )
        ratings = members.sums(self.counts[members.owners]).astype(np.int64)
        return Shifts(shift, None, None, ratings, beginners, experts, None)

    @cached_property
    def item_vectors(self) -> Floats:
        """The factors, averaged over the levels."""
        vectors: Floats = self.parameters.rows[:-1, :, FIRST_FACTOR : FIRST_FACTOR + self.settings.factors].mean(axis=1)
        return vectors

    def _infer(self, starts: Longs, ratings: History) -> tuple[Levels, Floats]:
        """Each rating's level, and each user's rows [users, levels, columns].

        A user whose path has stopped moving stays as they are, so it does not matter who else is in the batch.
        """
        if not (rated := ~np.isnan(ratings.rating)).all():
            # The paper knows only ratings. What was tried between them takes the level of the last one.
            rated_starts, only_rated = starts_of(starts, rated), History._make(column[rated] for column in ratings)
            path, rows = self._infer(rated_starts, only_rated)
            return np.append(path, np.int8(1))[rows_by_then(starts, ratings.time, rated_starts, only_rated.time)], rows
        items, slot, tied = self.parameters, self._slots(ratings.item), ties(ratings.time)
        rows = np.empty((len(starts) - 1, *items.rows.shape[1:]), np.float32)
        # The start is the middle level throughout: before a user's bias is known, the DP would mistake it for a level.
        path = np.full(len(slot), self.levels // 2, np.int8)
        for _ in range(ROUNDS):
            self._user_side.sweep(starts, slot, path, ratings.rating, items.alpha, items.rows, rows)
            earlier, path = path, np.empty_like(path)
            best_paths(starts, np.square(self._errors(starts, slot, ratings.rating, rows)), tied, path)
            if np.array_equal(earlier, path):
                break
        return path + np.int8(1), rows

    def _errors(self, starts: Longs, slot: Nums, rating: Floats, users: Floats) -> Floats:
        return errors(starts, slot, rating, self.parameters.alpha, users, self.parameters.rows, width_of(users))

    def _tastes(self, rows: Floats) -> Floats:
        tastes: Floats = rows.mean(axis=1) * self._taste_scale
        return tastes

    @cached_property
    def _user_side(self) -> Side:
        return Side.of(USER_BIAS, self.penalties, self.levels, self.settings.factors)

    @cached_property
    def _taste_scale(self) -> Floats:
        """The size of what each of a user's parameters multiplies, so that near tastes make near predictions."""
        squares = np.average(np.square(self.parameters.rows[:-1]).mean(axis=1), axis=0, weights=self.counts)
        return np.sqrt(squares, dtype=np.float32)
