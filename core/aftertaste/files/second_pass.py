"""The second pass over ratings or events, in bounded memory.

It checks each row and deals it into a part by its user, so that each part can be sorted and rid of repeats on its own.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from aftertaste.files.first_pass import FirstPass
from aftertaste.files.formats.table import Progress
from aftertaste.files.options import Site
from aftertaste.files.parse import cells
from aftertaste.files.parse.checks import Check, with_first_fault
from aftertaste.files.parse.times import TimeStyle, read_times
from aftertaste.files.spool import Spool
from aftertaste.files.summary import SAMPLE_ROWS
from aftertaste.files.tally import ERASED, Tally
from aftertaste.model.kernels.arrays import Longs, Nums
from aftertaste.values import EARLIEST, FUTURE_ALLOWANCE, ROW_ORDER_START, SECOND, format_time, now

PART_BYTES = 64 * 2**20


@dataclass(frozen=True)
class CleanRows:
    """`users` and `items` are sorted ids."""

    tally: Tally
    users: pl.Series
    items: pl.Series
    # Of the distinct rows: how many each user has, and their first and last time.
    counts: Longs
    span: tuple[int, int] | None
    _spool: Spool
    _places: dict[str, Nums]

    def parts(self) -> Iterator[pl.DataFrame]:
        """Sorted by user first. `user` and `item` are places in the lists of ids."""
        for pile in self._spool.piles:
            for part in self._spool.frames(pile):
                yield part.with_columns(**{key: place[part[key].to_numpy()] for key, place in self._places.items()})


class SecondPass:
    def __init__(self, first: FirstPass, style: TimeStyle, site: Site, folder: Path, progress: Progress) -> None:
        self._first, self._style, self._folder, self._progress = first, style, folder, progress
        self._tally = tally = first.tally
        self.users, self._user_place, rows = first.users.ranked(site.merged_users)
        self.items, self._item_place, _ = first.items.ranked(site.merged_items)
        tally.notes += [*cells.id_notes("user", self.users), *cells.id_notes("item", self.items)]
        if style.dates and not first.options.dates:
            tally.notes.append(f"Dates were read {style.dates}, as the file itself shows.")
        if style.numbers != "Unix time":
            tally.notes.append(f"Times were read as {style.numbers}.")
        # By the id as written, since an erasure under an id outlasts its merge into another.
        written, place, _ = first.users.ranked()
        erased = site.erased_until(pl.concat([written, self.users]).unique().to_list())
        until = written.replace_strict(dict(erased), default=None, return_dtype=pl.Int64)
        self._erased_until = until.gather(place) if until.count() else None
        self._part_of_user = np.cumsum(rows) * math.ceil(first.rows.bytes / PART_BYTES) // (tally.rows + 1)
        self._dealt = Spool(folder, "dealt")

    def good_rows(self, checks: Sequence[Check], rejects: Spool) -> Iterator[pl.DataFrame]:
        """With ids as places and times read. Give what is to be kept of each batch to `deal`."""
        done = 0
        for batch in self._first.rows.frames():
            places = {
                "user": pl.Series(self._user_place).gather(batch["user"]),
                "item": pl.Series(self._item_place).gather(batch["item"]),
            }
            if self._erased_until is not None:
                places["until"] = self._erased_until.gather(batch["user"])
            batch = self._checked(batch.with_columns(**places), done, checks)
            done += batch.height
            if batch["reason"].count():
                self._tally.reject(batch.filter(pl.col("reason").is_not_null()), rejects)
                batch = batch.filter(pl.col("reason").is_null())
            yield batch
            self._progress("Checking", 0.5 + 0.3 * done / self._tally.rows)
        self._first.rows.clear()
        self._tally.refuse_if_mostly_bad()

    def deal(self, clean: pl.DataFrame) -> None:
        for row in clean.head(SAMPLE_ROWS - len(self._tally.sample)).iter_rows(named=True):
            time = None if self._first.options.row_order else format_time(row["time"])
            self._tally.show(row | {"user": self.users[row["user"]], "item": self.items[row["item"]], "time": time})
        parts = clean.with_columns(part=self._part_of_user[clean["user"].to_numpy()])
        for (part,), rows in parts.partition_by("part", as_dict=True, include_key=False).items():
            self._dealt.add(rows, part)

    def sorted(self, distinct: Callable[[pl.DataFrame, Tally], pl.DataFrame]) -> CleanRows:
        """`distinct` sorts a part and drops its repeats."""
        spool = Spool(self._folder, "sorted")
        counts, used = np.zeros(len(self.users), np.int64), np.zeros(len(self.items), np.bool_)
        times: list[int] = []
        for done, pile in enumerate(piles := self._dealt.piles, 1):
            part = distinct(pl.concat(self._dealt.frames(pile), how="diagonal_relaxed"), self._tally)
            np.add.at(counts, part["user"].to_numpy(), 1)
            used[part["item"].to_numpy()] = True
            times += part.select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)
            spool.add(part, pile)
            self._progress("Sorting", 0.8 + 0.2 * done / len(piles))
        self._dealt.clear()
        # Ids whose every row was rejected drop out.
        places = {"user": np.cumsum(counts > 0, dtype=np.int32) - 1, "item": np.cumsum(used, dtype=np.int32) - 1}
        users, items = self.users.filter(counts > 0), self.items.filter(used)
        span = (min(times), max(times)) if times and not self._first.options.row_order else None
        return CleanRows(self._tally, users, items, counts[counts > 0], span, spool, places)

    def _checked(self, batch: pl.DataFrame, rows_before: int, own: Sequence[Check]) -> pl.DataFrame:
        if "time" in batch.columns:
            batch = batch.with_columns(written="time", time=read_times(batch["time"], self._style))
        else:
            counted = ROW_ORDER_START + SECOND * (pl.int_range(pl.len()) + rows_before)
            batch = batch.with_columns(written=counted, time=counted)
        time, written = pl.col("time"), pl.col("written")
        checks: list[Check] = [
            (pl.col("reason").is_not_null(), pl.col("reason"), pl.col("value")),
            *own,
            (written.is_null(), "no time", written),
            (time.is_null(), "the time cannot be read", written),
            (time < EARLIEST, "the time is before 1900", written),
            (time > now() + FUTURE_ALLOWANCE, "the time is more than a day ahead", written),
        ]
        if "until" in batch.columns:
            checks.append((time <= pl.col("until"), ERASED, pl.lit(None)))
        return with_first_fault(batch, checks)
