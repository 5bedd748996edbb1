"""When a cron expression falls due, in a time zone whose clocks may change."""

import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from apscheduler.triggers.combining import OrTrigger
from apscheduler.triggers.cron import CronTrigger

from aftertaste.errors import AftertasteError
from aftertaste.values import SECOND

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_LARGEST_CLOCK_CHANGE = timedelta(hours=2)


class Timetable:
    """Each time on the local clock is due once: the first time round in autumn, and after the jump in spring."""

    def __init__(self, cron: str, timezone: str) -> None:
        try:
            self._zone = ZoneInfo(timezone)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise AftertasteError(
                f"AFTERTASTE_TIMEZONE takes a name such as Europe/Berlin; got {timezone!r}."
            ) from None
        try:
            self._trigger = _trigger(cron)
            if self._trigger.get_next_fire_time(None, datetime.now(UTC)) is None:
                raise ValueError("no such date")
        except ValueError as error:
            raise AftertasteError(
                f"AFTERTASTE_SCHEDULE takes five cron fields, such as '30 2 * * *'; got {cron!r} ({error})."
            ) from None

    def next_after(self, moment: int) -> int:
        """The first due time later than `moment`; both are Unix milliseconds."""
        # The trigger counts in UTC, which stands in for a clock that never changes. Given the zone, it would fire
        # twice in the hour that repeats.
        clock = datetime.fromtimestamp(moment // SECOND, self._zone).replace(tzinfo=UTC) - _LARGEST_CLOCK_CHANGE
        while True:
            clock = self._trigger.get_next_fire_time(None, clock + timedelta(seconds=1))
            if (due := int(clock.replace(tzinfo=self._zone).timestamp()) * SECOND) > moment:
                return due


def _trigger(cron: str) -> CronTrigger | OrTrigger:
    if len(fields := cron.split()) != 5:
        raise ValueError(f"{len(fields)} fields")
    minute, hour, day, month, weekday = fields

    def on(day: str, weekday: str) -> CronTrigger:
        return CronTrigger(minute=minute, hour=hour, day=day, month=month, day_of_week=_named(weekday), timezone=UTC)

    if day.startswith("*") or weekday.startswith("*"):
        return on(day, weekday)
    return OrTrigger([on(day, "*"), on("*", weekday)])  # given both kinds of day, cron runs on either


def _named(field: str) -> str:
    """The days of the week by name, because cron numbers them from Sunday and APScheduler from Monday."""
    numbered = re.sub("|".join(_DAYS), lambda name: str(_DAYS.index(name[0])), field.lower()).replace("*", "0-6")
    days: list[str] = []
    for part in numbered.split(","):
        if not (match := re.fullmatch(r"([0-7])(?:-([0-7])(?:/([1-7]))?)?", part)):
            raise ValueError(f"{field!r} names no days of the week")
        first, last = int(match[1]), int(match[2] or match[1])
        days += [_DAYS[day % 7] for day in range(first, last + 1 + 7 * (last < first), int(match[3] or 1))]
    return ",".join(days)
