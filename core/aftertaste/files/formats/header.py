"""Where the table starts in a grid of cells, and what its columns are called."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from aftertaste.files.formats.table import distinct_names, known_names, plain_name

HEAD_ROWS = 200

_VALUE = re.compile(r"[-+]?\d[\d\s.,:/TZ+-]*")


@dataclass(frozen=True)
class Header:
    names: list[str]
    first_row: int
    present: bool
    # How many of the names are known ones, and the share of the rows below that are as wide as the table.
    known: int
    regularity: float
    titles: int


def find_header(rows: Sequence[Sequence[str]], known: Collection[str]) -> Header | None:
    """The header is the row with the most known names; else a full row of words above rows with numbers."""
    filled = {number: row for number, row in enumerate(rows) if any(cell.strip() for cell in row)}
    body = {number: row for number, row in filled.items() if not _is_comment(row)} or filled
    if not body:
        return None
    widths = Counter(len(row) for row in body.values())
    width = max(widths, key=lambda size: (widths[size], size))

    def header(names: Sequence[str], row: int, first_row: int, present: bool = True) -> Header:
        below = [len(cells) == len(names) for number, cells in body.items() if number >= first_row]
        regularity = sum(below) / len(below) if below else 1.0
        titles = sum(number < row for number in body)
        return Header(distinct_names(names), first_row, present, known_names(names, known), regularity, titles)

    named = max(body, key=lambda number: (known_names(body[number], known), -number))
    if known_names(body[named], known) >= 2 and 2 * _values(body[named]) < len(body[named]):
        return header(body[named], named, named + 1)

    fills = Counter(_fill(row) for row in body.values())
    least = min(2, max(fills, key=lambda fill: (fills[fill], fill)))
    first = next((number for number, row in body.items() if _fill(row) >= least and len(row) >= width), min(body))
    numbers_below = any(_values(row) for number, row in body.items() if number > first)
    for number, row in filled.items():
        if number < first and _is_comment(row) and len(names := _names_in_comment(row, known)) == width:
            same = [plain_name(name) for name in names] == [plain_name(cell) for cell in body[first]]
            return header(names, first, first + same)
    if not _values(body[first]) and (numbers_below or known_names(body[first], known)):
        return header(body[first], first, first + 1)
    if [cell.strip() for cell in body[first]] == [str(position) for position in range(width)] and width > 1:
        # pandas writes this above columns that have no names.
        return header([""] * width, first, first + 1, present=False)
    return header([""] * width, first, first, present=False)


def _values(row: Sequence[str]) -> int:
    return sum(bool(_VALUE.fullmatch(cell.strip())) for cell in row)


def _fill(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _is_comment(row: Sequence[str]) -> bool:
    """`#7` can be an id and `#` a column's name, so a comment has words after the sign, or nothing at all."""
    return bool(re.match(r"#+\s+\S", row[0])) or (row[0].startswith("#") and _fill(row) == 1)


def _names_in_comment(row: Sequence[str], known: Collection[str]) -> list[str]:
    text = row[0].lstrip("# ")
    labelled = re.match(r"(?i)(format|columns|fields):", text)
    text = text[labelled.end() :] if labelled else text
    names = [text, *row[1:]] if len(row) > 1 else text.split()
    return names if labelled or known_names(names, known) >= 2 else []
