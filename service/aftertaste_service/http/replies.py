"""What replies share. Each route's own reply type stands beside the route."""

import json
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from pydantic import ConfigDict, WithJsonSchema, with_config

from aftertaste.values import format_time

# Examples pass through FastAPI as text, since it drops every null from the document.
_EXAMPLE = "x-example-json"

ROW_EXAMPLE = frozendict(
    item="b204", name="Harbour Porter", categories=["Porter"], attributes={"abv": 6.2}, ratings=318, mean_rating=4.1
)

Instant = Annotated[str, WithJsonSchema({"type": "string", "format": "date-time"})]
instant = format_time


def example[Reply: type](**fields: Any) -> Callable[[Reply], Reply]:
    """Give a TypedDict its example in the OpenAPI document."""
    return with_config(ConfigDict(json_schema_extra={_EXAMPLE: json.dumps(fields)}))


def unpack_examples(schemas: Iterable[dict[str, Any]]) -> None:
    for schema in schemas:
        if _EXAMPLE in schema:
            schema["examples"] = [json.loads(schema.pop(_EXAMPLE))]
