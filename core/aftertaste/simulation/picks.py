"""Which items simulated people try: popular ones, new ones, and ones that suit their taste and level."""

from dataclasses import dataclass

import numpy as np

from aftertaste.model.kernels.arrays import Levels, Longs, Nums
from aftertaste.simulation.careers import CLOSING, OPENING, Visits
from aftertaste.simulation.recipe import Recipe
from aftertaste.simulation.tastes import Tastes
from aftertaste.values import DAY

_TICKETS_PER_ITEM = 8
_OLD_ITEMS = 0.4
_NOVELTY_SEEKING = 0.25
# After this many repeats a person settles for any item on sale, and later for any at all.
_CHOOSY_TRIES, _ON_SALE_TRIES = 5, 25


@dataclass(frozen=True)
class Shop:
    """A lottery for each class and level, with tickets in order of release: the first `on_sale[..., day]` are live."""

    tastes: Tastes
    released: Longs
    by_release: Nums
    items_on_sale: Longs
    tickets: Nums
    on_sale: Longs

    @classmethod
    def draw(cls, recipe: Recipe, rng: np.random.Generator, tastes: Tastes) -> Shop:
        days = (CLOSING - OPENING) // DAY + 1
        day = np.where(rng.random(recipe.items) < _OLD_ITEMS, 0, rng.integers(0, days - 60, recipe.items))
        day[day.argmin()] = 0
        by_release = day.argsort(kind="stable").astype(np.int32)
        items_on_sale = np.searchsorted(day[by_release], np.arange(days), "right")

        popularity = rng.normal(0, recipe.item_tail, recipe.items)
        pull = recipe.level_picks * tastes.shift / (tastes.shift.std() or 1) + tastes.habit
        size = max(_TICKETS_PER_ITEM * recipe.items, 100_000)
        tickets = np.empty((recipe.classes, recipe.levels, size), np.int32)
        on_sale = np.empty((recipe.classes, recipe.levels, days), np.int64)
        for class_num, level in np.ndindex(recipe.classes, recipe.levels):
            weights = np.exp(popularity + pull[class_num] * (level / (recipe.levels - 1) - 0.5))[by_release].cumsum()
            ends = np.rint(weights * size / weights[-1]).astype(np.int64).clip(1)
            tickets[class_num, level] = np.repeat(by_release, np.diff(ends, prepend=0))
            on_sale[class_num, level] = ends[items_on_sale - 1]
        return cls(tastes, OPENING + day * DAY, by_release, items_on_sale, tickets, on_sale)

    def pick(self, rng: np.random.Generator, visits: Visits) -> Nums:
        """An item for each row, never the same one twice for a user."""
        items, day = len(self.released), ((visits.time - OPENING) // DAY).clip(0)
        picked, waiting = np.empty(len(day), np.int32), np.arange(len(day))
        taken, tries = np.array([np.iinfo(np.int64).max]), 0
        while len(waiting):
            user = visits.user[waiting]
            if tries < _CHOOSY_TRIES:
                item = self._choose(rng, user, visits.level[waiting], day[waiting])
            else:
                stock = self.items_on_sale[day[waiting]] if tries < _ON_SALE_TRIES else items
                item = self.by_release[rng.integers(stock, size=len(waiting))]
            # Shuffled, or a user's earliest row would win every repeat and popularity would give their level away.
            order = rng.permutation(len(waiting))
            pairs, where = np.unique((user.astype(np.int64) * items + item)[order], return_index=True)
            place = np.searchsorted(taken, pairs)
            fresh = taken[place] != pairs
            settled = order[where[fresh]]
            picked[waiting[settled]] = item[settled]
            taken, waiting, tries = np.insert(taken, place[fresh], pairs[fresh]), np.delete(waiting, settled), tries + 1
        return picked

    def _choose(self, rng: np.random.Generator, user: Nums, level: Levels, day: Longs) -> Nums:
        """Of two items from the lottery, usually the one nearer to the user's own taste."""
        class_num, shape = self.tastes.class_num[user], (2, len(user))
        place = rng.random(shape)
        place = np.where(rng.random(shape) < _NOVELTY_SEEKING, 0.95 + 0.05 * place, place)
        offers = self.tickets[class_num, level - 1, (place * self.on_sale[class_num, level - 1, day]).astype(np.int64)]
        liking = self.tastes.personal(user, offers)
        second = (liking[1] > liking[0]) ^ (rng.random(len(user)) < 0.3)
        return np.asarray(np.where(second, offers[1], offers[0]))
