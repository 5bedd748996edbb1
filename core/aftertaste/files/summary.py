"""What an import reports, for programs and for people."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

# The paper's threshold for a history long enough to show a change of level.
ENOUGH_HISTORY = 50
SAMPLE_ROWS = 3
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Rejected:
    line: int
    reason: str
    value: str | None


@dataclass(frozen=True)
class FileAccount:
    """How one file was understood.

    `columns` gives each role's column, `examples` a few rejected rows of each reason, and `sample` the first rows as
    they are stored. `attributes` gives the type of each of an items file's.
    """

    name: str
    layout: str
    found_columns: list[str]
    columns: dict[str, str]
    rows: int
    reasons: dict[str, int]
    examples: list[Rejected]
    notes: list[str]
    sample: list[dict[str, Any]]
    attributes: dict[str, str]

    def rejections(self) -> Iterator[str]:
        for reason, count in self.reasons.items():
            examples = (each for each in self.examples if each.reason == reason)
            places = [f"line {each.line:,}" + (f": {each.value!r}" if each.value else "") for each in examples]
            yield f"{reason}: {count:,} ({', '.join(places)}{', ...' if count > len(places) else ''})"

    def mapping(self) -> str:
        return ", ".join(f"{role}={column!r}" for role, column in self.columns.items())


@dataclass(frozen=True)
class Summary:
    """Each row of the ratings file is one of `imported`, `repeated`, `conflicts`, `protected` and `rejected`."""

    dry_run: bool
    import_id: int | None
    imported: int
    corrected: int
    repeated: int
    conflicts: int
    protected: int
    rejected: int
    users: int
    items: int
    users_with_history: int
    first: str | None
    last: str | None
    scale: str | None
    scale_inferred: bool
    items_added: int
    items_changed: int
    items_protected: int
    events_imported: int
    events_repeated: int
    events_protected: int
    events_rejected: int
    ratings_file: FileAccount | None
    items_file: FileAccount | None
    events_file: FileAccount | None

    def __str__(self) -> str:
        # Users' text must not drive the terminal.
        return "\n".join("".join(c if c.isprintable() else repr(c)[1:-1] for c in line) for line in self._lines())

    def _lines(self) -> Iterator[str]:
        for file in filter(None, (self.ratings_file, self.items_file, self.events_file)):
            yield f"{file.name}: {file.rows:,} rows of {file.layout}"
            yield f"  Columns: {file.mapping()}"
            if file.attributes:
                yield "  Attributes: " + ", ".join(f"{name} ({kind})" for name, kind in file.attributes.items())
            for row in file.sample:
                text = ", ".join(f"{name}={value!r}" for name, value in row.items())
                yield f"  Row: {text[:_SHOWN_CHARACTERS]}{'...' if len(text) > _SHOWN_CHARACTERS else ''}"
            yield from (f"  {note}" for note in file.notes)
            yield from (f"  Rejected, {rejection}" for rejection in file.rejections())
        yield ""
        undone = "were left as the API changed them (--overwrite replaces them)"
        if self.ratings_file:
            counts = {
                "replaced a stored value": self.corrected,
                "repeated": self.repeated,
                "conflicted with another row, whose higher rating was kept": self.conflicts,
                undone: self.protected,
                "rejected": self.rejected,
            }
            yield self._outcome(self.imported, "ratings", counts)
            yield f"Scale: {self.scale}" + (
                ", inferred from the ratings (--scale sets it)" if self.scale_inferred else ""
            )
            if self.first and self.last:
                yield f"Dates: {self.first[:10]} to {self.last[:10]}"
            yield (
                f"Users: {self.users:,}, of whom {self.users_with_history:,} have {ENOUGH_HISTORY} or more ratings"
                " here, enough to show a change of level"
            )
        if self.events_file:
            counts = {"repeated": self.events_repeated, undone: self.events_protected, "rejected": self.events_rejected}
            yield self._outcome(self.events_imported, "events", counts)
        rated = f"{self.items:,} rated, " if self.ratings_file else ""
        protected = f", {self.items_protected:,} {undone}" if self.items_protected else ""
        yield f"Items: {rated}{self.items_added:,} new, {self.items_changed:,} changed{protected}"
        if self.dry_run:
            yield "This was a dry run: nothing was stored."
        elif self.import_id:
            yield f"This is import {self.import_id}; `aftertaste imports undo` takes it back."

    def _outcome(self, imported: int, what: str, counts: dict[str, int]) -> str:
        others = "".join(f"; {count:,} {fate}" for fate, count in counts.items() if count)
        return f"{'Would import' if self.dry_run else 'Imported'} {imported:,} {what}{others}."
