"""CSV and its relatives. Lines without quotes are split by polars, and the rest by the standard csv module."""

import csv
import io
import itertools
import re
from collections.abc import Collection, Generator, Iterator
from contextlib import suppress

import polars as pl

from aftertaste.files.formats.header import HEAD_ROWS, Header, find_header
from aftertaste.files.formats.source import Text, unix_lines
from aftertaste.files.formats.table import (
    BATCH_CELLS,
    FAULT,
    LINE,
    MAX_LINE_LENGTH,
    FileError,
    Table,
    check_width,
    without_blanks,
)

_SEPARATORS = frozendict({"::": "::", "\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "spaces"})
_DECLARATION = re.compile(r'(?i)"?sep=(.)"?[,;\t]*(\r\n|\r|\n)')
_EXTRA = "\0extra"
_SAMPLE = 2**16


def read_delimited(text: Text, head: str, known: Collection[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    declared = _DECLARATION.match(head)
    lines = _head_lines(head)
    if declared:
        lines[0] = "\n"
    attempts = {each: _read_head(lines, each, known) for each in ([declared[1]] if declared else _SEPARATORS)}
    separator = max(attempts, key=lambda each: _merit(each, attempts[each][0]))
    if _merit(separator, attempts[separator][0]) == (0, 0, 0) and not declared:
        separator = "\t"
    header, first_line = attempts[separator]
    if header is None:
        raise FileError(f"{text.name} is empty.")
    check_width(text.name, len(header.names))
    layout = f"text separated by {_SEPARATORS.get(separator, separator)}"
    table = Table(text.name, layout, header.names, iter(()), header.present, spreadsheet=True)
    if header.titles:
        table.notes.append(f"Skipped {header.titles} title line(s) above the table in {text.name}.")
    table.batches = _batches(text, table, separator, first_line)
    return table


def _head_lines(head: str) -> list[str]:
    lines: list[str] = []
    size = 0
    for line in io.StringIO(head, newline=""):
        if size > _SAMPLE and len(lines) > 2:
            break
        lines.append(line)
        size += len(line)
    return lines


def _read_head(lines: list[str], separator: str, known: Collection[str]) -> tuple[Header | None, int]:
    """The header under this separator, and the number of the line where rows start."""
    # A comment's quotes open no cell.
    lines = [line.replace('"', "") if line.startswith("# ") else line for line in lines]
    rows: list[list[str]] = []
    starts = [1]
    if len(separator) > 1:
        rows = [line.rstrip("\r\n").split(separator) for line in lines[:HEAD_ROWS]]
        starts = list(range(1, len(rows) + 2))
    else:
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):
            for row in itertools.islice(reader, HEAD_ROWS):
                rows.append(row)
                starts.append(reader.line_num + 1)
    header = find_header(rows, known)
    return header, starts[header.first_row] if header else 1


def _merit(separator: str, header: Header | None) -> tuple[float, float, float]:
    if header is None or len(header.names) < 2 or (header.known < 2 and header.regularity < 0.5):
        return 0, 0, 0
    # Titles and sentences hold spaces too, so any other separator that works is the likelier one.
    if separator == " ":
        return 0, 0.1 * (header.known >= 2 or header.regularity > 0.9), 0
    return header.known if header.known >= 2 else 0, round(header.regularity, 1), 1


def _batches(text: Text, table: Table, separator: str, first_line: int) -> Iterator[pl.DataFrame]:
    open_record = ""
    open_line = 0
    for line, run in text.runs():
        if line < first_line:
            lines = io.StringIO(run, newline="")
            line += sum(1 for _ in itertools.islice(lines, first_line - line))
            if not (run := lines.read()):
                continue
        if open_record:
            line, run = open_line, open_record + run
        unfinished = run[max(run.rfind("\n"), run.rfind("\r")) + 1 :]
        # After a closing quote, the line may be only the end of a longer record.
        whole = not unfinished.strip() or unfinished.count('"') % 2
        table.unfinished_cells = 0 if whole else unfinished.count(separator) + 1
        if len(separator) > 1 or (separator != " " and '"' not in run):
            yield from _split_plain(run, line, separator, table.columns)
            continue
        open_line, open_record = yield from _split_quoted(run, line, separator, table)
        if len(open_record) > MAX_LINE_LENGTH:
            break
    if open_record:
        raise _unclosed(table.name, open_line)


def _split_plain(run: str, line: int, separator: str, names: list[str]) -> Iterator[pl.DataFrame]:
    lines = pl.Series("text", [unix_lines(run)]).str.split("\n").explode().to_frame()
    lines = lines.with_columns((pl.int_range(pl.len()) + line).alias(LINE)).filter(pl.col("text") != "")
    cells = pl.col("text").str.splitn(separator, len(names) + 1).struct.rename_fields([*names, _EXTRA])
    for part in lines.iter_slices(BATCH_CELLS // len(names)):
        frame = part.select(cells, LINE).unnest("text")
        extra = pl.col(_EXTRA).str.strip_chars(separator + " ") != ""
        yield _finish(frame.with_columns(extra, *(pl.col(name).str.strip_chars() for name in names)), names)


def _split_quoted(run: str, line: int, separator: str, table: Table) -> Generator[pl.DataFrame, None, tuple[int, str]]:
    """Returns the line and the text of a last record whose quote is still open."""
    lines = io.StringIO(run, newline="").readlines()
    # The reader asks for one line more than there are only from inside an open quote.
    reader = csv.reader([*lines, ""], delimiter=separator, skipinitialspace=True, strict=True)
    width, start = len(table.columns), 0
    cells: list[str] = []
    starts: list[int] = []
    extras: list[bool] = []
    while start < len(lines):
        try:
            row = next(reader)
        except csv.Error:
            if reader.line_num > len(lines):
                break
            if reader.line_num > start + 1:
                raise _unclosed(table.name, line + start) from None
            row = _split_stray_quotes(lines[start], separator, width)
        if row:
            extras.append(len(row) > width and any(extra.strip() for extra in row[width:]))
            cells += row if len(row) == width else (row + [""] * width)[:width]
            starts.append(start)
        start = reader.line_num
        if len(cells) >= BATCH_CELLS:
            yield _frame(cells, starts, extras, lines, line, table.columns)
            cells, starts, extras = [], [], []
    if starts:
        yield _frame(cells, starts, extras, lines, line, table.columns)
    return line + start, "".join(lines[start:])


def _split_stray_quotes(line: str, separator: str, width: int) -> list[str]:
    """`"Weird" Al` was written with no quoting, and `"Al" ,` with a stray space."""
    cells = line.rstrip("\r\n").split(separator)
    if len(cells) == width:
        return [re.sub(r'^\s*"([^"]*)"\s*$', r"\1", each) for each in cells]
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True))


def _frame(
    cells: list[str], starts: list[int], extras: list[bool], lines: list[str], line: int, names: list[str]
) -> pl.DataFrame:
    everything = pl.Series(cells, dtype=pl.String)
    columns = {}
    for position, name in enumerate(names):
        column = everything.gather_every(len(names), position)
        trimmed = column.str.strip_chars()
        padded = (trimmed != column).arg_true()
        # Padding inside quotes was meant. The csv module does not say which cells had them, but their line does.
        quoted = [row for row in padded if _was_quoted(cells[row * len(names) + position], lines[starts[row]])]
        columns[name] = trimmed.scatter(quoted, column.gather(quoted)) if quoted else trimmed
    return _finish(pl.DataFrame({**columns, LINE: pl.Series(starts, dtype=pl.Int64) + line, _EXTRA: extras}), names)


def _was_quoted(text: str, line: str) -> bool:
    return "\n" in text or "\r" in text or '"' + text.replace('"', '""') + '"' in line


def _finish(frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    fault = pl.when(pl.col(_EXTRA)).then(pl.lit("more cells than the table has columns"))
    return without_blanks(frame.with_columns(fault.alias(FAULT)).drop(_EXTRA), names)


def _unclosed(name: str, line: int) -> FileError:
    return FileError(
        f"A quote opened on line {line:,} of {name} is not closed, within {MAX_LINE_LENGTH:,} characters, at the end of"
        ' a cell. Either the file is cut short, or a " inside a cell needs to be written as "".'
    )
