"""A column of times as Unix milliseconds. What one value leaves open, such as 03/04/2020, the column settles."""

import math
from dataclasses import dataclass
from typing import Literal

import polars as pl

from aftertaste.files.formats.table import FileError
from aftertaste.values import MILLISECONDS_FROM, format_time, now

type DateOrder = Literal["day-first", "month-first", "year-first", "unix"]
type Numbers = Literal["Unix time", "years", "spreadsheet dates", "YYYYMM", "YYYYMMDD", "YYYYMMDDhhmmss"]

_DAY = 86_400_000
_SPREADSHEET_EPOCH = 25_569  # 1970-01-01 as a spreadsheet's day number.
# Each kind of number that is not Unix time, and its range. As Unix time, these would be early 1970 or after 2500.
_NUMBER_RANGES: frozendict[Numbers, tuple[float, float]] = frozendict(
    {
        "years": (1900, 2099),
        "spreadsheet dates": (20_000, 60_000),
        "YYYYMM": (1970_01, 2099_12),
        "YYYYMMDD": (1900_01_01, 2999_12_31),
        "YYYYMMDDhhmmss": (1900_01_01_000000, 2999_12_31_235959),
    }
)
_STRAY_SHARE = 0.01
# In March 1973. A column of smaller numbers is not Unix time, whatever else it is.
_REAL_TIMES_FROM = 1e8
_MICROSECONDS_FROM, _NANOSECONDS_FROM = 1e14, 1e17
_COMPACT_LAYOUTS = frozendict(
    {"years": ("0101", "%Y%m%d"), "YYYYMM": ("01", "%Y%m%d"), "YYYYMMDD": ("", "%Y%m%d")}
    | {"YYYYMMDDhhmmss": ("", "%Y%m%d%H%M%S")}
)

_MONTH_NAMES = (
    "january jan", "february feb", "march mar", "april apr", "may", "june jun", "july jul", "august aug",
    "september sep sept", "october oct", "november nov", "december dec",
)  # fmt: skip
_MONTHS = frozendict({name: number for number, names in enumerate(_MONTH_NAMES, 1) for name in names.split()})
# Only abbreviations that mean one thing everywhere.
_ZONE_HOURS = frozendict({"z": 0, "ut": 0, "utc": 0, "gmt": 0, "cet": 1, "cest": 2, "eet": 2, "eest": 3, "jst": 9})
_ZONE_HOURS |= {"est": -5, "edt": -4, "mst": -7, "mdt": -6, "pst": -8, "pdt": -7}

_CLOCK = (
    r"(?:^|t|\s+at\s+|[\s,_]+)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    r"\s*(?:(?<half>[ap])\.?m\b\.?)?\s*(?<zone>[a-z]{2,3}[tc]|ut|z)?"
    r"\s*(?:(?<sign>[+-])(?<zone_hour>\d{1,2}):?(?<zone_minute>\d\d)?)?(?:\s*(?:utc|\(.*\)|\[.*\]))?"
)
_ISO_START = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}"
_BASIC_ISO = r"^(\d{4})(\d\d)(\d\d)t(\d\d)(\d\d)(\d\d)"
_MONTH_ALONE = r"^(\d{4}-\d\d)$"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+"
_GAP = r"(?:st|nd|rd|th)?[\s./,-]+"
_DATE = rf"^(?<a>\d{{1,4}}|[a-z]+){_GAP}(?:of )?(?<b>\d{{1,2}}|[a-z]+){_GAP}(?<c>\d{{1,4}})\.?$"
_COMMON_FORMATS = frozendict({10: "%Y-%m-%d", 19: "%Y-%m-%d %H:%M:%S", 20: "%Y-%m-%dT%H:%M:%SZ"})


@dataclass(frozen=True)
class TimeStyle:
    dates: DateOrder | None = None
    numbers: Numbers = "Unix time"
    # Among real Unix times, 0 and -1 stand for a time that is not known.
    placeholders: bool = False


class TimeSniffer:
    """Gathers, batch by batch, what a column shows about its own style."""

    def __init__(self) -> None:
        self._rows = self._numbers = self._real_times = self._small = 0
        self._least = math.inf
        # Of the dates whose order is open: how many are distinct, and whether 21-03-14 and its like are all there is.
        self._open_dates, self._may_be_year_first = 0, True
        self._in_range = dict.fromkeys(_NUMBER_RANGES, 0)
        self._counts = {"day-first": 0, "month-first": 0, "either": 0}
        self._examples: dict[str, str] = {}

    def add(self, text: pl.Series, lines: pl.Series | None = None) -> None:
        if text.dtype != pl.String:
            return
        if text.str.contains(_ISO_START).all():
            self._rows += text.count()
            return
        numbers = _numbers(text)
        self._rows += text.count()
        self._numbers += numbers.count()
        self._real_times += int((numbers > _REAL_TIMES_FROM).sum())
        if not (small := numbers.filter(numbers.is_between(1, _REAL_TIMES_FROM))).is_empty():
            self._small += len(small)
            self._least = min(self._least, small.sort()[0])
        for kind, (low, high) in _NUMBER_RANGES.items():
            self._in_range[kind] += int(numbers.is_between(low, high).sum())
        words = text.filter(numbers.is_null())
        dates = _fields(words.filter(words.str.contains(r"(?:^|\s)\d{1,2}[\s./-]+\d{1,2}[\s./,-]")).unique())
        a, b = pl.col("a"), pl.col("b")
        short = (pl.col("year_digits") == 2) & (a <= _this_year() % 100) & (pl.col("c") <= 31)
        self._open_dates += dates.filter("open").height
        self._may_be_year_first &= dates.filter("open", ~short).is_empty()
        kinds = {
            "day-first": a.is_between(13, 31) & (b <= 12),
            "month-first": b.is_between(13, 31) & (a <= 12),
            "either": (a <= 12) & (b <= 12) & (a != b),
        }
        for order, shows in kinds.items():
            if not (found := dates.filter("open", shows)["text"]).is_empty():
                rows = text.is_in(found.implode()).arg_true()
                self._counts[order] += len(rows)
                place = f" on line {lines[rows[0]]:,}" if lines is not None else ""
                self._examples.setdefault(order, f"{text[rows[0]]!r}{place}")

    def settle(self, dates: DateOrder | None = None) -> TimeStyle:
        if dates == "unix":
            return TimeStyle(self._order())
        kinds = (kind for kind, count in self._in_range.items() if count > 0.75 * self._numbers)
        return TimeStyle(dates or self._order(), next(kinds, "Unix time"), self._real_times > 0.75 * self._numbers)

    def check_numbers(self, style: TimeStyle, may_count: bool) -> None:
        """Refuse numbers that would all fall in 1970. `may_count` allows 1, 2, 3, which plainly give only an order."""
        if style.numbers == "Unix time" and 2 * self._small > self._rows and not (may_count and self._least <= 100):
            raise FileError(
                f"The times are numbers such as {self._least:.0f}, which as Unix seconds would be in 1970. Write them"
                " as dates, or name the right column with --columns time=COLUMN, or keep them with --dates unix."
            )

    def _order(self) -> DateOrder | None:
        day, month = self._counts["day-first"], self._counts["month-first"]
        remedy = "Say which with --dates day-first or --dates month-first."
        if min(day, month) > _STRAY_SHARE * max(day, month):
            raise FileError(
                f"The dates disagree: {self._examples['day-first']} is day-first, and {self._examples['month-first']}"
                f" is month-first. {remedy}"
            )
        # In a long run of day-first dates, some day would be too late to be a year.
        if day > month and self._may_be_year_first and (self._open_dates >= 30 or "-" in self._examples["day-first"]):
            raise FileError(
                f"The dates are ambiguous: {self._examples['day-first']} could start with the day or with the year. Say"
                " which with --dates day-first or --dates year-first."
            )
        if day or month:
            return "day-first" if day > month else "month-first"
        if self._counts["either"]:
            raise FileError(
                f"The dates are ambiguous: {self._examples['either']} could be day-first or month-first, and no other"
                f" date settles it. {remedy}"
            )
        return None


def parse_times(text: pl.Series, dates: DateOrder | None = None) -> pl.Series:
    """A whole column at once; null where unreadable."""
    sniffer = TimeSniffer()
    sniffer.add(text)
    return read_times(text, sniffer.settle(dates))


def read_times(text: pl.Series, style: TimeStyle) -> pl.Series:
    if text.dtype != pl.String:
        return text.dt.epoch("ms")
    numbers = text.clear(len(text)).cast(pl.Float64) if (iso := text.str.contains(_ISO_START)).all() else _numbers(text)
    if style.placeholders:
        numbers = numbers.replace([0, -1], None)
    times = _from_numbers(numbers, style.numbers)
    if numbers.null_count() > text.null_count():
        for length, layout in _COMMON_FORMATS.items():
            if (fits := (text.str.len_bytes() == length) & iso).any():
                candidates = text.set(~fits.fill_null(False), None)
                times = times.fill_null(candidates.str.to_datetime(layout, time_unit="ms", strict=False).dt.epoch("ms"))
        if not (rest := text.filter(times.is_null()).drop_nulls().unique()).is_empty():
            read = _from_fields(_fields(rest), style.dates)
            times = times.fill_null(text.replace_strict(rest, read, default=None, return_dtype=pl.Int64))
    return times.alias(text.name)


def _this_year() -> int:
    return int(format_time(now() + _DAY)[:4])


def _numbers(text: pl.Series) -> pl.Series:
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count():
        if (grouped := text.str.contains(r"^\d{1,3}(?:[,.' \u00a0\u202f’]\d{3}){3,4}$")).any():
            numbers = numbers.zip_with(~grouped, text.str.replace_all(r"\D", "").cast(pl.Float64, strict=False))
        if (comma := text.str.contains(r"^\d{5,},\d+$")).any():
            numbers = numbers.zip_with(~comma, text.str.replace(",", ".").cast(pl.Float64, strict=False))
    # A spreadsheet saves a long number as 1.7E+12, and the time is gone.
    rounded = text.str.contains(r"^\d(?:\.\d{0,7})?[eE]")
    return numbers.set((rounded | ~numbers.is_finite()).fill_null(False), None)


def _from_numbers(numbers: pl.Series, kind: Numbers) -> pl.Series:
    if kind == "Unix time":
        times = numbers.zip_with(numbers.abs() >= MILLISECONDS_FROM, numbers * 1000)
        if (fine := numbers >= _MICROSECONDS_FROM).any():
            times = times.zip_with(~fine, (numbers / 1e3).zip_with(numbers < _NANOSECONDS_FROM, numbers / 1e6))
        return times.clip(-1e18, 1e18).round().cast(pl.Int64)
    numbers = numbers.set(~numbers.is_between(*_NUMBER_RANGES[kind]).fill_null(False), None)
    if kind == "spreadsheet dates":
        return ((numbers - _SPREADSHEET_EPOCH) * 86_400).round().cast(pl.Int64) * 1000
    padding, layout = _COMPACT_LAYOUTS[kind]
    return (
        (numbers.cast(pl.Int64).cast(pl.String) + padding)
        .str.to_datetime(layout, time_unit="ms", strict=False)
        .dt.epoch("ms")
    )


def _fields(text: pl.Series) -> pl.DataFrame:
    """The clock's parts, and the date's three in the order written. `open` means that day and month could swap."""
    tidy = pl.col("text").str.to_lowercase().str.replace_all(r"\s+", " ").str.strip_chars().str.replace(_WEEKDAY, "")
    tidy = tidy.str.replace(_BASIC_ISO, "$1-$2-$3 $4:$5:$6").str.replace(_MONTH_ALONE, "$1-01")
    frame = text.alias("text").to_frame().with_columns(tidy=tidy)
    date = pl.col("tidy").str.replace(_CLOCK, " ").str.strip_chars(" ,").str.extract_groups(_DATE)
    frame = frame.with_columns(clock=pl.col("tidy").str.extract_groups(_CLOCK), date=date).unnest("clock", "date")
    named = {
        f"{part}_month": pl.col(part).replace_strict(_MONTHS, default=None, return_dtype=pl.Int64) for part in "ab"
    }
    year_first = pl.col("a").str.contains(r"^\d{4}$")
    frame = frame.with_columns(**named, year_first=year_first, year_digits=pl.col("c").str.len_bytes())
    frame = frame.with_columns(pl.col("a", "b", "c").cast(pl.Int64, strict=False))
    return frame.with_columns(open=~pl.col("year_first") & pl.col("a").is_not_null() & pl.col("b").is_not_null())


def _from_fields(fields: pl.DataFrame, order: DateOrder | None) -> pl.Series:
    a, b, c, year_first = pl.col("a"), pl.col("b"), pl.col("c"), pl.col("year_first")
    month_first = pl.col("a_month").is_not_null() | (pl.col("open") & (order == "month-first"))
    # Two digits mean the latest such year that is not ahead.
    latest = _this_year()
    if order == "year-first":
        short = pl.col("open") & (pl.col("year_digits") <= 2)
        a, year_first = pl.when(short).then(latest - (latest - a) % 100).otherwise(a), year_first | short
    late_year = pl.when(pl.col("year_digits") == 2).then(latest - (latest - c) % 100).when(pl.col("year_digits") == 4)
    year = pl.when(year_first).then(a).otherwise(late_year.then(c))
    month = pl.when(month_first).then(pl.coalesce("a_month", a)).otherwise(pl.coalesce("b_month", b))
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    date = pl.format("{}-{}-{}", year, month, day).str.to_date("%Y-%m-%d", strict=False)

    def number(name: str) -> pl.Expr:
        return pl.col(name).fill_null("0").cast(pl.Int64, strict=False)

    half, hour = pl.col("half"), number("hour")
    valid = (hour <= pl.when(half.is_null()).then(23).otherwise(12)) & (number("minute") < 60) & (number("second") < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p").cast(pl.Int64))
    offset = (number("zone_hour") * 60 + number("zone_minute")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    zone = 60 * pl.col("zone").fill_null("z").replace_strict(_ZONE_HOURS, default=None, return_dtype=pl.Int64)
    seconds = (hour * 60 + number("minute") - offset - zone) * 60 + number("second")
    fraction = pl.col("fraction").fill_null("").str.pad_end(3, "0").str.head(3).cast(pl.Int64, strict=False)
    moment = date.cast(pl.Int64) * _DAY + seconds * 1000 + fraction
    return fields.select(pl.when(valid & (offset.abs() < 24 * 60)).then(moment)).to_series()
