"""Sources whose cells have types: Parquet, xlsx and data frames."""

import json
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import polars as pl
lazy import fastexcel

from aftertaste.files.formats.header import HEAD_ROWS, Header, find_header
from aftertaste.files.formats.source import Source
from aftertaste.files.formats.table import (
    BATCH_CELLS,
    FAULT,
    LINE,
    FileError,
    Table,
    check_width,
    distinct_names,
    without_blanks,
)

# A sheet is read whole, into a grid that reaches its furthest cell.
MAX_SHEET_CELLS = 16_000_000
MAX_WORKBOOK_BYTES = 2**30

_PARQUET_BATCH_BYTES = 32 * 2**20
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError)
_CELL_COLUMN = re.compile(rb"""\br\s*=\s*["']([A-Za-z]+)\d""")
_CELL_ROW = re.compile(rb"""\br\s*=\s*["'][A-Za-z]*(\d{1,12})""")


def read_frame(frame: Any, name: str) -> Table:
    if isinstance(frame, pl.LazyFrame):
        frame = frame.collect()
    elif hasattr(frame, "iloc"):
        frame = _from_pandas(frame)
    elif not isinstance(frame, pl.DataFrame):
        raise FileError(f"Expected a path or a pandas or polars data frame; got {type(frame).__name__}.")
    size = max(BATCH_CELLS // max(frame.width, 1), 1)
    batches = (_as_batch(frame.slice(start, size), start) for start in range(0, frame.height, size))
    return Table(name, "data frame", _as_text(frame.clear()).columns, batches)


def read_parquet(source: Source) -> Table:
    with _refusing(source, "Parquet", pl.exceptions.PolarsError, OSError):
        scan = pl.scan_parquet(source.path, glob=False)
        columns = _as_text(scan.head(0).collect()).columns
        rows = scan.select(pl.len()).collect().item()
    check_width(source.name, len(columns))

    def batches() -> Iterator[pl.DataFrame]:
        start, size, unpacked = 0, 1_000, 0
        while start < rows:
            with _refusing(source, "Parquet", pl.exceptions.PolarsError, OSError):
                batch = _as_batch(scan.slice(start, size).collect(), start)
            weight = int(batch.estimated_size()) + 1
            unpacked += weight
            source.check_unpacked(unpacked, source.path.stat().st_size)
            yield batch
            start += size
            size = max(1, min(size * _PARQUET_BATCH_BYTES // weight, BATCH_CELLS // len(columns)))
            source.progress(min(start / rows, 1))

    return Table(source.name, "Parquet", columns, batches())


def read_workbook(source: Source, known: Collection[str]) -> Table:
    sheets: dict[str, Header] = {}
    grid = pl.DataFrame()
    with _refusing(source, "xlsx", *_ZIP_ERRORS, fastexcel.FastExcelError, pl.exceptions.PolarsError):
        _check_workbook(source)
        workbook = fastexcel.read_excel(source.path.read_bytes())

        for sheet in workbook.sheet_names:
            if source.options.sheet in (None, sheet) or len(workbook.sheet_names) == 1:
                cells = workbook.load_sheet(sheet, header_row=None, skip_rows=0, dtypes="string").to_polars()
                cells = cells.select(pl.all().str.strip_chars().fill_null(""))
                if header := find_header(cells.head(HEAD_ROWS).rows(), known):
                    sheets[sheet] = header
                    grid = cells if header.known == max(each.known for each in sheets.values()) else grid
    best = [sheet for sheet, header in sheets.items() if header.known == max(each.known for each in sheets.values())]
    if len(best) != 1:
        raise FileError(
            f"Cannot tell which sheet of {source.name} holds the table. It has: {', '.join(workbook.sheet_names)}."
            f" Name one that has rows with {source.options.sheet_flag}."
        )
    header = sheets[best[0]]
    check_width(source.name, grid.width)
    grid.columns = header.names
    starts = range(header.first_row, grid.height, size := BATCH_CELLS // grid.width)
    batches = (_as_batch(grid.slice(start, size), start) for start in starts)
    table = Table(source.name, f'xlsx, sheet "{best[0]}"', header.names, batches, header.present, spreadsheet=True)
    if len(sheets) > 1:
        table.notes.append(
            f'Read only the sheet "{best[0]}" of {source.name}; {source.options.sheet_flag} names another.'
        )
    return table


def _check_workbook(source: Source) -> None:
    with zipfile.ZipFile(source.path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise FileError(f"{source.name} is a zip archive but not an xlsx workbook. Unpack it, or save it as xlsx.")
        unpacked = sum(member.file_size for member in archive.infolist())
        source.check_unpacked(unpacked, source.path.stat().st_size)
        if unpacked > MAX_WORKBOOK_BYTES:
            raise FileError(f"{source.name} unpacks to over {MAX_WORKBOOK_BYTES:,} bytes. Save it as CSV.")
        for member in archive.infolist():
            rows = columns = 0
            with archive.open(member) as file:
                block = b""
                while more := file.read(2**22):
                    block = block[-64:] + more
                    if b"<sheetData" in block or b":sheetData" in block or rows:
                        rows = max([rows, 1, *map(int, set(_CELL_ROW.findall(block)))])
                        columns = max([columns, *map(_column_number, set(_CELL_COLUMN.findall(block)))])
            if rows * columns > MAX_SHEET_CELLS:
                raise FileError(
                    f"A sheet of {source.name} spans {rows:,} rows by {columns:,} columns, over the limit of"
                    f" {MAX_SHEET_CELLS:,} cells. Save it as CSV."
                )


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**place for place, letter in enumerate(reversed(letters.upper()[:6])))


@contextmanager
def _refusing(source: Source, layout: str, *errors: type[BaseException]) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # Each library written in Rust has its own class for a panic, and none is an Exception.
        if not isinstance(error, errors) and type(error).__name__ != "PanicException":
            raise
        cause = str(error).partition("\n")[0].replace(str(source.path), source.name)
        raise FileError(f"Cannot read {source.name} as {layout}; it may be damaged or cut short: {cause}") from None


def _from_pandas(frame: Any) -> pl.DataFrame:
    """Column by column, since polars' own conversion needs pyarrow."""
    if any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    columns = []
    for position, name in enumerate(distinct_names([str(label) for label in frame.columns])):
        column = frame.iloc[:, position]
        if getattr(column.dtype, "tz", None):
            column = column.dt.tz_convert(None)
        if column.dtype.kind == "M":
            columns.append(pl.Series(name, column.to_numpy().astype("datetime64[ms]")))
        elif column.dtype.kind in "iuf" and not hasattr(column.dtype, "na_value"):
            columns.append(pl.Series(name, column.to_numpy()))
        else:
            cells = column.astype(object).where(column.notna(), None).tolist()
            try:
                columns.append(pl.Series(name, [_cell_text(cell) for cell in cells], pl.String))
            except UnicodeError:
                raise FileError(f"The column {name!r} holds text with half of a surrogate pair.") from None
    return pl.DataFrame(columns)


def _cell_text(cell: Any) -> str | None:
    if cell is None or isinstance(cell, str):
        return cell
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    value = cell.tolist() if hasattr(cell, "tolist") else cell
    return json.dumps(value, default=list) if isinstance(value, list | tuple | set | dict) else str(value)


def _as_batch(frame: pl.DataFrame, start: int) -> pl.DataFrame:
    text = _as_text(frame)
    places = (pl.int_range(pl.len()) + start + 1).alias(LINE), pl.lit(None, pl.String).alias(FAULT)
    return without_blanks(text.with_columns(places), text.columns)


def _as_text(frame: pl.DataFrame) -> pl.DataFrame:
    columns = [part for column in frame for part in _text_columns(column)]
    names = distinct_names([column.name for column in columns])
    return pl.DataFrame([column.alias(name) for column, name in zip(columns, names, strict=True)])


def _text_columns(column: pl.Series) -> Iterator[pl.Series]:
    kind = column.dtype
    if isinstance(kind, pl.Struct):
        for part in column.struct.unnest():
            yield from _text_columns(part.alias(f"{column.name}/{part.name}"))
    elif kind in (pl.Datetime, pl.Date):
        yield column.dt.epoch("ms").cast(pl.Datetime("ms"))
    elif kind.is_float():
        # A column of whole ids turns into floats as soon as one is missing.
        yield column.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    elif kind.is_nested() or kind in (pl.Object, pl.Duration):
        cells = [
            cell if cell is None or not kind.is_nested() else json.dumps(cell, default=str) for cell in column.to_list()
        ]
        yield pl.Series(column.name, map(_cell_text, cells), pl.String)
    else:
        yield column.cast(pl.String, strict=False) if kind != pl.Binary else _binary_text(column)


def _binary_text(column: pl.Series) -> pl.Series:
    """Older writers store text as bytes. Other bytes, such as a UUID, are shown in hexadecimal."""
    try:
        return column.cast(pl.String)
    except pl.exceptions.PolarsError:
        return column.bin.encode("hex")
