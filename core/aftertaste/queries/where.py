"""Conditions on items' attributes, such as `abv<=7` or `brewery=A|B`. They are matched against arrays, never run."""

import math
import re
from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.model.kernels.arrays import Bools, Doubles, Longs, Nums
from aftertaste.values import Attribute

CATEGORY = "category"
MAX_CONDITIONS = 100

_CONDITION = re.compile(r"([^=!<>]+)(!=|<=|>=|==?|<|>)(.*)", re.DOTALL)
_ORDERS = frozendict({"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal})
_TRUTHS = frozendict({"true": 1.0, "false": 0.0})
_TEXT, _NUMBER, _BOOLEAN = range(3)


class BadCondition(AftertasteError, ValueError):
    """A `where` that cannot be read, or that does not fit the catalogue."""


class Condition(NamedTuple):
    name: str
    operator: str
    alternatives: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Condition:
        found = _CONDITION.fullmatch(text)
        if found is None or not found[1].strip() or found[2] == "==":
            raise BadCondition(f"{text[:80]!r} is not NAME OP VALUE, as abv<=7 is. OP is one of = != < <= > >=.")
        name, operator = found[1].strip(), found[2]
        if name == CATEGORY and operator in _ORDERS:
            raise BadCondition(f"A category is text, so it takes = or !=, and not {operator}.")
        return cls(name, operator, tuple(value.strip() for value in found[3].split("|")))


def parse_conditions(texts: Iterable[str]) -> tuple[Condition, ...]:
    if len(given := list(texts)) > MAX_CONDITIONS:
        raise BadCondition(f"A list takes {MAX_CONDITIONS} conditions at most. Join alternatives with |.")
    return tuple(map(Condition.parse, given))


class Column(NamedTuple):
    """One attribute across the catalogue: an entry for each value, so several for an item that has a list."""

    item: Nums
    kind: Nums
    number: Doubles  # 0 or 1 for a boolean
    text: Longs  # a 64-bit hash, so that any number of alternatives is matched in one pass

    @classmethod
    def of(cls, name: str, items: Iterable[tuple[int, Mapping[str, Attribute]]]) -> Column:
        entries: list[tuple[int, int, float, int]] = []
        for num, attributes in items:
            if (value := attributes.get(name)) is None:
                continue
            if isinstance(value, int | float):
                entries.append((num, _BOOLEAN if isinstance(value, bool) else _NUMBER, value, 0))
            else:
                # An empty list has an entry that nothing matches, so that its name is known.
                hashes = [hash(value)] if isinstance(value, str) else [*map(hash, value)] or [-1]
                entries += [(num, _TEXT, 0, each) for each in hashes]
        table = np.array(entries, "i4,i4,f8,i8")
        return cls._make(table[field].copy() for field in ("f0", "f1", "f2", "f3"))

    def replacing(self, changed: Bools, new: Column) -> Column:
        kept = ~changed[self.item]
        pairs: Iterable[tuple[Any, Any]] = zip(self, new, strict=True)
        return Column._make(np.concatenate([old[kept], added]) for old, added in pairs)

    def passing(self, condition: Condition, items: int) -> Bools:
        """An item that lacks the attribute passes only `!=`."""
        passes = np.zeros(items, np.bool_)
        passes[self.item[self._ordered(condition) if condition.operator in _ORDERS else self._equal(condition)]] = True
        return ~passes if condition.operator == "!=" else passes

    def _ordered(self, condition: Condition) -> Bools:
        name, operator, alternatives = condition
        if not (numeric := self.kind == _NUMBER).any():
            raise BadCondition(f"{name!r} holds no numbers, so it takes = or !=, and not {operator}.")
        bounds = [_number(value) for value in alternatives]
        if any(map(math.isnan, bounds)):
            raise BadCondition(f"{name}{operator} needs a number; got {'|'.join(alternatives)[:80]!r}.")
        hits: Bools = numeric & _ORDERS[operator](self.number, max(bounds) if "<" in operator else min(bounds))
        return hits

    def _equal(self, condition: Condition) -> Bools:
        name, _, alternatives = condition
        text, numeric, boolean = (self.kind == kind for kind in (_TEXT, _NUMBER, _BOOLEAN))
        numbers = np.array([_number(value) for value in alternatives])
        truths = np.array([_TRUTHS.get(value.lower(), math.nan) for value in alternatives])
        fitting = (numeric.any() & ~np.isnan(numbers)) | (boolean.any() & ~np.isnan(truths))
        if not (text.any() or fitting.all()):
            holds = "numbers" if numeric.any() else "true or false"
            raise BadCondition(f"{name!r} holds {holds}; got {alternatives[fitting.argmin()][:80]!r}.")
        # The whole value too, for text that itself holds a |.
        hashes = [hash(value) for value in (*alternatives, "|".join(alternatives))]
        hits: Bools = text & np.isin(self.text, hashes)
        hits |= (numeric & np.isin(self.number, numbers)) | (boolean & np.isin(self.number, truths))
        return hits


def near(name: str, names: Iterable[str], most: int = 5) -> list[str]:
    """Those that a misspelt or partial name may have meant, in any case."""
    wanted, folded = name[:100].casefold(), {each.casefold(): each for each in names}
    holding = sorted((each for each in folded if wanted in each), key=lambda each: (len(each), each))
    return [folded[each] for each in dict.fromkeys(holding + get_close_matches(wanted, folded, most))][:most]


def _number(text: str) -> float:
    try:
        number = float(text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan
