"""The account of reading one file: how it was understood, and which rows were left out and why."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from aftertaste.files.formats.table import LINE, FileError, Table
from aftertaste.files.spool import Spool
from aftertaste.files.summary import FileAccount, Rejected

# Which rows are bad, why, and the cell to show.
Check = tuple[pl.Expr, str | pl.Expr, pl.Expr]

ERASED = "the user was erased"

_EXAMPLES_PER_REASON = 3
_SHOWN_CHARACTERS = 80


@dataclass
class Reading:
    name: str
    layout: str
    found_columns: list[str]
    columns: dict[str, str]
    notes: list[str]
    rows: int = 0
    # Rows with the key of another row of the file, and the same or another value.
    repeated: int = 0
    conflicts: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    examples: list[Rejected] = field(default_factory=list)

    @classmethod
    def of(cls, table: Table, columns: dict[str, str]) -> Reading:
        return cls(table.name, table.layout, table.columns, columns, table.notes)

    @property
    def rejected(self) -> int:
        return self.reasons.total()

    def reject(self, batch: pl.DataFrame, rejects: Spool) -> None:
        """Record rows that have LINE, `reason` and the `value` at fault."""
        value = pl.col("value").str.head(_SHOWN_CHARACTERS).str.replace_all("\0", "\ufffd")
        rows = batch.select(pl.lit(self.name).alias("file"), pl.col(LINE).alias("line"), "reason", value)
        for (reason,), alike in rows.group_by("reason", maintain_order=True):
            wanted = max(_EXAMPLES_PER_REASON - self.reasons[reason], 0)
            self.examples += [Rejected(*row) for row in alike.drop("file").head(wanted).rows()]
            self.reasons[reason] += alike.height
        rejects.add(rows)

    def account(self) -> FileAccount:
        reasons = dict(self.reasons.most_common())
        return FileAccount(
            self.name, self.layout, self.found_columns, self.columns, self.rows, reasons, self.examples, self.notes
        )

    def refuse_if_mostly_bad(self) -> None:
        if not self.rows:
            raise FileError(f"{self.name} has no rows below its header.")
        if 2 * (bad := self.rejected - self.reasons[ERASED]) > self.rows:
            account = self.account()
            raise FileError(
                f"{self.name} is refused as a whole, since {bad:,} of its {self.rows:,} rows are bad:"
                f" {'; '.join(account.rejections())}. It was read as {self.layout}, with {account.mapping()}."
            )


def with_first_fault(batch: pl.DataFrame, checks: Sequence[Check]) -> pl.DataFrame:
    """Adds the `reason` and `value` of the first check that each row fails; null where it passes them all."""
    reason = value = pl.lit(None, pl.String)
    failed = batch.select(bad.any().alias(str(number)) for number, (bad, _, _) in enumerate(checks)).row(0)
    for bad, why, cell in reversed(list(itertools.compress(checks, failed))):
        reason = pl.when(bad).then(pl.lit(why) if isinstance(why, str) else why).otherwise(reason)
        value = pl.when(bad).then(cell.cast(pl.String)).otherwise(value)
    return batch.with_columns(reason=reason, value=value)
