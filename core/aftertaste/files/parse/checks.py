"""Finding the rows that cannot be used, and the reason for each."""

import itertools
from collections.abc import Sequence

import polars as pl

# Which rows are bad, why, and the cell to show.
type Check = tuple[pl.Expr, str | pl.Expr, pl.Expr]


def with_first_fault(batch: pl.DataFrame, checks: Sequence[Check]) -> pl.DataFrame:
    """Adds the `reason` and `value` of the first check that each row fails; null where it passes them all."""
    reason = value = pl.lit(None, pl.String)
    failed = batch.select(bad.any().alias(str(number)) for number, (bad, _, _) in enumerate(checks)).row(0)
    for bad, why, cell in reversed(list(itertools.compress(checks, failed))):
        reason = pl.when(bad).then(pl.lit(why) if isinstance(why, str) else why).otherwise(reason)
        value = pl.when(bad).then(cell.cast(pl.String)).otherwise(value)
    return batch.with_columns(reason=reason, value=value)
