"""Tables out to CSV or Parquet, a batch at a time. In CSV, users' text stays text in a spreadsheet."""

import errno
import gzip
import io
import os
import re
import sys
import tempfile
from collections.abc import Generator, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.errors import AftertasteError

type Frame = pl.DataFrame | Mapping[str, Any]

# Apostrophes before a formula sign get one more, so that reading back can always take one off.
_FORMULA = r"'*[\s=+\-@＝＋－＠]"
_SEPARATORS = frozendict({".csv": ",", ".tsv": "\t"})


def escape_formulas(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^({_FORMULA})", "'${1}")


def unescape_formulas(text: pl.Expr) -> pl.Expr:
    return text.str.replace(f"^'({_FORMULA})", "${1}")


def csv_bytes(frame: Frame, *, header: bool = True, separator: str = ",") -> bytes:
    table = pl.DataFrame(frame).with_columns(pl.col(pl.List(pl.String)).list.join("|"))
    table = table.with_columns(pl.col(pl.Categorical, pl.Enum).cast(pl.String))
    table = table.with_columns(escape_formulas(pl.col(pl.String)))
    # Readers trim bare cells, and a spreadsheet set to another separator would start a new cell inside one.
    fragile = any(cells.str.contains(r"\s$|[;\t]").any() for cells in table.select(pl.col(pl.String)))
    buffer = io.BytesIO()
    table.write_csv(
        buffer,
        include_header=header,
        separator=separator,
        quote_style="non_numeric" if fragile else "necessary",
        datetime_format="%Y-%m-%dT%H:%M:%S%.fZ",
    )
    return buffer.getvalue()


def write_table(path: Path | str, frames: Frame | Iterable[Frame]) -> int:
    """Write one frame or several with the same columns, and count the rows. The file appears whole or not at all."""
    # After a failure, a generator has to let go of its connection while the database is still open.
    with closing(frames) if isinstance(frames, Generator) else nullcontext():
        return _write(path, map(pl.DataFrame, [frames] if isinstance(frames, pl.DataFrame | Mapping) else frames))


def _write(path: Path | str, batches: Iterable[pl.DataFrame]) -> int:
    if str(path) == "-":
        return _write_csv(sys.stdout.buffer, batches, ",")
    path = Path(path)
    name = path.name.lower()
    separator = _SEPARATORS.get(Path(name.removesuffix(".gz")).suffix)
    if separator is None and not name.endswith(".parquet"):
        raise AftertasteError(f"Cannot tell the format from the name {path}: end it in .csv, .csv.gz or .parquet.")
    with draft_of(path) as draft:
        if separator is None:
            return _write_parquet(draft, batches)
        with gzip.open(draft, "wb", compresslevel=4) if name.endswith(".gz") else draft.open("wb") as file:
            return _write_csv(file, batches, separator)


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix=".aftertaste-", dir=path.parent) as folder:
            draft = Path(folder, path.name)
            yield draft
            draft.replace(path)
    except (OSError, pl.exceptions.PolarsError) as error:
        if not (cause := write_failure(error)):
            raise
        raise AftertasteError(f"Cannot write {path}: {cause}.") from None


def write_failure(error: Exception) -> str | None:
    """What the system refused, if it did. Polars has the error's number only in its text."""
    quoted = re.search(r"\(os error (\d+)\)", str(error))
    number = int(quoted[1]) if quoted else getattr(error, "errno", None)
    if number in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return f"the disk is full, or a limit on its use is reached ({os.strerror(number or 0)})"
    return os.strerror(number) if number else str(error) if isinstance(error, OSError) else None


def _write_csv(file: Any, batches: Iterable[pl.DataFrame], separator: str) -> int:
    rows = 0
    for number, batch in enumerate(batches):
        file.write(csv_bytes(batch, header=number == 0, separator=separator))
        rows += batch.height
    file.flush()
    return rows


def _write_parquet(draft: Path, batches: Iterable[pl.DataFrame]) -> int:
    rows, parts = 0, []
    for number, batch in enumerate(batches):
        parts.append(draft.with_name(f"{number}.part"))
        batch.write_parquet(parts[-1], compression="lz4")
        rows += batch.height
    (pl.scan_parquet(parts, glob=False) if parts else pl.LazyFrame()).sink_parquet(draft)
    return rows
