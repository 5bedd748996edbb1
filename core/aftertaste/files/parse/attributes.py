"""An items file's other columns as attributes. A column's type is settled over the whole of it."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Literal, TypeIs
from unicodedata import normalize

import polars as pl

from aftertaste.files.parse.categories import listed
from aftertaste.values import MAX_ATTRIBUTE_NAME, Attribute, check_attribute_name, check_text

type AttributeType = Literal["text", "number", "boolean", "list"]

TRUE, FALSE = ("true", "t", "yes", "y"), ("false", "f", "no", "n")
# Every row of every list carries its item's attributes. On average, longer cells than this are prose.
LONGEST_TEXT, LONGEST_LIST = 300, 1_000

_MISSING = ("na", "n/a", "#n/a", "nan", "null", "none", "-", "?", "unknown", "inf", "#div/0!", "#value!", "#ref!")
_FLAG_NAME = re.compile(r"(?:is|has|in|on) .+|instock|available|active|enabled|featured|discontinued")
_CODE_NAME = re.compile(r"(?:.* )?(?:id|code|country|zip|postcode|barcode|sku|isbn ?\d*|ean|upc|gtin|phone)")
# With a currency's sign or a unit, if the column has only the one.
_AMOUNT = re.compile(r"([$€£¥]?) ?([-+]?(?:\d[\d.,]*|\.\d+)(?:[eE][-+]\d\d?)?)\s?([%$€£]?)")
_THOUSANDS = re.compile(r"(?<=\d)[ '’](?=\d{3}\b)")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?")
_CODE = re.compile(r"0\d+|\+?\d{16,}")
_SHORT = 60


def attribute_name(column: str) -> str:
    """As near to the column's name as a `where` can spell."""
    name = re.sub(r"[=!<>\s]+", " ", column.removeprefix("attributes/"))[:MAX_ATTRIBUTE_NAME].strip()
    return name + "_" if name in ("category", "") else name


def read_attribute(cells: pl.Series, decimal_comma: bool) -> tuple[AttributeType, Mapping[str, Attribute]]:
    """The column's type, and the value of each distinct cell that has one."""
    distinct = cells.drop_nulls().unique().to_list()
    words = re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", " ", cells.name).strip().lower()
    present = [cell for cell in distinct if cell.lower() not in _MISSING]
    flags = dict.fromkeys(TRUE, True) | dict.fromkeys(FALSE, False)
    if _FLAG_NAME.fullmatch(words):
        flags |= {"1": True, "1.0": True, "0": False, "0.0": False}
    is_code = _CODE_NAME.fullmatch(words)
    if not is_code and all(cell.lower() in flags for cell in present):
        return "boolean", {cell: flags[cell.lower()] for cell in present}
    if not is_code and (numbers := _numbers(present, decimal_comma)):
        # A word among numbers, such as `varies`, stays as it is.
        values: dict[str, Attribute] = {cell: numbers.get(cell, cell) for cell in present}
        if 2 * cells.is_in(list(numbers)).sum() > cells.is_in(present).sum():
            return "number", values
    if lists := _lists(present, words.endswith("s")):
        return "list", {cell: entries for cell, entries in lists.items() if entries}
    return "text", {cell: cell for cell in distinct}


def attributes_in(cell: str) -> dict[str, Attribute] | None:
    """From a JSON object, as `export items` writes; None if the cell is not one."""
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(cell), dict):
            return {check_attribute_name(name): value for name, value in found.items() if _is_attribute(value)}
    return None


def _is_attribute(value: object) -> TypeIs[Attribute]:
    if isinstance(value, int | float):
        return abs(value) < 1e308
    return all(
        isinstance(each, str) and check_text(each) == each for each in (value if type(value) is list else [value])
    )


def _numbers(cells: Sequence[str], decimal_comma: bool) -> dict[str, int | float]:
    """Empty if they are codes, such as 007, or in several currencies."""
    plain = {cell: _THOUSANDS.sub("", normalize("NFKC", cell)) for cell in cells if len(cell) < 30}
    amounts = {cell: found for cell, text in plain.items() if (found := _AMOUNT.fullmatch(text))}
    units = {found[1] + found[3] for found in amounts.values()} - {""}
    if len(units) > 1 or any(map(_CODE.fullmatch, [*cells, *plain.values()])):
        return {}
    with_commas = [found[2] for found in amounts.values() if "," in found[2]]
    decimal_comma = bool(with_commas) and (decimal_comma or not all(map(_GROUPED.fullmatch, with_commas)))
    numbers: dict[str, int | float] = {}
    for cell, found in amounts.items():
        text = found[2].replace(",", "")
        if decimal_comma:
            text = re.sub(r"\.(?=\d{3}\b)", "", found[2]).replace(",", ".")
        with suppress(ValueError):
            numbers[cell] = int(text) if text.lstrip("+-").isdigit() else float(text)
    return numbers


def _lists(cells: Sequence[str], plural: bool) -> dict[str, list[str]]:
    """Brackets show a list. So do bars between short names, and commas between names that come round again."""
    lists = {cell: listed(cell) for cell in cells}
    if 2 * sum(entries is not None for entries in lists.values()) < len(cells):
        mark = r"\|" if any("|" in cell for cell in cells) else "[,;]"
        lists = {cell: re.split(mark, cell) for cell in cells}
        turns_up = Counter(name.strip() for entries in lists.values() for name in set(entries or ()))
        recurring = plural and 3 * sum(count > 1 for count in turns_up.values()) >= len(turns_up)
        if turns_up.total() == len(cells) or max(map(len, turns_up)) > _SHORT or not (recurring or mark == r"\|"):
            return {}
    return {
        cell: list(dict.fromkeys(filter(None, map(str.strip, [cell] if entries is None else entries))))
        for cell, entries in lists.items()
    }
