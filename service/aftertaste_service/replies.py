"""What replies share. Each route's own reply type stands beside the route."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from pydantic import ConfigDict, WithJsonSchema, with_config

from aftertaste.files.values import format_time

Reply = TypeVar("Reply", bound=type)

Instant = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
instant = format_time


def example(**fields: Any) -> Callable[[Reply], Reply]:
    """Give a TypedDict its example in the OpenAPI document."""
    return with_config(ConfigDict(json_schema_extra={"examples": [fields]}))
