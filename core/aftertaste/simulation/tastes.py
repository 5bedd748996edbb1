"""What simulated people truly think of each item, at each level."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from aftertaste.model.kernels.arrays import Bools, Doubles, Floats, Levels, Nums
from aftertaste.simulation.beers import STYLES
from aftertaste.simulation.recipe import Recipe

_FACTORS = 3
_AVERAGE_RATING = 3.3
_DESPISED = -1.5  # standard deviations of quality


@dataclass(frozen=True)
class Tastes:
    """rating = beginner[i] + generosity[u] + user_factors[u] · item_factors[i] + shift[class of u, i] * curve[i, e]

    All on the recipe's scale. A curve rises from 0 at the first level to 1 at the last.
    """

    style: Nums
    beginner: Floats
    shift: Floats
    curve: Floats
    item_factors: Floats
    class_num: Levels
    generosity: Floats
    user_factors: Floats
    # How strongly each level draws people to each item, apart from its shift.
    habit: Floats
    # Who gives which items the lowest rating, whatever they think of them.
    spiteful: Bools
    despised: Bools

    @classmethod
    def draw(cls, recipe: Recipe, rng: np.random.Generator) -> Tastes:
        style = rng.integers(len(STYLES), size=recipe.items, dtype=np.int32)
        quality = _standard(0.4 * rng.normal(size=len(STYLES))[style] + rng.normal(size=recipe.items))
        pattern = np.array([_shifts(recipe, rng, style, quality, c) for c in range(recipe.classes)])
        shift = recipe.shift * pattern - recipe.mellowing * recipe.quality * quality
        beginner = _AVERAGE_RATING - 1 + recipe.quality * quality - recipe.shift * pattern.mean(axis=0) / 2
        item_factors = rng.normal(0, recipe.taste / _FACTORS**0.5, (recipe.items, _FACTORS))
        curve, class_num = _curves(recipe, rng), rng.integers(recipe.classes, size=recipe.users, dtype=np.int8)
        generosity = rng.normal(0, recipe.stretch * recipe.generosity, recipe.users)
        user_factors = rng.standard_normal((recipe.users, _FACTORS), np.float32)
        if recipe.lasting:
            item_factors = np.column_stack([item_factors, recipe.lasting * (recipe.shift or Recipe.shift) * pattern[0]])
            user_factors = np.column_stack([user_factors, rng.standard_normal(recipe.users, np.float32)])
        return cls(
            style=style,
            beginner=(recipe.scale.low + recipe.stretch * beginner).astype(np.float32),
            shift=(recipe.stretch * shift).astype(np.float32),
            curve=curve,
            item_factors=(recipe.stretch * item_factors).astype(np.float32),
            class_num=class_num,
            generosity=generosity.astype(np.float32),
            user_factors=user_factors,
            habit=rng.normal(0, recipe.habits, recipe.items).astype(np.float32),
            spiteful=rng.random(recipe.users) < recipe.spite,
            despised=quality < _DESPISED,
        )

    def personal(self, user: ArrayLike, item: ArrayLike) -> Floats:
        factors = self.user_factors.take(np.asarray(user), axis=0), self.item_factors.take(np.asarray(item), axis=0)
        return np.asarray(np.einsum("...k,...k->...", *factors))

    def rating(self, user: ArrayLike, item: ArrayLike, level: ArrayLike) -> Floats:
        user, item, level = np.asarray(user), np.asarray(item), np.asarray(level)
        acquired = self.shift[self.class_num[user], item] * self.curve[item, level - 1]
        return np.asarray(self.beginner[item] + self.generosity[user] + self.personal(user, item) + acquired)


def _standard(values: Doubles) -> Doubles:
    return np.asarray((values - values.mean()) / (values.std() or 1))


def _shifts(recipe: Recipe, rng: np.random.Generator, style: Nums, quality: Doubles, class_num: int) -> Doubles:
    by_style = np.array(list(STYLES.values()))
    # The first class goes the way that beer lovers are said to; the others go their own ways.
    by_style = rng.permutation(by_style) if class_num else by_style
    shares = np.array([recipe.category_share, recipe.quality_share, 1 - recipe.category_share - recipe.quality_share])
    parts = np.array([_standard(by_style[style]), quality, rng.normal(size=recipe.items)])
    return _standard((np.sqrt(shares.clip(0))[:, None] * parts).sum(axis=0))


def _curves(recipe: Recipe, rng: np.random.Generator) -> Floats:
    shared, own = rng.normal(size=recipe.levels - 1), rng.normal(size=(recipe.items, recipe.levels - 1))
    climbed = np.exp(recipe.uneven * shared + recipe.curves * own).cumsum(axis=1)
    return np.pad(climbed / climbed[:, -1:], ((0, 0), (1, 0))).astype(np.float32)
