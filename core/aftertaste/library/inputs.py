"""What a question to the library brings: ids, a moment, a newcomer's ratings, or pairs to predict."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import date, datetime
from numbers import Real
from typing import Any, TypedDict

import numpy as np
import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.detect import open_table
from aftertaste.files.parse.columns import match_columns
from aftertaste.files.parse.roles import RATING_ROLES, vocabulary
from aftertaste.files.parse.times import parse_times
from aftertaste.model.data.ratings import History
from aftertaste.model.data.scale import Scale
from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.filters import Filters
from aftertaste.queries.where import parse_conditions
from aftertaste.values import parse_time

type Moment = str | int | float | date | np.datetime64 | None


class ListFilters(TypedDict, total=False):
    category: Any
    exclude_category: Any
    exclude: Any
    candidates: Any
    where: Any  # such as "abv<=7"


def id_text(value: object) -> str:
    """Ids are text, and a number stands for the text that it would have in a data frame: 7 and 7.0 for "7"."""
    return str(int(value)) if isinstance(value, float | np.floating) and value.is_integer() else str(value)


def listed(values: object) -> list[str]:
    """One id or name, or several."""
    several = values if isinstance(values, Iterable) and not isinstance(values, str) else [values]
    return [id_text(value) for value in several]


def given_filters(given: ListFilters) -> Filters:
    if unknown := given.keys() - ListFilters.__optional_keys__:
        raise TypeError(f"got an unexpected keyword argument {min(unknown)!r}")
    values = {name: listed(value) for name, value in given.items() if value is not None}
    return Filters(
        values.get("category"),
        values.get("exclude_category", ()),
        values.get("exclude", ()),
        values.get("candidates"),
        parse_conditions(values.get("where", ())),
    )


def milliseconds(at: Moment) -> int | None:
    if at is None:
        return None
    if at != at:
        raise AftertasteError(f"at must be a time; got {at}.")
    if isinstance(at, np.datetime64):
        at = str(at.astype("datetime64[ms]"))
    elif isinstance(at, date) and not isinstance(at, datetime):
        at = at.isoformat()
    return parse_time(at.item() if isinstance(at, np.generic) else at, future=True)


def read_columns(
    source: Any, required: list[str], optional: list[str], given: Mapping[str, str] | None = None
) -> pl.DataFrame:
    """Some of a ratings table's columns, under their roles' names."""
    roles = [replace(role, required=role.name in required) for role in RATING_ROLES if role.name in required + optional]
    with open_table(source, vocabulary(roles)) as table:
        found = match_columns(table, roles, given, flag="columns=")
        frame = table.read().select(pl.col(column).alias(role) for role, column in found.items())
    if hasattr(source, "shape") and len(frame) != len(source):
        raise AftertasteError(f"{table.name.capitalize()} has empty rows.")
    for role in frame.columns:
        if frame[role].has_nulls():
            raise AftertasteError(f"Row {frame[role].is_null().arg_true()[0] + 1:,} of {table.name} has no {role}.")
    return frame


def given_history(ratings: Any, catalogue: Catalogue, scale: Scale, moment: int) -> History:
    """From {item: rating} or a data frame. Without times, the ratings count as just made, in the order given."""
    times = None
    if hasattr(ratings, "columns"):
        frame = read_columns(ratings, ["item", "rating"], ["time", "user"])
        if "user" in frame and frame["user"].n_unique() > 1:
            raise AftertasteError(f"A history is one person's ratings, and these are by {frame['user'].n_unique():,}.")
        ids, values = frame["item"].to_list(), frame["rating"].cast(pl.Float64, strict=False).to_list()
        times = parse_times(frame["time"]) if "time" in frame else None
        if times is not None and times.has_nulls():
            raise AftertasteError(f"Cannot read the time {frame['time'].filter(times.is_null())[0]!r}.")
    else:
        ids, values = [id_text(item) for item, _ in ratings.items()], [value for _, value in ratings.items()]
    for item, value in zip(ids, values, strict=True):
        if isinstance(value, bool) or not isinstance(value, Real) or float(value) not in scale:
            raise AftertasteError(f"The rating of {item!r} must be a number on the scale {scale}; got {value!r}.")

    nums = catalogue.nums(listed(ids))
    if not (known := nums >= 0).all():
        unknown = f"{(~known).sum():,} item(s) that the model does not have, such as {ids[known.argmin()]!r}"
        warnings.warn(f"Ignored {unknown}.", stacklevel=4)
    time = moment + np.arange(-len(ids), 0) if times is None else times.to_numpy()
    return History(nums[known], np.array(values, np.float32)[known], time[known].astype(np.int64))
