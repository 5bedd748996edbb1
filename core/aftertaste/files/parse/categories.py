"""Lists in cells: JSON, Python literals, `a|b`, and commas where the column shows that they part its names."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import polars as pl

from aftertaste.files.formats.table import plain_name
from aftertaste.files.parse.cells import map_distinct

_NO_CATEGORY = {"", "(no genres listed)"}
# Outside brackets, and not inside a number.
_MARK = re.compile(r";(?![^()]*\))|,(?![^()]*\))(?!\d{3}\b)")
_LAST_OF_SEVERAL = re.compile(r"(?:^|\s)(?:&|and|und|et|y)\s")


def read_categories(text: pl.Series, column: str, separator: str | None) -> pl.Series:
    """A whole column as `a|b`, without blanks or repeats. `separator` is what the user said parts them."""
    parted = _parted_by_marks(text.drop_nulls().unique().to_list(), column) if separator is None else set()

    def joined(cell: str) -> str:
        entries = listed(cell)
        if entries is None:
            entries = _MARK.split(cell) if cell in parted else cell.split(separator or "|")
        names = (name.strip() for entry in entries for name in entry.split("|"))
        return "|".join(dict.fromkeys(name for name in names if name not in _NO_CATEGORY))

    return map_distinct(text, joined)


def listed(cell: str) -> list[str] | None:
    """The entries of a JSON, Python or Postgres list; None if the cell is not one."""
    if cell.startswith("{") and cell.endswith("}") and ":" not in cell:
        return [quoted or bare for quoted, bare in re.findall(r'"((?:[^"\\]|\\.)*)"|([^,{}]+)', cell)]
    if cell.startswith("["):
        for parse in (json.loads, ast.literal_eval):
            with (
                suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError),
                warnings.catch_warnings(action="ignore"),
            ):
                return list(_leaves(parse(cell)))
    return None


def _leaves(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        if isinstance(entry := pending.pop(), list | tuple):
            pending += reversed(entry)
        elif entry is not None:
            yield re.sub("[\0\ud800-\udfff]", "", str(entry.get("name", "") if isinstance(entry, dict) else entry))


def _parted_by_marks(cells: Sequence[str], column: str) -> set[str]:
    """`Drama, Comedy` is two categories where those also turn up apart. `Clothing, Shoes & Jewelry` is one."""
    if any("|" in cell or (cell.startswith("[") and "," in cell) for cell in cells):
        return set()
    parts = {cell: [part.strip() for part in _MARK.split(cell)] for cell in cells}
    turns_up = Counter(part for each in parts.values() for part in set(each))
    several = {
        cell: each
        for cell, each in parts.items()
        if len(each) > 1 and not (_LAST_OF_SEVERAL.search(each[-1]) and all(turns_up[part] == 1 for part in each))
    }
    names = {part for each in several.values() for part in each}
    if plain_name(column).endswith("s") or 2 * sum(turns_up[name] > 1 for name in names) >= len(names):
        return set(several)
    return set()
