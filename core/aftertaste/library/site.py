"""What the service keeps in its database: the items, and every user's ratings."""

from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property

import numpy as np
import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.kernels.arrays import Bools, Longs, Nums


def id_text(value: object) -> str:
    """Ids are text, and a number stands for the text that it would have in a data frame: 7 and 7.0 for "7"."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def listed(values: object) -> list[str]:
    """One id or name, or several."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [id_text(value) for value in several]


@dataclass(frozen=True)
class Items:
    """By item number. A name is the id where none was given."""

    ids: list[str]
    names: list[str]
    hidden: Bools
    categories: Categories

    def nums(self, ids: object) -> Nums:
        """-1 for an unknown item."""
        return np.array([self._num_of.get(each, -1) for each in listed(ids)], np.int32)

    def num(self, item: object) -> int:
        if (num := self._num_of.get(id_text(item))) is None:
            raise AftertasteError(f"There is no item with the id {id_text(item)!r}.")
        return num

    def allowed(self, category: object = None, exclude_category: object = None) -> Bools:
        allowed = ~self.hidden
        if category is not None:
            allowed &= self._within(category)
        if exclude_category is not None:
            allowed &= ~self._within(exclude_category)
        return allowed

    def columns(self, nums: Nums) -> dict[str, pl.Series]:
        return {"item": self._text[0].gather(nums), "name": self._text[1].gather(nums)}

    def categories_of(self, nums: Nums) -> pl.Series:
        """As files write them: separated by `|`."""
        starts, members, names = self.categories.starts, self.categories.nums, self.categories.names
        joined = ["|".join(names[each] for each in members[starts[num] : starts[num + 1]]) for num in nums.tolist()]
        return pl.Series(joined, dtype=pl.String)

    def _within(self, categories: object) -> Bools:
        names = self.categories.names
        wanted = np.zeros(len(names), np.bool_)
        for name in listed(categories):
            if name not in names:
                near = "".join(f" Did you mean {each!r}?" for each in get_close_matches(name, names, 1))
                raise AftertasteError(f"There is no category {name!r}.{near}")
            wanted[names.index(name)] = True
        inside = np.zeros(len(self.ids), np.bool_)
        inside[self._owners[wanted[self.categories.nums]]] = True
        return inside

    @cached_property
    def _owners(self) -> Nums:
        return self.categories.owners

    @cached_property
    def _num_of(self) -> dict[str, int]:
        return {each: num for num, each in enumerate(self.ids)}

    @cached_property
    def _text(self) -> tuple[pl.Series, pl.Series]:
        return pl.Series(self.ids, dtype=pl.String), pl.Series(self.names, dtype=pl.String)


@dataclass(frozen=True)
class Users:
    """User u has the rows `starts[u]:starts[u + 1]`. Ratings that a later one replaced stay, for the sake of `at`."""

    ids: list[str]
    starts: Longs
    ratings: History

    @classmethod
    def nobody(cls) -> Users:
        return cls([], np.zeros(1, np.int64), History.empty())

    def history(self, user: object) -> History:
        """Empty for an unknown user."""
        if (num := self._num_of.get(id_text(user))) is None:
            return History.empty()
        rows = slice(self.starts[num], self.starts[num + 1])
        return History(self.ratings.item[rows], self.ratings.rating[rows], self.ratings.time[rows])

    def timelines(self, cut: int | None, items: int) -> Timelines:
        """Everyone's history as of `cut`."""
        user = np.repeat(np.arange(len(self.ids), dtype=np.int32), np.diff(self.starts))
        (item, rating, time), rows = self.ratings, slice(None) if cut is None else self.ratings.time <= cut
        return Timelines.of(user[rows], item[rows], rating[rows], time[rows], len(self.ids), items)

    @cached_property
    def _num_of(self) -> dict[str, int]:
        return {each: num for num, each in enumerate(self.ids)}
