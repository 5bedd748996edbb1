"""The items as they are now, which may be newer than the model. A worker reads only what has changed."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from threading import Lock

import numpy as np
from cachetools import LRUCache

from aftertaste.model.data.categories import Categories
from aftertaste.model.kernels.arrays import Bools, Nums
from aftertaste.queries.where import CATEGORY, BadCondition, Column, Condition, near
from aftertaste.values import Attribute
lazy from aftertaste.store.items import Item, ItemChanges

_MOST_FILTERS_KEPT = 64
_NO_ATTRIBUTES: dict[str, Attribute] = {}
_FILTERING = Lock()  # requests run on several threads
_ACCENTS = re.compile("[\u0300-\u036f]")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~\u00a1-\u00bf\u02bc\u2010-\u2027\u2030-\u205e\u3001-\u3003\u3008-\u3011]")
_INSIDE_A_WORD = re.compile(r"['`‘’ʼ]|(?<=\b\w)\.|(?<=\d)[.,]")  # Fuller's, E.S.B., 12.5


@dataclass(frozen=True, eq=False)
class Catalogue:
    """Indexed by item number. A change makes a new one, so a request sees one catalogue from start to end."""

    revision: int
    ids: list[str]
    names: list[str]  # the id, for an item with no name
    given_names: list[str]  # empty for an item with no name, as the model wants them
    categories: Categories
    attributes: list[dict[str, Attribute]]
    exists: Bools  # False once deleted
    visible: Bools  # may be listed
    # Shared with the later catalogues, since an id's number changes only when it is merged into another.
    _numbers: dict[str, int]
    _columns: dict[str, Column] = field(default_factory=dict)  # of the attributes that have been filtered by
    _filters: LRUCache[object, Bools] = field(default_factory=lambda: LRUCache(_MOST_FILTERS_KEPT))

    @classmethod
    def empty(cls) -> Catalogue:
        return cls.of([], [], np.zeros(0, np.bool_), Categories.none(0), [])

    @classmethod
    def of(
        cls,
        ids: list[str],
        given_names: list[str],
        hidden: Bools,
        categories: Categories,
        attributes: list[dict[str, Attribute]],
    ) -> Catalogue:
        names = [name or item_id for name, item_id in zip(given_names, ids, strict=True)]
        numbers = {item_id: num for num, item_id in enumerate(ids)}
        return cls(0, ids, names, given_names, categories, attributes, np.ones_like(hidden), ~hidden, numbers)

    def num(self, item_id: str) -> int:
        """-1 for an unknown or deleted item. A merged id stands for the one that it was merged into."""
        num = self._numbers.get(item_id, -1)
        return num if 0 <= num < len(self.ids) and self.exists[num] else -1

    def nums(self, item_ids: Iterable[str]) -> Nums:
        return np.array([self.num(item_id) for item_id in item_ids], np.int32)

    def categories_of(self, num: int) -> list[str]:
        categories = self.categories
        rows = slice(categories.starts[num], categories.starts[num + 1])
        return [categories.names[category] for category in categories.nums[rows].tolist()]

    def has_category(self, name: str) -> bool:
        return name in self._category_nums

    def within(self, categories: Iterable[str]) -> Bools:
        """The items in any of these categories."""
        wanted = np.zeros(len(self.categories.names), np.bool_)
        wanted[[self._category_nums[name] for name in categories if name in self._category_nums]] = True
        inside = np.zeros(len(self.ids), np.bool_)
        inside[self._owners[wanted[self.categories.nums]]] = True
        return inside

    def matching(self, categories: Sequence[str] | None, excluded: Sequence[str], where: Iterable[Condition]) -> Bools:
        """The items in any of `categories`, unless it is None, and in none of `excluded`, that meet every condition."""
        mask = np.ones(len(self.ids), np.bool_) if categories is None else self.within(categories)
        if excluded:
            mask &= ~self.within(excluded)
        for condition in where:
            mask &= self._passing(condition)
        return mask

    def allowed(
        self, categories: Sequence[str] | None = None, excluded: Sequence[str] = (), where: tuple[Condition, ...] = ()
    ) -> Bools:
        """The visible ones of `matching`. Do not change it."""
        if (key := _filter_key(categories, excluded, where)) is None:
            return self.visible
        with _FILTERING:
            mask = self._filters.get(key)
        if mask is None:
            mask = self.visible & self.matching(categories, excluded, where)
            with _FILTERING:
                self._filters[key] = mask
        return mask

    def has_allowed(
        self, categories: Sequence[str] | None, excluded: Sequence[str], where: tuple[Condition, ...]
    ) -> bool:
        """Whether `allowed` has the answer at hand, and every category exists, so that no near ones are sought."""
        if (key := _filter_key(categories, excluded, where)) is None:
            return True
        named = (value for each in where if each.name == CATEGORY for value in each.alternatives)
        return key in self._filters and all(map(self.has_category, (*(categories or ()), *excluded, *named)))

    def search(self, text: str) -> tuple[Nums, Bools]:
        """The items whose names hold every word, whatever its case, accents and punctuation, and the exact hits."""
        words, by_id = _PUNCTUATION.sub(" ", _INSIDE_A_WORD.sub("", _plain(text))).split(), self.num(text)
        # Text that is all punctuation is looked for as it is.
        names, words = (self._plain_names, words) if words else (self.names, text.split())
        wanted = " ".join(words)
        found: Iterable[int] = range(len(names))
        for word in sorted(set(words), key=len, reverse=True):
            found = [num for num in found if word in names[num]]
        nums = [num for num in found if num != by_id] + [by_id] * (by_id >= 0)
        return np.array(nums, np.int32), np.array([names[num] == wanted for num in nums], np.bool_)

    def updated(self, changes: ItemChanges) -> Catalogue:
        added = changes.size - len(self.ids)
        ids, names, given = (column + [""] * added for column in (self.ids, self.names, self.given_names))
        attributes = self.attributes + [_NO_ATTRIBUTES] * added
        for item in changes.items:
            ids[item.num], names[item.num], given[item.num] = item.id, item.name or item.id, item.name or ""
            attributes[item.num] = item.attributes or _NO_ATTRIBUTES
            self._numbers[item.id] = item.num if item.merged_into is None else item.merged_into
        nums = np.array([item.num for item in changes.items], np.int32)
        exists, visible = np.pad(self.exists, (0, added)), np.pad(self.visible, (0, added))
        exists[nums] = [not item.deleted for item in changes.items]
        visible[nums] = [not (item.deleted or item.hidden) for item in changes.items]
        changed = np.zeros(changes.size, np.bool_)
        changed[nums] = True
        categories = self._recategorised(changes.items, nums, changed)
        columns = {
            name: column.replacing(changed, Column.of(name, ((item.num, item.attributes) for item in changes.items)))
            for name, column in self._columns.copy().items()
        }
        return Catalogue(
            changes.revision, ids, names, given, categories, attributes, exists, visible, self._numbers, columns
        )

    def _passing(self, condition: Condition) -> Bools:
        if (name := condition.name) == CATEGORY:
            inside = self.within(condition.alternatives)
            return ~inside if condition.operator == "!=" else inside
        column = self._columns.get(name) or Column.of(name, enumerate(self.attributes))
        if not len(column.item):
            names = sorted({CATEGORY, *(each for attributes in self.attributes for each in attributes)})
            if len(same := [each for each in names if each.casefold() == name.casefold() and each != CATEGORY]) == 1:
                return self._passing(condition._replace(name=same[0]))
            hint = ", ".join(near(name, names) or names[:20])
            raise BadCondition(f"No item has the attribute {name[:100]!r}. Did you mean one of these? {hint}")
        self._columns[name] = column
        return column.passing(condition, len(self.ids))

    def _recategorised(self, items: list[Item], nums: Nums, changed: Bools) -> Categories:
        """The same object where nothing has moved, so that the model and the cached users can stay."""
        old, size = self.categories, len(changed)
        if size == old.items and all(set(item.categories) == set(self.categories_of(item.num)) for item in items):
            return old
        new = Categories.of(item.categories for item in items)
        kept = ~changed[self._owners]
        used = np.flatnonzero(np.bincount(old.nums[kept])).tolist()
        names = tuple(sorted({*(old.names[category] for category in used), *new.names}))
        num_of = {name: num for num, name in enumerate(names)}
        renumber_old, renumber_new = (np.array([num_of.get(n, -1) for n in c.names], np.int32) for c in (old, new))
        owners = np.concatenate([self._owners[kept], nums[new.owners]])
        members = np.concatenate([renumber_old[old.nums[kept]], renumber_new[new.nums]])
        starts = np.concatenate([[0], np.cumsum(np.bincount(owners, minlength=size))])
        return Categories(names, starts, members[np.argsort(owners, kind="stable")])

    @cached_property
    def _owners(self) -> Nums:
        return self.categories.owners

    @cached_property
    def _plain_names(self) -> list[str]:
        return [_PUNCTUATION.sub("", _plain(name)) for name in self.names]

    @cached_property
    def _category_nums(self) -> dict[str, int]:
        return {name: num for num, name in enumerate(self.categories.names)}


def _filter_key(categories: Sequence[str] | None, excluded: Sequence[str], where: tuple[Condition, ...]) -> object:
    if categories is None and not excluded and not where:
        return None
    return None if categories is None else tuple(categories), tuple(excluded), where


def _plain(text: str) -> str:
    if text.isascii():
        return text.lower()
    # An acute accent that is typed for an apostrophe would decompose into a space.
    return _ACCENTS.sub("", unicodedata.normalize("NFKD", text.casefold().replace("´", "'")))
