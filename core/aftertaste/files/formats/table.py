"""What every reader gives: named columns of text, in batches, with each row's place in the file."""

import re
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.writing import write_failure

LINE = "\0line"
FAULT = "\0fault"

MAX_LINE_LENGTH = 2**20
MAX_COLUMNS = 1_000
MAX_BYTES = 32 * 2**30
BATCH_CHARACTERS = 4 * 2**20
BATCH_CELLS = 2_000_000

_TYPES = r"token|float|double|int|integer|long|number|str|string|date|datetime|timestamp|id\(\w+\)"
_NOT_IN_A_NAME = re.compile(rf":(?:{_TYPES})(?:_seq)?$|[\W_]")

type Progress = Callable[[str, float], None]


class FileError(AftertasteError):
    """A file cannot be read as a whole."""


class NoRoom(AftertasteError):
    """Temporary files cannot be written, which is no fault of the file being read."""


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    encoding: str | None = None
    sheet: str | None = None
    sheet_flag: str = "--sheet"
    max_bytes: int = MAX_BYTES


@dataclass
class Table:
    """Each batch has `columns` (text, null where empty, but real dates stay dates), LINE and FAULT.

    Where records name their own fields, a later batch may bring more columns. The batches can be read once.
    """

    name: str
    layout: str
    columns: list[str]
    batches: Iterator[pl.DataFrame]
    has_header: bool = True
    html_entities: bool = False
    notes: list[str] = field(default_factory=list)
    # Whether a spreadsheet opens this layout, so that formulas may have been escaped in it.
    spreadsheet: bool = False
    # Known once the batches are read: how many cells the last line has, if it stops without a line break.
    unfinished_cells: int = 0

    def read(self) -> pl.DataFrame:
        schema = {**dict.fromkeys(self.columns, pl.String), LINE: pl.Int64, FAULT: pl.String}
        return pl.concat(list(self.batches) or [pl.DataFrame(schema=schema)], how="diagonal_relaxed")


def plain_name(name: str) -> str:
    """`User ID`, `user_id`, `userId` and RecBole's `user_id:token` are one name."""
    return _NOT_IN_A_NAME.sub("", name.casefold())


def known_names(cells: Iterable[str], known: Collection[str]) -> int:
    return len({plain_name(cell) for cell in cells if len(cell) < 100}.intersection(known))


def distinct_names(cells: Sequence[str]) -> list[str]:
    """An unnamed column is called by its position. A repeated name gains a mark that `plain_name` ignores."""
    names: dict[str, None] = {}
    for position, cell in enumerate(cells, 1):
        name = cell.replace("\0", "").strip()
        # Polars would take these for a wildcard and a pattern.
        name = str(position) if name in ("", "*") else name.lstrip("^") or str(position)
        while name in names:
            name += "'"
        names[name] = None
    return list(names)


def without_blanks(batch: pl.DataFrame, names: Sequence[str]) -> pl.DataFrame:
    """Empty cells become null, and empty rows go."""
    texts = [pl.col(name) for name in names if batch.schema[name] == pl.String]
    batch = batch.with_columns(pl.when(text != "").then(text) for text in texts)
    return batch.filter(pl.any_horizontal(pl.col(name).is_not_null() for name in [*names, FAULT]))


def check_width(name: str, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise FileError(f"{name} has more than {MAX_COLUMNS:,} columns, which is the limit.")


def is_stump(time: str, earlier: Iterable[str]) -> bool:
    """Whether the earlier times all have one shape, and this one is only the start of it."""
    shapes = {re.sub(r"\d", "0", each) for each in earlier}
    shape = re.sub(r"\d", "0", time)
    if len(shapes) != 1 or re.fullmatch(r"[5-9]\d{8}|1\d{9}", time):  # Unix seconds since 1985
        return False
    return any(len(full) >= 9 and full != shape and full.startswith(shape) for full in shapes)


@contextmanager
def no_room() -> Iterator[None]:
    """Around what writes temporary files."""
    try:
        yield
    except (OSError, pl.exceptions.PolarsError) as error:
        if not (cause := write_failure(error)):
            raise
        raise NoRoom(f"Cannot write temporary files: {cause}. Set TMPDIR to a folder with room.") from None


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with no_room():
        folder = tempfile.TemporaryDirectory(prefix="aftertaste-")
    with folder:
        yield Path(folder.name)


def cut_short(name: str, sign: str) -> FileError:
    return FileError(f"{name} seems to be cut short: {sign}. Copy or download it again.")


def too_long(name: str, line: int) -> FileError:
    return FileError(f"Line {line:,} of {name} is longer than the limit of {MAX_LINE_LENGTH:,} characters.")
