"""What every list can be narrowed by."""

from collections.abc import Sequence
from typing import Annotated, NamedTuple, TypedDict

import numpy as np
from pydantic import Field

from aftertaste.errors import AftertasteError
from aftertaste.model.data.events import NO_EVENTS, Events
from aftertaste.model.kernels.arrays import Bools, Nums
from aftertaste.model.ranking.query import Query
from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.where import CATEGORY, Condition, near

_MOST_SUGGESTED_FOR = 20  # finding near names reads every category


class UnknownCategory(TypedDict):
    category: str
    near: list[str]


UnknownCategories = Annotated[
    list[UnknownCategory], Field(description="Categories that were asked for and do not exist, with near ones.")
]


class Filters(NamedTuple):
    """None is no filter, where an empty `category` or `candidates` lets nothing through.

    An unknown item or category matches nothing. A caller that would rather say so asks `unknown_categories`.
    """

    category: Sequence[str] | None = None
    exclude_category: Sequence[str] = ()
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    where: tuple[Condition, ...] = ()
    min_rating: float | None = None
    level: int | None = None
    variety: bool = False

    def unknown_categories(self, catalogue: Catalogue) -> list[UnknownCategory]:
        if not (self.category or self.exclude_category or self.where):
            return []
        in_conditions = (value for each in self.where if each.name == CATEGORY for value in each.alternatives)
        asked = dict.fromkeys((*(self.category or ()), *self.exclude_category, *in_conditions))
        return [
            {"category": name, "near": near(name, catalogue.categories.names) if place < _MOST_SUGGESTED_FOR else []}
            for place, name in enumerate(name for name in asked if not catalogue.has_category(name))
        ]

    def checked(self, catalogue: Catalogue, levels: int) -> Filters:
        """For callers with no reply to note an unknown category in."""
        if self.level is not None and self.level not in range(1, levels + 1):
            raise AftertasteError(f"level must be from 1 to {levels}; got {self.level}.")
        for unknown in self.unknown_categories(catalogue):
            hint = "".join(f" Did you mean {name!r}?" for name in unknown["near"][:1])
            raise AftertasteError(f"There is no category {unknown['category']!r}.{hint}")
        catalogue.allowed(self.category, self.exclude_category, self.where)
        return self._replace(level=None if self.level is None else int(self.level))

    def allowed(self, catalogue: Catalogue, hidden_too: bool = False) -> Bools:
        """The items that pass. Do not change it."""
        if hidden_too:
            passing = catalogue.exists & catalogue.matching(self.category, self.exclude_category, self.where)
        else:
            passing = catalogue.allowed(self.category, self.exclude_category, self.where)
        if self.candidates is not None:
            passing = passing & marked(catalogue.nums(self.candidates), len(passing))
        return passing & ~marked(catalogue.nums(self.exclude), len(passing)) if self.exclude else passing

    def query(self, catalogue: Catalogue, limit: int, barred: Nums | None = None, events: Events = NO_EVENTS) -> Query:
        exclude = catalogue.nums(self.exclude) if self.exclude else None
        if barred is not None and len(barred):
            exclude = barred if exclude is None else np.concatenate([exclude, barred])
        return Query(
            limit=limit,
            allowed=catalogue.allowed(self.category, self.exclude_category, self.where),
            exclude=exclude,
            candidates=None if self.candidates is None else catalogue.nums(self.candidates),
            min_rating=self.min_rating,
            level=self.level,
            variety=self.variety,
            events=events,
        )


def marked(nums: Nums, items: int) -> Bools:
    """A mask of these items, less any that are unknown."""
    mask = np.zeros(items, np.bool_)
    mask[nums[(nums >= 0) & (nums < items)]] = True
    return mask
