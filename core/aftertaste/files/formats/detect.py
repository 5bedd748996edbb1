"""Any file or data frame as a table. The layout is told from the content, never from the name."""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from aftertaste.files.formats.delimited import read_delimited
from aftertaste.files.formats.packing import packing_of
from aftertaste.files.formats.records import read_records
from aftertaste.files.formats.source import Source, Text, open_source
from aftertaste.files.formats.table import FileError, ReadOptions, Table, plain_name
from aftertaste.files.formats.typed import read_frame, read_parquet, read_workbook

_OTHER_FORMATS = frozendict(
    {
        b"\xd0\xcf\x11\xe0": "an old or password-protected Office file",
        b"%PDF-": "a PDF",
        b"7z\xbc\xaf": "a 7-Zip archive",
        b"Rar!\x1a": "a RAR archive",
        b"SQLite format": "a SQLite database",
        b"<?xml": "XML",
        b"<!DOCTYPE": "a web page",
        b"<html": "a web page",
    }
)
_FORMATS = "CSV, TSV, JSON, JSON Lines, xlsx or Parquet, plain or packed with gzip, zip, zstd, bzip2 or xz"


@contextmanager
def open_table(
    source: Any,
    names: Collection[str] = (),
    options: ReadOptions | None = None,
    *,
    name: str | None = None,
    list_names: str = "ratings|reviews|events|data|results",
    progress: Callable[[float], None] = lambda fraction: None,
) -> Iterator[Table]:
    """`source` is a path, "-" for standard input, or a data frame. `names` are column names to look for."""
    if not isinstance(source, str | os.PathLike):
        yield read_frame(source, name or "the data frame")
        return
    name = name or ("standard input" if str(source) == "-" else str(source))
    with open_source(Path(source).expanduser(), name, options or ReadOptions(), progress) as opened:
        yield _read(opened, {plain_name(each) for each in names if not each.isdecimal()}, list_names)


def _read(source: Source, known: Collection[str], list_names: str) -> Table:
    start = source.head(16)
    if start.startswith(b"PAR1") and not start[4:].isalnum():
        return read_parquet(source)
    if start.startswith(b"PK\x03\x04"):
        return read_workbook(source, known)
    if packing_of(start):
        raise FileError(f"{source.name} is packed twice. Unpack it once.")
    if source.head(262).endswith(b"\0ustar"):
        raise FileError(f"{source.name} is a tar archive. Unpack the file wanted.")
    for signature, what in _OTHER_FORMATS.items():
        if start.startswith(signature):
            raise FileError(f"{source.name} is {what}. Save it as {_FORMATS}.")
    text = Text(source)
    with closing(text.blocks()) as blocks:
        head = next(blocks, "")
    if head[:1000].count("\0") > 2:
        raise FileError(f"{source.name} is not text. Save it as {_FORMATS}, or name its encoding with --encoding.")
    table = read_records(text, head, list_names) or read_delimited(text, head, known)
    if not text.encoding.lower().startswith("utf") and not source.options.encoding:
        table.layout += f", in {text.encoding}"
    return table
