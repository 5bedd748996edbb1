from datetime import UTC, datetime, timedelta, timezone
from random import Random

import polars as pl
import pytest

from aftertaste.errors import AftertasteError
from aftertaste.files.parse.times import parse_times
from aftertaste.model.data.scale import Scale
from aftertaste.values import check_id, format_time, parse_time
from tests.files.samples import EXPECTED, as_csv, load, rows_of, with_ratings, with_times

WRITERS = {
    "seconds": lambda time: int(time.timestamp()),
    "milliseconds": lambda time: int(time.timestamp()) * 1000,
    "grouped seconds": lambda time: f"{int(time.timestamp()):,}",
    "dump": lambda time: f"{time.astimezone(timezone(timedelta(hours=-5))):%Y-%m-%d %H:%M:%S}.000000-05",
    "spreadsheet": lambda time: f"{time.timestamp() / 86400 + 25569:.8f}",
    "compact": lambda time: f"{time:%Y%m%d%H%M%S}",
    "day-first": lambda time: f"{time:%d/%m/%Y %H:%M}",
    "month-first": lambda time: f"{time.month}/{time.day}/{time:%y %I:%M %p}",
    "month names": lambda time: f"{time:%B} {time.day}th, {time:%Y at %I:%M%p}",
    "e-mail": lambda time: f"{time:%a, %d %b %Y %H:%M:%S} GMT",
    "year last": lambda time: f"{time:%a %b %d %H:%M:%S +0000 %Y}",
}


@pytest.mark.parametrize("style", WRITERS)
def test_each_style_of_time(tmp_path, style):
    assert rows_of(load(tmp_path, as_csv(time=WRITERS[style]))) == EXPECTED


def test_one_instant_in_three_forms_and_times_out_of_bounds(tmp_path):
    same = ["1700000000", "1700000000000", "2023-11-14T23:13:20+01:00"] * 3
    loaded = load(tmp_path, with_times(*same, "2999-01-01", "1899-12-31", "2023-02-30", "1.7E+12", "0"))
    assert loaded.time.tolist() == [1_700_000_000_000] * 9
    assert loaded.tally.reasons == {
        "the time is more than a day ahead": 1,
        "the time is before 1900": 1,
        "the time cannot be read": 3,
    }


@pytest.mark.parametrize(
    ("times", "dates", "first"),
    [
        (["03/04/2020", "05/06/2020"], "day-first", "2020-04-03"),
        (["03/04/2020", "05/06/2020"], "month-first", "2020-03-04"),
        (["13/04/2020", "04/13/2020", "01/02/2020"], "day-first", "2020-04-13"),
        (["21-03-14", "22-11-02"], "year-first", "2021-03-14"),
    ],
)
def test_dates_that_the_file_does_not_settle(tmp_path, times, dates, first):
    with pytest.raises(AftertasteError, match=rf"{times[0]}' on line 2.*--dates {dates}"):
        load(tmp_path, with_times(*times))
    assert format_time(load(tmp_path, with_times(*times), dates=dates).time[0]).startswith(first)


def test_files_and_http_read_the_same_instants():
    random, texts, truth = Random(0), [], []
    for _ in range(300):
        time = random.randrange(-2 * 10**12, 17 * 10**11)
        zone = timezone(timedelta(minutes=random.randrange(-48, 56) * 15))
        moment = (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time)).astimezone(zone)
        texts += [moment.isoformat(random.choice("T ")), format_time(time), f"{time / 1000:.3f}"]
        truth += [time] * 3
    assert parse_times(pl.Series(texts)).to_list() == truth == [parse_time(text) for text in texts]


@pytest.mark.parametrize("time", ["2999-01-01", "1899-12-31", "soon", "", True, None, float("nan"), 1e999, 10**400])
def test_bad_single_times(time):
    with pytest.raises(AftertasteError, match="time"):
        parse_time(time)


@pytest.mark.parametrize("text", ["", "x" * 257, "a\0", "\ud800"])
def test_bad_single_ids(text):
    with pytest.raises(ValueError, match=r"id|text"):
        check_id(text)


@pytest.mark.parametrize(
    ("ratings", "scale", "strays"),
    [
        ([4, 5], "1:5", []),
        ([1, 1], "1:5", []),
        ([0.5, 4], "0.5:5", []),
        ([3, 8], "1:10", []),
        ([80, 92], "0:100", []),
        ([0, 1], "0:1", []),
        ([-9.5, -2, 7], "-10:10", []),
        (["3/20", "4/20"], "0:20", []),
        ([7, 8] * 200 + [0], "0:10", []),
        ([4, 5, 999], "1:5", ["999"]),
        ([80, 95, 999], "0:100", ["999"]),
        ([4, 5, 3, 99], "1:5", ["99"]),
        ([4, 5] * 100 + [7], "1:5", ["7"]),
        ([4, 5, 3, -1], "1:5", ["-1"]),
    ],
)
def test_the_scale_is_the_smallest_usual_one_and_strays_are_named(tmp_path, ratings, scale, strays):
    loaded = load(tmp_path, with_ratings(*ratings))
    assert loaded.scale == Scale.parse(scale)
    assert [each.value for each in loaded.tally.examples] == strays
    assert len(loaded.rating) == len(ratings) - len(strays)


def test_an_unusual_scale_has_to_be_named(tmp_path):
    with pytest.raises(AftertasteError, match=r"from 350 to 800.*--scale"):
        load(tmp_path, with_ratings(350, 800))
    assert load(tmp_path, with_ratings(350, 800), scale=Scale(0, 1000)).rating.tolist() == [350, 800]


def test_ratings_as_people_type_them(tmp_path):
    typed = ["4 stars", "3½", "★★☆☆☆", "4.0 out of 5", "8/10", "４.５"]
    assert load(tmp_path, with_ratings(*typed), scale=Scale(1, 5)).rating.tolist() == [4, 3.5, 2, 4, 4, 4.5]
