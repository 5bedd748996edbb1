"""The kinds of value that requests hold, each checked in one place."""

import re
from functools import lru_cache
from typing import Annotated, Any

from fastapi import Path
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from aftertaste.store.tokens import PLACEMENT
from aftertaste.values import MAX_ID_LENGTH, check_id, check_text, now, parse_time
from aftertaste_service.http import limits

# A plus sign that is typed into a URL arrives as a space.
_OFFSET_IN_A_URL = re.compile(r"(T[\d:.]+) (\d\d:?\d\d)$")


class Params(BaseModel):
    """A query string. A misspelt parameter is refused, since ignoring it would give a wrong list."""

    model_config = ConfigDict(extra="forbid")


class Body(BaseModel):
    """JSON has types of its own, so `true` and `"4"` are not ratings."""

    model_config = ConfigDict(extra="forbid", strict=True)


def sample(**fields: Any) -> ConfigDict:
    """A body's example in the OpenAPI document, as its `model_config`."""
    return ConfigDict(json_schema_extra={"examples": [fields]})


def _time(value: Any) -> int:
    if isinstance(value, str) and len(value) < 64:
        return _written_time(value)
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError("A time is ISO 8601 text, or Unix seconds or milliseconds.")
    return parse_time(value)


@lru_cache(maxsize=16)  # the events of one list share their time
def _written_time(text: str) -> int:
    return parse_time(_OFFSET_IN_A_URL.sub(r"\1+\2", text) if " " in text else text)


def _whole_number_as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def moment(at: int | None) -> int:
    return now() if at is None else at


Id = Annotated[
    str, Field(min_length=1, max_length=MAX_ID_LENGTH), BeforeValidator(_whole_number_as_text), AfterValidator(check_id)
]
_IN_PATH = "Percent-encoded: `AC/DC` is `AC%2FDC`."
PathId = Annotated[Id, Path(alias="id", description=_IN_PATH)]
PathItem = Annotated[Id, Path(description=_IN_PATH)]
Text = Annotated[str, Field(max_length=limits.TEXT), AfterValidator(check_text)]
Review = Annotated[str, Field(max_length=limits.REVIEW), AfterValidator(check_text)]
Category = Annotated[str, Field(min_length=1, max_length=limits.TEXT), AfterValidator(check_text)]
Categories = Annotated[list[Category], Field(max_length=limits.CATEGORIES, fail_fast=True)]
InCategories = Annotated[Categories, Field(default_factory=list, description="Only items in any of these.")]
NotInCategories = Annotated[Categories, Field(default_factory=list, description="No item in any of these.")]
Ids = Annotated[list[Id], Field(max_length=limits.LIST, fail_fast=True)]
Placement = Annotated[str, Field(pattern=f"^{PLACEMENT}$")]
Rating = Annotated[float, Field(allow_inf_nan=False)]
Limit = Annotated[int, Field(ge=1, le=limits.PAGE)]
Level = Annotated[int, Field(ge=1, le=127)]
Time = Annotated[
    int,
    BeforeValidator(_time),
    WithJsonSchema(
        {
            "anyOf": [{"type": "string", "format": "date-time"}, {"type": "string"}, {"type": "number"}],
            "description": "ISO 8601 (UTC when there is no offset), or Unix seconds or milliseconds.",
            "examples": ["2024-03-01T19:30:00Z"],
        }
    ),
]
At = Annotated[Time | None, Field(description="The moment asked about; later ratings are left out. Now by default.")]
