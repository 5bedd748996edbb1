"""Event logs: a row for each event, or a row for each sequence with all its events in one cell."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from aftertaste.files.formats.detect import open_table
from aftertaste.files.formats.table import FAULT, LINE, FileError, ReadOptions, Table
from aftertaste.files.parse.columns import match_columns
from aftertaste.files.parse.doubts import columns_error
from aftertaste.files.parse.roles import Role, vocabulary
from aftertaste.files.parse.times import DateOrder, parse_times
from aftertaste.model.stages.sequences import Sequences

MOST_KINDS = 10_000
RARE_EVENTS = "(rare events)"

_ROLES = (
    Role(
        "sequence",
        (
            "sequence id|case id|case|case:concept:name|trace id|trace|journey id",
            "session id|session|visit id|encounter id|ticket id|order id",
            "user id|user|patient id|patient|customer id|customer|student id|student|visitor id|member id|username",
            "sequence",
        ),
        required=False,
    ),
    Role(
        "event",
        (
            "activity|activity name|concept:name|event|event name",
            "event type|action|task",
            "page|url|screen|article|diagnosis|item|item id|product|product id",
        ),
        required=False,
    ),
    Role("path", ("path|events|activities|variant",), required=False),
    Role(
        "time",
        (
            "timestamp|time:timestamp|datetime|event time|event timestamp|occurred at|ts",
            "time|date|event date|created at",
            "start timestamp|start time|start date|started at|start",
            "complete timestamp|end timestamp|end time|end date|completed at",
        ),
        required=False,
    ),
    Role("position", ("position|step|step number|event number|event order",), required=False),
)
_PATH_SEPARATORS = ("->", "→", ";", "|", ">", ",")
_ORDER = "\0order"


@dataclass(frozen=True)
class EventLog:
    """`rows` has sequence, position, event and, as the file wrote it, any time. It is aligned with `sequences`."""

    rows: pl.DataFrame
    sequences: Sequences
    kinds: list[str]
    columns: dict[str, str]
    rejected: dict[str, int]
    notes: list[str] = field(default_factory=list)


def read_events(
    source: Any,
    columns: Mapping[str, str] | None = None,
    separator: str | None = None,
    dates: DateOrder | None = None,
    options: ReadOptions | None = None,
) -> EventLog:
    """`source` is a path or a data frame. `separator` parts the events of a path cell."""
    named = [column for column in (columns or {}).values() if column and not column.isdecimal()]
    with open_table(source, [*vocabulary(_ROLES), *named], options) as table:
        found = _match(table, columns or {})
        wanted = [pl.col(column).alias(role) for role, column in found.items()]
        batches = [batch.select(*wanted, LINE, FAULT) for batch in table.batches]
    if not any(len(batch) for batch in batches):
        raise FileError(f"{table.name} has no events.")
    rows, notes = pl.concat(batches, how="vertical_relaxed"), list(table.notes)
    rows = rows.with_columns(pl.col(role).cast(pl.String) for role in ("sequence", "event", "path") if role in found)

    # In a web server's log, a session has many rows and `path` is the page.
    if "path" in found and "sequence" in found and not separator and _is_page_column(rows):
        rows, found["event"] = rows.rename({"path": "event"}), found.pop("path")
    if "path" in found:
        found = {role: column for role, column in found.items() if role in ("sequence", "path")}
        if "sequence" in found and (rows["sequence"].has_nulls() or rows["sequence"].is_duplicated().any()):
            notes.append(f"The column {found.pop('sequence')!r} does not tell the paths apart, so they are numbered.")
        if "sequence" not in found:
            rows = rows.with_columns(sequence=pl.int_range(1, pl.len() + 1))
        rows, rejected = _keep_sound(rows, ["path"], table.name, notes)
        rows = _unpack(rows, separator, table)
    else:
        if "time" in found:
            rows = rows.with_columns(_moments(rows["time"], dates).alias(_ORDER))
            found.pop("position", None)
        elif "position" in found:
            rows = rows.with_columns(pl.col("position").cast(pl.Float64, strict=False).fill_nan(None).alias(_ORDER))
        else:
            rows = rows.with_row_index(_ORDER)
            notes.append("No time column was found, so events are taken in the file's order (see --columns time=).")
        rows, rejected = _keep_sound(rows, list(found), table.name, notes)
        rows = rows.with_columns(_tidy(pl.col("event")))
        # By event too, so that the order of the file's rows changes nothing.
        rows = rows.sort("sequence", _ORDER, "event")
    return _log(rows, found, rejected, notes)


def _match(table: Table, given: Mapping[str, str]) -> dict[str, str]:
    given = {"event": "", "sequence": "", **given} if given.get("path") else given
    found = match_columns(table, _ROLES, given)
    if "sequence" in found and "event" in found:
        found.pop("path", None)
    elif "path" in found:
        found.pop("event", None)
    else:
        missing = " or the ".join(role for role in ("sequence", "event") if role not in found)
        raise columns_error(
            table,
            f"No column is clearly the {missing}.",
            "Say which with --columns sequence=COLUMN,event=COLUMN,time=COLUMN or, where one cell holds a whole "
            "sequence, --columns path=COLUMN.",
        )
    if len(set(found.values())) < len(found):
        raise columns_error(table, "One column is given two roles.", "Correct --columns.")
    return found


def _tidy(event: pl.Expr) -> pl.Expr:
    """Differences that nobody can see, such as a no-break space, make no new kind of event."""
    return event.str.normalize("NFC").str.replace_all(r"\s+", " ").str.strip_chars()


def _is_page_column(rows: pl.DataFrame) -> bool:
    return _separator_of(rows["path"]) is None and rows["sequence"].is_duplicated().any()


def _separator_of(paths: pl.Series) -> str | None:
    """The mark that most paths have, if a fair share do."""
    cells = {mark: int(paths.str.contains(mark, literal=True).sum()) for mark in _PATH_SEPARATORS}
    best = max(cells, key=cells.__getitem__)
    return best if cells[best] > 0.25 * paths.count() else None


def _moments(time: pl.Series, dates: DateOrder | None) -> pl.Series:
    moments = parse_times(time, dates)
    # Only the order matters, so numbers that are no kind of date, such as minutes since admission, will do as well.
    if (
        time.dtype == pl.String
        and (numbers := time.cast(pl.Float64, strict=False).fill_nan(None)).count() > moments.count()
    ):
        return numbers
    return moments


def _keep_sound(
    rows: pl.DataFrame, roles: list[str], name: str, notes: list[str]
) -> tuple[pl.DataFrame, dict[str, int]]:
    faults = [pl.col(FAULT), *(pl.when(pl.col(role).is_null()).then(pl.lit(f"no {role}")) for role in roles)]
    if "time" in roles or "position" in roles:
        faults.append(pl.when(pl.col(_ORDER).is_null()).then(pl.lit(f"unreadable {roles[-1]}")))
    rows = rows.with_columns(pl.coalesce(faults))
    bad = rows.drop_nulls(FAULT).group_by(FAULT).agg(pl.len(), pl.col(LINE).min()).sort(LINE).rows()
    said = [f"{count:,} row(s) with {fault}, the first on line {line:,}" for fault, count, line in bad]
    if 2 * sum(count for _, count, _ in bad) > len(rows):
        raise FileError(f"Most rows of {name} cannot be used: {'; '.join(said)}. Check the columns (--columns).")
    notes += [f"Left out {each}." for each in said]
    return rows.filter(pl.col(FAULT).is_null()), {fault: count for fault, count, _ in bad}


def _unpack(rows: pl.DataFrame, separator: str | None, table: Table) -> pl.DataFrame:
    """A row for each event."""
    path = pl.col("path")
    if not separator and rows["path"].str.contains(r"(?s)^\[.*\]$").all():
        events = path.str.json_decode(pl.List(pl.String))
    elif separator := separator or _separator_of(rows["path"]):
        events = path.str.split(separator)
    else:
        raise columns_error(
            table,
            "Its paths do not seem to hold several events each.",
            "Say what parts them with --separator or, for one event a row, use --columns sequence=COLUMN,event=COLUMN.",
        )
    try:
        rows = rows.sort("path", "sequence").select("sequence", event=events).explode("event")
    except pl.exceptions.ComputeError:
        raise FileError(f"The paths in {table.name} are in brackets but are not JSON lists. Use --separator.") from None
    rows = rows.with_columns(_tidy(pl.col("event"))).filter(pl.col("event") != "")
    if rows.is_empty():
        raise FileError(f"{table.name} has no events.")
    return rows.with_row_index(_ORDER)


def _log(rows: pl.DataFrame, found: dict[str, str], rejected: dict[str, int], notes: list[str]) -> EventLog:
    def repeats(column: str) -> pl.Series:
        return rows[column].eq_missing(rows[column].shift())

    continues = repeats("sequence")
    starts, tied = np.append((~continues).arg_true().to_numpy(), len(rows)), (continues & repeats(_ORDER)).to_numpy()
    if tied.sum() > 0.5 * int(continues.sum()):
        notes.append(
            "Most events have the same time as the one before, and such events share a stage. "
            "To go by the file's order instead, pass --columns time=."
        )
    common = rows.group_by("event").len().sort("len", "event", descending=[True, False])["event"]
    folded = common.str.normalize("NFKC").str.to_lowercase().str.strip_chars_end(".")
    if (twins := folded.filter(folded.is_duplicated())).len():
        one, other = common.filter(folded == twins[0]).head(2)
        notes.append(f"Events that are spelled almost alike, such as {one!r} and {other!r}, count as different.")
    kinds = common.head(MOST_KINDS)
    event = rows["event"].replace_strict(kinds, pl.int_range(len(kinds), eager=True), default=len(kinds))
    names = kinds.to_list()
    if len(common) > MOST_KINDS:
        names.append(RARE_EVENTS)
        notes.append(f"Of {len(common):,} kinds of event, all but the commonest {MOST_KINDS:,} count as one kind.")
    sequences = Sequences(starts.astype(np.int64), event.to_numpy().astype(np.int32), tied.copy(), len(names))
    position = pl.Series("position", 1 + np.arange(len(rows)) - sequences.starts[sequences.owner])
    rows = rows.select("sequence", position, "event", *(["time"] if "time" in found else []))
    return EventLog(rows, sequences, names, found, rejected, notes)
