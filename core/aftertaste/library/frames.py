"""Results come back as the kind of data frame that went in."""

from collections.abc import Iterable, Mapping
from functools import cache
from itertools import batched
from typing import Any, Literal, get_type_hints

import polars as pl
lazy import pandas as pd  # needed only by those who ask for its frames

from aftertaste.errors import AftertasteError
lazy from aftertaste.queries.rows import flat

type Frames = Literal["pandas", "polars"]
# A pandas or a polars data frame.
type Frame = Any

_ROWS_AT_ONCE = 50_000  # as dicts, rows take many times the memory


def kind_of(source: object, asked: Frames | None = None) -> Frames:
    if asked not in (None, "pandas", "polars"):
        raise AftertasteError(f"frames is 'pandas' or 'polars'; got {asked!r}.")
    return asked or ("pandas" if hasattr(source, "iloc") else "polars")


def as_kind(frame: pl.DataFrame, kind: Frames) -> Frame:
    if kind == "polars":
        return frame

    def convert(column: pl.Series) -> Any:
        """Polars' own conversion needs pyarrow."""
        if column.dtype == pl.Datetime:
            return pd.to_datetime(column.to_numpy(), utc=True)
        return column.to_list() if column.dtype == pl.List else column.to_numpy()

    return pd.DataFrame({column.name: convert(column) for column in frame})


def table(rows: Iterable[Mapping[str, Any]], kind: type) -> pl.DataFrame:
    """Rows of a TypedDict, whose fields give the columns their types even when there are no rows."""
    schema = _schema(kind)
    parts = [
        pl.DataFrame([pl.Series(name, [row[name] for row in part], dtype) for name, dtype in schema.items()])
        for part in batched(map(flat, rows) if "attributes" in schema else rows, _ROWS_AT_ONCE, strict=False)
    ]
    return pl.concat(parts) if parts else schema.to_frame()


@cache
def _schema(kind: type) -> pl.Schema:
    """As `flat` leaves a row. What describes the item comes last."""
    types = get_type_hints(kind)
    if "verdict" in types:
        types["verdict"] = str
    if "because" in types:
        types |= {"because": str, "because_item": str, "because_category": str}
    if "attributes" in types:
        last = {"ratings": int, "mean_rating": float, "categories": str, "attributes": str}
        types = {name: each for name, each in types.items() if name not in last} | last
    return pl.Schema(types)
