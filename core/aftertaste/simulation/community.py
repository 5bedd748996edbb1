"""A simulated beer community, with the truth behind its ratings."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Longs
from aftertaste.model.kernels.jit import ranges
from aftertaste.simulation.beers import STYLES, beer_names
from aftertaste.simulation.careers import Careers
from aftertaste.simulation.picks import Shop
from aftertaste.simulation.recipe import Recipe
from aftertaste.simulation.tastes import Tastes


@dataclass(frozen=True, repr=False)
class Community:
    """`level` (1..E) is aligned with the rows of `timelines`. Ids sort in the order of their numbers."""

    recipe: Recipe
    timelines: Timelines
    level: Levels
    tastes: Tastes
    left: Bools
    released: Longs
    change_times: Longs

    def __repr__(self) -> str:
        recipe = self.recipe
        return f"<Simulated community: {recipe.ratings:,} ratings, {recipe.users:,} users, {recipe.items:,} items>"

    @property
    def scale(self) -> Scale:
        return self.recipe.scale

    @property
    def class_num(self) -> Levels:
        """Each user's class, from 0."""
        return self.tastes.class_num

    @property
    def final_level(self) -> Levels:
        """Each user's level at their last rating."""
        return self.level[self.timelines.starts[1:] - 1]

    @cached_property
    def categories(self) -> Categories:
        used, nums = np.unique(self.tastes.style, return_inverse=True)
        names = tuple(np.array(list(STYLES))[used].tolist())
        return Categories(names, np.arange(self.recipe.items + 1), nums.astype(np.int32))

    @cached_property
    def item_counts(self) -> Longs:
        return np.bincount(self.timelines.item, minlength=self.recipe.items)

    @cached_property
    def class_shifts(self) -> Doubles:
        """[classes, items]: the rating at level E minus that at level 1, centred over items by their rating counts."""
        shifts = self.tastes.shift.astype(np.float64)
        return np.asarray(shifts - np.average(shifts, axis=1, weights=self.item_counts, keepdims=True))

    @cached_property
    def shift(self) -> Doubles:
        """The centred shift of each item for the average user."""
        members = np.bincount(self.class_num, minlength=self.recipe.classes)
        return np.asarray(np.average(self.class_shifts, axis=0, weights=members))

    def true_rating(self, user: ArrayLike, item: ArrayLike, level: ArrayLike) -> Floats:
        """Without noise, mood, rounding or clipping. The arguments broadcast; levels run from 1."""
        return self.tastes.rating(user, item, level)

    @cached_property
    def user_ids(self) -> list[str]:
        return _ids("user", self.recipe.users)

    @cached_property
    def item_ids(self) -> list[str]:
        return _ids("beer", self.recipe.items)

    @cached_property
    def item_names(self) -> list[str]:
        return beer_names(self.tastes.style, self.recipe.seed)

    @cached_property
    def item_styles(self) -> list[str]:
        return [self.categories.names[num] for num in self.categories.nums.tolist()]


def simulate(recipe: Recipe | None = None, **changes: Any) -> Community:
    """Simulate a community: `simulate(users=300, items=200, ratings=15_000)`. The keywords are those of `Recipe`."""
    if recipe is None and "ratings" not in changes:
        each = min(100, max(changes.get("items", Recipe.items) // 4, 1))
        changes["ratings"] = each * changes.get("users", Recipe.users)
    recipe = replace(recipe or Recipe(), **changes)
    # A stream for each part, so that changing one option leaves the unrelated parts as they were.
    for_tastes, for_careers, for_shop, for_noise = np.random.default_rng(recipe.seed).spawn(4)
    tastes, careers = Tastes.draw(recipe, for_tastes), Careers.draw(recipe, for_careers)
    shop = Shop.draw(recipe, for_shop, tastes)
    item, rating = np.empty(recipe.ratings, np.int32), np.empty(recipe.ratings, np.float32)
    time, level = np.empty(recipe.ratings, np.int64), np.empty(recipe.ratings, np.int8)

    for first, last in ranges(careers.starts):
        rows = slice(careers.starts[first], careers.starts[last])
        visits = careers.visits(recipe, for_careers, first, last)
        time[rows], level[rows] = visits.time, visits.level
        # Timelines keep ratings with equal times in item order.
        moment = np.cumsum((np.diff(visits.time, prepend=0) != 0) | (np.diff(visits.user, prepend=-1) != 0))
        item[rows] = np.sort(moment * recipe.items + shop.pick(for_shop, visits)) % recipe.items
        noise = for_noise.normal(0, recipe.noise, len(moment)) * (
            1 - recipe.settling * (visits.level - 1) / (recipe.levels - 1)
        )
        noise += for_noise.normal(0, recipe.mood, visits.sitting[-1] + 1)[visits.sitting]
        rating[rows] = _on_scale(recipe, tastes.rating(visits.user, item[rows], visits.level) + recipe.stretch * noise)
        rating[rows][tastes.spiteful[visits.user] & tastes.despised[item[rows]]] = recipe.scale.low

    timelines = Timelines(careers.starts, item, rating, time, recipe.items)
    return Community(recipe, timelines, level, tastes, careers.left, shop.released, careers.change_times)


def _on_scale(recipe: Recipe, rating: Doubles) -> Doubles:
    low, high = recipe.scale.low, recipe.scale.high
    if recipe.step:
        rating = low + np.rint((rating - low) / recipe.step) * recipe.step
    return rating.clip(low, high)


def _ids(prefix: str, count: int) -> list[str]:
    width = len(str(count))
    return [f"{prefix}-{num:0{width}}" for num in range(1, count + 1)]
