"""When a cron expression falls due, in a time zone whose clocks may change."""

from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from aftertaste.errors import AftertasteError
from aftertaste.values import SECOND, now


class Timetable:
    """As Debian's cron: a set time that comes twice is due the first time, and one that is skipped, at the change."""

    def __init__(self, cron: str, timezone: str) -> None:
        self._cron = cron
        try:
            self._zone = ZoneInfo(timezone)
        except ZoneInfoNotFoundError, ValueError, OSError:
            raise AftertasteError(
                f"AFTERTASTE_TIMEZONE takes a name such as Europe/Berlin; got {timezone!r}."
            ) from None
        try:
            # CronSim would read a sixth field as seconds.
            if (fields := len(cron.split())) != 5:
                raise CronSimError(f"{fields} fields")
            self.next_after(now())
        except CronSimError as error:
            raise AftertasteError(
                f"AFTERTASTE_SCHEDULE takes five cron fields, such as '30 2 * * *'; got {cron!r} ({error})."
            ) from None

    def next_after(self, moment: int) -> int:
        """The first due time later than `moment`; both are Unix milliseconds."""
        for clock in CronSim(self._cron, datetime.fromtimestamp(moment // SECOND, self._zone)):
            # From within a repeated hour, CronSim can give a time from the first time round.
            if (due := int(clock.timestamp()) * SECOND) > moment:
                return due
        raise CronSimError("no such date")
