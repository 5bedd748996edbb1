"""The first pass over a ratings file: put its rows aside, and learn what only the whole file can settle."""

from pathlib import Path

import numpy as np
import polars as pl

from aftertaste.files.formats.table import FAULT, LINE, FileError, Table, is_stump
from aftertaste.files.options import ImportOptions
from aftertaste.files.parse import cells
from aftertaste.files.parse.checks import Check, with_first_fault
from aftertaste.files.parse.columns import CLOCK, EXPORTED_RATINGS, map_ratings
from aftertaste.files.parse.scales import ScaleSniffer
from aftertaste.files.parse.times import TimeSniffer
from aftertaste.files.spool import Spool
from aftertaste.files.tally import Tally
from aftertaste.model.kernels.arrays import Longs, Nums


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

    def ranked(self) -> tuple[pl.Series, Nums, Longs]:
        """The ids in sorted order, each code's place in it, and each place's number of rows."""
        codes = np.flatnonzero(self._counts)
        ids = pl.Series(codes, dtype=pl.UInt32).cat.to(self._keeper.dtype).cast(pl.String)
        order = ids.arg_sort().to_numpy()
        place = np.zeros(len(self._counts), np.int32)
        place[codes[order]] = np.arange(len(codes), dtype=np.int32)
        return ids.gather(order), place, self._counts[codes[order]]


class FirstPass:
    """`rows` has a column for each role, with ids as codes, and `reason` and `value` where a row is already bad."""

    def __init__(self, table: Table, options: ImportOptions, folder: Path) -> None:
        self.rows = Spool(folder, "rows")
        self.users, self.items = Ids(), Ids()
        self.times, self.scale = TimeSniffer(), ScaleSniffer()
        self.tally = Tally.of(table, {})
        self._table = table
        tail = None
        for batch in table.batches:
            if batch.is_empty():
                continue
            columns = [column for column in batch.columns if column not in (LINE, FAULT)]
            if not self.tally.columns or columns != table.columns:
                table.columns[:] = columns
                self.tally.columns = map_ratings(table, batch, options.columns, options.row_order) | self.tally.columns
            self._add(cells.unescaped(batch, table, EXPORTED_RATINGS))
            tail = (
                batch.tail(20) if tail is None else pl.concat([tail, batch.tail(20)], how="diagonal_relaxed").tail(20)
            )
        if tail is not None and table.unfinished_cells:
            self._check_ending(tail, table.unfinished_cells)

    def _add(self, batch: pl.DataFrame) -> None:
        self.tally.rows += batch.height
        batch = batch.select(LINE, FAULT, **{role: pl.col(column) for role, column in self.tally.columns.items()})
        batch = batch.with_columns(pl.exclude(LINE, "time").cast(pl.String))
        if "clock" in batch.columns:
            date = pl.col("time").cast(pl.String).str.replace(r"[ T]00:00:00(\.0+)?$", "")
            clock = pl.coalesce(pl.col("clock").str.extract(CLOCK), "clock", pl.lit("0:00"))
            batch = batch.with_columns(time=date + " " + clock).drop("clock")
        score, top = cells.scores(batch["rating"])
        checks: list[Check] = [
            (pl.col(FAULT).is_not_null(), pl.col(FAULT), pl.lit(None)),
            *cells.id_checks("user", self._table),
            *cells.id_checks("item", self._table),
            (pl.col("rating").is_null(), "no rating", pl.lit(None)),
            (pl.col("score").is_null(), "the rating is not a number", pl.col("rating")),
        ]
        batch = with_first_fault(batch.with_columns(score=score, top=top), checks).drop(FAULT, "rating")
        good = batch
        if batch["reason"].count():
            batch = batch.with_columns(pl.when(pl.col("reason").is_null()).then(pl.col("user", "item")))
            good = batch.filter(pl.col("reason").is_null())
        self.scale.add(good["score"], good["top"])
        if "time" in good.columns:
            self.times.add(good["time"], good[LINE])
        self.rows.add(batch.with_columns(user=self.users.encode(batch["user"]), item=self.items.encode(batch["item"])))

    def _check_ending(self, tail: pl.DataFrame, width: int) -> None:
        """With no final line break, a last row that stops early is the only sign that a plain file was cut short."""
        columns, last = self._table.columns, tail.row(-1, named=True)
        needed = {self.tally.columns.get(role) for role in ("user", "item", "rating", "time")}
        stops_early = not needed.isdisjoint(columns[width:])
        if width <= len(columns) and (time := columns[width - 1]) == self.tally.columns.get("time"):
            stops_early |= is_stump(last[time] or "", tail[time].head(-1).drop_nulls().to_list())
        is_footnote = width == 1 and " " in (last[columns[0]] or "")
        if stops_early and tail.height > 1 and not is_footnote:
            raise FileError(
                f"{self._table.name} seems to be cut short: it stops inside line {last[LINE]:,}. Copy or download it"
                " again. If it is whole, end it with a line break."
            )
