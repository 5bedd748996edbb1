"""The rules for one id, one text and one time, shared by files and HTTP. Times are Unix milliseconds."""

import re
import time
from datetime import UTC, datetime, timedelta

from aftertaste.errors import AftertasteError

SECOND = 1_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

MAX_ID_LENGTH = 256
MAX_ATTRIBUTES = 200  # on one item
MAX_ATTRIBUTE_NAME = 100
EARLIEST = -2_208_988_800_000  # 1900-01-01
LATEST = 253_402_300_799_999  # The end of 9999, where Python's dates stop.
FUTURE_ALLOWANCE = DAY
ROW_ORDER_START = 946_684_800_000  # 2000-01-01, from which rows with no times are dated a second apart
# As seconds this is the year 5138, and as milliseconds 1973.
MILLISECONDS_FROM = 10**11

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)
_NUMBER = re.compile(r"-?[0-9]{1,30}(\.[0-9]{1,30})?")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_TIME_FORMS = "a time is ISO 8601, such as 2024-05-17T20:30:00Z, or Unix seconds or milliseconds"


type Attribute = bool | int | float | str | list[str]


class BadValueError(AftertasteError, ValueError):
    """One value breaks a rule. It is a ValueError so that validators can attach the field's name."""


def check_text(text: str) -> str:
    if _UNSTORABLE.search(text):
        raise BadValueError("text cannot hold NUL or half of a surrogate pair")
    return text


def check_id(text: str) -> str:
    if not 1 <= len(text) <= MAX_ID_LENGTH:
        raise BadValueError(f"an id has 1 to {MAX_ID_LENGTH} characters")
    return check_text(text)


def check_attribute_name(name: str) -> str:
    """A name that a `where` can spell."""
    if not 1 <= len(name) <= MAX_ATTRIBUTE_NAME or name != name.strip() or not set(name).isdisjoint("=!<>"):
        raise BadValueError(
            f"an attribute's name has 1 to {MAX_ATTRIBUTE_NAME} characters, none of = ! < >, and no space at either end"
        )
    if name == "category":
        raise BadValueError("an attribute cannot be named category: give the item's categories instead")
    return check_text(name)


def now() -> int:
    return time.time_ns() // 1_000_000


def parse_time(value: str | int | float | datetime, *, future: bool = False) -> int:
    """ISO 8601 (UTC when there is no offset), Unix seconds or milliseconds. `future` allows any time ahead."""
    moment = _milliseconds(value)
    if moment < EARLIEST:
        raise BadValueError("a time cannot be before 1900")
    if moment > (LATEST if future else now() + FUTURE_ALLOWANCE):
        raise BadValueError("a time cannot be after 9999" if future else "a time cannot be more than a day ahead")
    return round(moment)


def format_time(milliseconds: int) -> str:
    moment = _EPOCH + int(milliseconds) * _MILLISECOND
    return moment.isoformat(timespec="milliseconds" if milliseconds % 1000 else "seconds").replace("+00:00", "Z")


def _milliseconds(value: object) -> float:
    if isinstance(value, str):
        text = value.strip()
        try:
            value = float(text) if _NUMBER.fullmatch(text) else datetime.fromisoformat(text.upper())
        except ValueError:
            raise BadValueError(_TIME_FORMS) from None
    if isinstance(value, datetime):
        return ((value if value.tzinfo else value.replace(tzinfo=UTC)) - _EPOCH) // _MILLISECOND
    if isinstance(value, bool) or not isinstance(value, int | float) or value != value:
        raise BadValueError(_TIME_FORMS)
    return value * 1000 if abs(value) < MILLISECONDS_FROM else value
