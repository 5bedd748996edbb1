"""The first pass over ratings or events: put the rows aside, and learn what only the whole file can settle."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from aftertaste.files.formats.table import FAULT, LINE, FileError, Table, is_stump, plain_name
from aftertaste.files.options import ImportOptions, Site
from aftertaste.files.parse import cells
from aftertaste.files.parse.checks import Check, with_first_fault
from aftertaste.files.parse.columns import cells_of
from aftertaste.files.parse.doubts import Doubts
from aftertaste.files.parse.identity import IdentityCheck
from aftertaste.files.parse.mapping import CLOCK, map_columns
from aftertaste.files.parse.roles import EXPORTED_RATINGS, RATING_ROLES, Role
from aftertaste.files.parse.scales import ScaleSniffer
from aftertaste.files.parse.times import TimeSniffer, TimeStyle
from aftertaste.files.spool import Spool
from aftertaste.files.tally import ANONYMOUS, NO_RATING, UNRATED, Tally
from aftertaste.model.kernels.arrays import Longs, Nums
from aftertaste.values import check_id


class Ids:
    """Gives each distinct id a code, so that its text is held once."""

    def __init__(self) -> None:
        self._categories = pl.Categories.random()
        # Polars forgets the codes when no column of this type is left.
        self._keeper = pl.Series([], dtype=pl.Categorical(self._categories))
        self._counts = np.zeros(0, np.int64)

    def encode(self, ids: pl.Series) -> pl.Series:
        codes = ids.cast(self._keeper.dtype).to_physical()
        present = codes.drop_nulls().to_numpy()
        if len(present) and (size := int(present.max()) + 1) > len(self._counts):
            self._counts = np.pad(self._counts, (0, 2 * size - len(self._counts)))
        np.add.at(self._counts, present, 1)
        return codes

    def ranked(
        self, merged: Callable[[Sequence[str]], Mapping[str, str]] | None = None
    ) -> tuple[pl.Series, Nums, Longs]:
        """The ids in sorted order, each code's place in it, and each place's number of rows."""
        codes = np.flatnonzero(self._counts)
        ids = pl.Series(codes, dtype=pl.UInt32).cat.to(self._keeper.dtype).cast(pl.String)
        if merged and (successors := merged(ids.to_list())):
            ids = ids.replace(dict(successors))
        distinct = ids.unique().sort()
        place = np.zeros(len(self._counts), np.int32)
        place[codes] = ids.rank("dense").to_numpy() - 1
        return distinct, place, np.bincount(place[codes], self._counts[codes], len(distinct)).astype(np.int64)


class FirstPass:
    """`rows` has a column for each role, with ids as codes, and `reason` and `value` where a row is already bad."""

    def __init__(self, table: Table, roles: Sequence[Role], options: ImportOptions, folder: Path, site: Site) -> None:
        self.rows = Spool(folder, "rows")
        self.users, self.items = Ids(), Ids()
        self.times, self.scale = TimeSniffer(), ScaleSniffer()
        self.tally = Tally.of(table, {})
        self.options, self._table = options, table
        rated = roles is RATING_ROLES
        if options.user is not None:
            check_id(options.user)
        named = options.columns if rated else options.event_columns
        self.doubts = Doubts(table, "--columns" if rated else "--event-columns", named)
        if options.user is not None:
            roles = [role for role in roles if role.name != "user"]
        self._identity: IdentityCheck | None = None
        tail = None
        for batch in table.batches:
            if batch.is_empty():
                continue
            columns = [column for column in batch.columns if column not in (LINE, FAULT)]
            if self._identity is None or columns != table.columns:
                table.columns[:] = columns
                found = map_columns(roles, batch, options.row_order, self.doubts, site.share_known)
                self.tally.columns = found | self.tally.columns
                if self._identity is None:
                    self._identity = IdentityCheck(found, self.doubts)
                    self._identity.check_first_rows(found, batch)
            plain = cells.unescaped(batch, table, table.columns == EXPORTED_RATINGS)
            self._identity.add(plain)
            self._add(plain)
            tail = (
                batch.tail(20) if tail is None else pl.concat([tail, batch.tail(20)], how="diagonal_relaxed").tail(20)
            )
        if tail is not None and table.unfinished_cells and not self.doubts:
            self._check_ending(tail, table.unfinished_cells)

    def settle(self) -> TimeStyle:
        """The style of the times. What is left open joins `doubts`."""
        if not self.doubts:
            self.tally.refuse_if_mostly_bad()
        if self._identity and "user" in self.tally.columns:
            users, _, rows = self.users.ranked()
            self._identity.check_users(users, rows, self.options.anonymous)
        if self._identity:
            self._identity.check_items()
        with self.doubts.gathering():
            style = self.times.settle(self.options.dates)
            if self.options.dates != "unix":
                self.times.check_numbers(style, plain_name(self.tally.columns.get("time", "")) in ("time", "timestamp"))
            return style
        return TimeStyle()

    def _add(self, batch: pl.DataFrame) -> None:
        self.tally.rows += batch.height
        found = {role: cells_of(column, batch.columns) for role, column in self.tally.columns.items()}
        if (item := self.tally.columns.get("item")) and item not in batch.columns:
            found.setdefault("name", found["item"])
        # While a column is in doubt, the others are still read, for any doubts of their own.
        stand_ins = {"user": pl.lit(self.options.user or "?"), "item": pl.lit("?")}
        batch = batch.select(LINE, FAULT, **stand_ins | found)
        batch = batch.with_columns(pl.exclude(LINE, "time").cast(pl.String))
        if "clock" in batch.columns and "time" in batch.columns:
            date = pl.col("time").cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$", "")
            clock = pl.coalesce(pl.col("clock").str.extract(CLOCK), "clock", pl.lit("0:00"))
            batch = batch.with_columns(time=date + " " + clock).drop("clock")
        checks: list[Check] = [
            (pl.col(FAULT).is_not_null(), pl.col(FAULT), pl.lit(None)),
            *cells.id_checks("user", self._table),
            *cells.id_checks("item", self._table),
        ]
        if self.options.anonymous:
            checks.append((pl.col("user").is_in(list(self.options.anonymous)), ANONYMOUS, pl.col("user")))
        if "rating" in batch.columns:
            score, top = cells.scores(batch["rating"])
            batch = batch.with_columns(score=score, top=top)
            checks += self._rating_checks()
        good = batch = with_first_fault(batch, checks).drop(FAULT, "rating", strict=False)
        if batch["reason"].count():
            batch = batch.with_columns(pl.when(pl.col("reason").is_null()).then(pl.col("user", "item")))
            good = batch.filter(pl.col("reason").is_null())
        if "score" in good.columns:
            self.scale.add(good["score"], good["top"])
        if "time" in good.columns:
            self.times.add(good["time"], good[LINE])
        self.rows.add(batch.with_columns(user=self.users.encode(batch["user"]), item=self.items.encode(batch["item"])))

    def _rating_checks(self) -> list[Check]:
        written, score = pl.col("rating"), pl.col("score")
        checks: list[Check] = []
        if (mark := self.options.unrated) is not None:
            number = cells.scores(pl.Series([mark]))[0][0]
            unrated = written.is_null() | (written == mark if number is None else score == number)
            checks.append((unrated, UNRATED, written))
        return [
            *checks,
            (written.is_null(), NO_RATING, pl.lit(None)),
            (score.is_null(), "the rating is not a number", written),
        ]

    def _check_ending(self, tail: pl.DataFrame, width: int) -> None:
        """With no final line break, a last row that stops early is the only sign that a plain file was cut short."""
        columns, last = self._table.columns, tail.row(-1, named=True)
        needed = {self.tally.columns.get(role) for role in ("user", "item", "rating", "kind", "time")}
        stops_early = not needed.isdisjoint(columns[width:])
        if width <= len(columns) and (time := columns[width - 1]) == self.tally.columns.get("time"):
            stops_early |= is_stump(last[time] or "", tail[time].head(-1).drop_nulls().to_list())
        is_footnote = width == 1 and " " in (last[columns[0]] or "")
        if stops_early and tail.height > 1 and not is_footnote:
            raise FileError(
                f"{self._table.name} seems to be cut short: it stops inside line {last[LINE]:,}. Copy or download it"
                " again. If it is whole, end it with a line break."
            )
