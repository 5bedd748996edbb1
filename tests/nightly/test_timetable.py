from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from aftertaste.errors import AftertasteError
from aftertaste.store.runs import Run, Situation
from aftertaste.values import DAY, HOUR, MINUTE, SECOND
from aftertaste_trainer.scheduler import due
from aftertaste_trainer.timetable import Timetable

BERLIN = ZoneInfo("Europe/Berlin")
NIGHTLY = Timetable("30 2 * * *", "Europe/Berlin")


def at(text):
    return int(datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp()) * SECOND


def local(moment, form="%d %H:%M"):
    return datetime.fromtimestamp(moment / SECOND, BERLIN).strftime(form)


def ran(moment, status="published"):
    return Run(1, "schedule", status, moment, moment, moment + SECOND, 1, None, None, None, None, None, None)


def situation(now, *started, **changes):
    return replace(Situation(now, 1, True, True, None, list(started), False), **changes)


def runs_from(start, hours, down=lambda clock: False):
    """The local times at which a scheduler that looks every five minutes would train."""
    started = [at(start)]
    for now in range(at(start), at(start) + hours * HOUR, 5 * MINUTE):
        if not down(local(now, "%H:%M")) and due(situation(now, ran(started[-1])), NIGHTLY):
            started.append(now)
    return [local(moment) for moment in started[1:]]


def next_three(cron, form):
    timetable, moments = Timetable(cron, "Europe/Berlin"), [at("2026-06-01 12:00")]
    for _ in range(3):
        moments.append(timetable.next_after(moments[-1]))
    return ", ".join(local(moment, form) for moment in moments[1:])


def test_one_run_a_day_across_both_clock_changes():
    assert runs_from("2026-03-27 23:00", 60) == ["28 02:30", "29 03:00", "30 02:30"]
    assert runs_from("2026-10-23 23:00", 60) == ["24 02:30", "25 02:30", "26 02:30"]


def test_a_run_in_the_repeated_hour_is_not_followed_by_another():
    second_time_round = at("2026-10-25 02:10") + HOUR
    assert local(NIGHTLY.next_after(second_time_round)) == "26 02:30"


def test_a_run_missed_by_minutes_or_by_weeks_is_caught_up_once():
    def down(clock):
        return "02:29" <= clock < "02:35"

    assert runs_from("2026-03-27 23:00", 60, down) == ["28 02:35", "29 03:00", "30 02:35"]
    assert runs_from("2026-10-23 23:00", 60, down) == ["24 02:35", "25 02:35", "26 02:35"]
    now = at("2026-06-20 12:00")
    assert due(situation(now, ran(now - 20 * DAY)), NIGHTLY) == "schedule"
    assert due(situation(now + HOUR, ran(now)), NIGHTLY) is None


def test_a_failed_run_is_tried_once_more():
    now = at("2026-06-20 12:00")
    good, failed = ran(now - DAY), ran(now, "failed")
    assert due(situation(now + MINUTE, failed, good), NIGHTLY) is None
    assert due(situation(now + HOUR, failed, good), NIGHTLY) == "schedule"
    assert due(situation(now + HOUR, failed, failed), NIGHTLY) is None


def test_the_first_model_waits_for_ratings_and_then_for_more():
    now = at("2026-06-20 12:00")
    assert due(situation(now, has_model=False, has_ratings=False), NIGHTLY) is None
    assert due(situation(now, has_model=False), NIGHTLY) == "first"
    too_few = situation(now + MINUTE, ran(now, "failed"), has_model=False)
    assert due(too_few, NIGHTLY) is None
    assert due(replace(too_few, revision=2), NIGHTLY) == "first"


@pytest.mark.parametrize(
    ("cron", "days"),
    [
        ("0 3 * * 0", "Sun 07, Sun 14, Sun 21"),
        ("0 3 * * 7", "Sun 07, Sun 14, Sun 21"),
        ("0 3 * * 5-7", "Fri 05, Sat 06, Sun 07"),
        ("0 3 * * SAT,sun-mon", "Sat 06, Sun 07, Mon 08"),
        ("0 3 * * */3", "Wed 03, Sat 06, Sun 07"),
        ("0 3 10 jun 1", "Mon 08, Wed 10, Mon 15"),
    ],
)
def test_days_are_read_as_cron_reads_them(cron, days):
    assert next_three(cron, "%a %d") == days


@pytest.mark.parametrize(
    ("cron", "times"),
    [
        ("0 */24 * * *", "Jun 02 00:00, Jun 03 00:00, Jun 04 00:00"),
        ("*/60 * * * *", "Jun 01 13:00, Jun 01 14:00, Jun 01 15:00"),
        ("0 0 1 jan-dec/3 *", "Jul 01 00:00, Oct 01 00:00, Jan 01 00:00"),
    ],
)
def test_steps_are_read_as_cron_reads_them(cron, times):
    assert next_three(cron, "%b %d %H:%M") == times


@pytest.mark.parametrize(
    "cron",
    ["nightly", "0 3 * *", "0 0 3 * * *", "61 3 * * *", "0 3 * * 8", "0 3 30 2 *", "0 3 * * 1,", "* * */20 * 1L"],
)
def test_bad_cron_text_names_the_setting(cron):
    with pytest.raises(AftertasteError, match="AFTERTASTE_SCHEDULE"):
        Timetable(cron, "UTC")


@pytest.mark.parametrize("zone", ["Berlin", "Europe", "../x", ""])
def test_a_bad_time_zone_names_the_setting(zone):
    with pytest.raises(AftertasteError, match="AFTERTASTE_TIMEZONE"):
        Timetable("0 3 * * *", zone)
