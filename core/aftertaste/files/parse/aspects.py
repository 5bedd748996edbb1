"""A rating's named aspects, from a column each or from one column of JSON, as the JSON that the store keeps."""

import json
from contextlib import suppress

import polars as pl

from aftertaste.files.parse.cells import map_distinct, scores
from aftertaste.files.parse.columns import ASPECT
from aftertaste.files.parse.scales import Scaling
from aftertaste.values import check_id


def read_aspects(batch: pl.DataFrame, scaling: Scaling) -> pl.Series | None:
    """Aspects move to the deployment's scale with their rating. One that is not a number is left out."""
    named = [column for column in batch.columns if column.startswith(ASPECT)]
    if not named and "aspects" not in batch.columns:
        return None
    parts = [pl.col("aspects") if "aspects" in batch.columns else pl.lit(None, pl.String).alias("aspects")]
    for column in named:
        value, top = scores(batch[column].cast(pl.String))
        parts.append(scaling.as_written(pl.lit(value), pl.lit(top)).alias(column))
    low, high = pl.select(low=scaling.as_stored(pl.lit(0.0)), high=scaling.as_stored(pl.lit(1e6))).row(0)

    def encode(row: str) -> str | None:
        cells = json.loads(row)
        aspects = _from_json(cells.pop("aspects"))
        aspects |= {name.removeprefix(ASPECT): value for name, value in cells.items() if value is not None}
        if scaling.written != scaling.stored:
            aspects = {name: round(low + value * (high - low) / 1e6, 5) for name, value in aspects.items()}
        return json.dumps(aspects, sort_keys=True, separators=(",", ":")) if aspects else None

    return map_distinct(batch.select(pl.struct(parts).struct.json_encode()).to_series(), encode).alias("aspects")


def _from_json(text: str | None) -> dict[str, float]:
    with suppress(ValueError, RecursionError):
        if isinstance(aspects := json.loads(text or "{}", parse_int=float), dict):
            usable = ((name, value) for name, value in aspects.items() if isinstance(value, float))
            return {check_id(name): value for name, value in usable if abs(value) < float("inf")}
    return {}
