"""Results come back as the kind of data frame that went in."""

from typing import Any, Literal

import numpy as np
import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.model.kernels.arrays import Longs

Frames = Literal["pandas", "polars"]
# A pandas or a polars data frame.
Frame = Any


def kind_of(source: object, asked: Frames | None = None) -> Frames:
    if asked not in (None, "pandas", "polars"):
        raise AftertasteError(f"frames is 'pandas' or 'polars'; got {asked!r}.")
    return asked or ("pandas" if hasattr(source, "iloc") else "polars")


def as_kind(frame: pl.DataFrame, kind: Frames) -> Frame:
    if kind == "polars":
        return frame
    import pandas as pd

    def convert(column: pl.Series) -> Any:
        """Polars' own conversion needs pyarrow."""
        if column.dtype == pl.Datetime:
            return pd.to_datetime(column.to_numpy(), utc=True)
        return column.to_list() if column.dtype == pl.List else column.to_numpy()

    return pd.DataFrame({column.name: convert(column) for column in frame})


def instants(times: Longs) -> pl.Series:
    return pl.Series(np.asarray(times)).cast(pl.Datetime("ms", "UTC"))
