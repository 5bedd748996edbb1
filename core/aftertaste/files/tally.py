"""What is counted while one file is read: how it was understood, and which rows were left out and why."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from aftertaste.files.formats.table import LINE, FileError, Table
from aftertaste.files.spool import Spool
from aftertaste.files.summary import FileAccount, Rejected

ERASED = "the user was erased"
ANONYMOUS = "the user is anonymous"
UNRATED = "not rated"
NO_RATING = "no rating"

_EXAMPLES_PER_REASON = 3
_SHOWN_CHARACTERS = 80


@dataclass
class Tally:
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
    sample: list[dict[str, Any]] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, table: Table, columns: dict[str, str]) -> Tally:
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

    def show(self, row: Mapping[str, Any]) -> None:
        """Add a row, as it will be stored, to the sample."""
        shown = {name: value for name, value in row.items() if value is not None}
        if len(text := shown.get("text", "")) > _SHOWN_CHARACTERS:
            shown["text"] = text[:_SHOWN_CHARACTERS] + "..."
        self.sample.append(shown)

    def account(self) -> FileAccount:
        reasons = dict(self.reasons.most_common())
        return FileAccount(
            self.name,
            self.layout,
            self.found_columns,
            self.columns,
            self.rows,
            reasons,
            self.examples,
            self.notes,
            self.sample,
            self.attributes,
        )

    def refuse_if_mostly_bad(self) -> None:
        if not self.rows:
            raise FileError(f"{self.name} has no rows below its header.")
        unwanted = sum(self.reasons[reason] for reason in (ERASED, ANONYMOUS, UNRATED))
        if 2 * (bad := self.rejected - unwanted) > self.rows - unwanted:
            account = self.account()
            blanks = 2 * self.reasons[NO_RATING] > bad
            remedy = " If an empty cell means not rated, say so with --unrated ''." if blanks else ""
            raise FileError(
                f"{self.name} is refused as a whole, since {bad:,} of its {self.rows:,} rows are bad:"
                f" {'; '.join(account.rejections())}. It was read as {self.layout}, with {account.mapping()}.{remedy}"
            )
