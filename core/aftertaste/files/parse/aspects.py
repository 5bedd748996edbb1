"""A rating's named aspects, from a column each or from one column of JSON, as the JSON that the store keeps."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import suppress

import polars as pl

from aftertaste.files.parse.cells import map_distinct, scores
from aftertaste.files.parse.roles import ASPECT
from aftertaste.files.parse.scales import ScaleSniffer, Scaling
from aftertaste.model.data.scale import Scale
from aftertaste.values import check_id


def aspect_scales(batches: Iterable[pl.DataFrame], ratings: ScaleSniffer, scaling: Scaling) -> dict[str, Scale]:
    """For a file that is being converted, the scale that each aspect is converted from."""
    if scaling.written == scaling.stored:
        return {}
    sniffers: defaultdict[str, ScaleSniffer] = defaultdict(ScaleSniffer)
    for batch in batches:
        if (rows := _rows(batch, scaling)) is None:
            continue
        values: defaultdict[str, list[float]] = defaultdict(list)
        for row, count in rows.value_counts().rows():
            for name, value in _aspects_in(row).items():
                values[name] += [value] * count
        for name, each in values.items():
            sniffers[name].add(pl.Series(each), pl.Series(dtype=pl.Float64))
    own = {name: sniffer.own_scale(ratings, scaling.written) or scaling.written for name, sniffer in sniffers.items()}
    return {
        name: scaling.stored if scale.high == scaling.stored.high != scaling.written.high else scale
        for name, scale in own.items()
    }


def read_aspects(batch: pl.DataFrame, scaling: Scaling, scales: Mapping[str, Scale]) -> pl.Series | None:
    """On the deployment's scale. An aspect that is not a number is left out."""
    if (rows := _rows(batch, scaling)) is None:
        return None
    stored = scaling.stored

    def converted(value: float, scale: Scale | None) -> float:
        if scale is None or scale == stored:
            return value
        return round(stored.low + (value - scale.low) * (stored.high - stored.low) / (scale.high - scale.low), 5)

    def encode(row: str) -> str | None:
        aspects = {name: converted(value, scales.get(name)) for name, value in _aspects_in(row).items()}
        return json.dumps(aspects, sort_keys=True, separators=(",", ":")) if aspects else None

    return map_distinct(rows, encode).alias("aspects")


def _rows(batch: pl.DataFrame, scaling: Scaling) -> pl.Series | None:
    """Each row's cells as one text, so that rows that are alike are worked out once."""
    named = [column for column in batch.columns if column.startswith(ASPECT)]
    if not named and "aspects" not in batch.columns:
        return None
    parts = [pl.col("aspects") if "aspects" in batch.columns else pl.lit(None, pl.String).alias("aspects")]
    for column in named:
        value, top = scores(batch[column].cast(pl.String))
        parts.append(scaling.as_written(pl.lit(value), pl.lit(top)).alias(column))
    return batch.select(pl.struct(parts).struct.json_encode()).to_series()


def _aspects_in(row: str) -> dict[str, float]:
    cells = json.loads(row)
    aspects = _from_json(cells.pop("aspects"))
    return aspects | {name.removeprefix(ASPECT): value for name, value in cells.items() if value is not None}


def _from_json(text: str | None) -> dict[str, float]:
    with suppress(ValueError, RecursionError):
        if isinstance(aspects := json.loads(text or "{}", parse_int=float), dict):
            usable = ((name, value) for name, value in aspects.items() if isinstance(value, float))
            return {check_id(name): value for name, value in usable if abs(value) < float("inf")}
    return {}
