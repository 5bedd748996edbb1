"""What every row of every list says about its item."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Annotated, Any, NamedTuple, TypedDict

from pydantic import Field

from aftertaste.model.kernels.arrays import Nums
from aftertaste.queries.engine import Engine

_ROWS_KEPT = 20_000

# Not `values.Attribute`, since a `type` statement would become a schema of its own in the OpenAPI document.
Attributes = dict[str, bool | int | float | str | list[str]]


class Row(TypedDict):
    item: str
    name: str
    categories: list[str]
    attributes: Attributes
    ratings: Annotated[int, Field(description="How many the model saw.")]
    mean_rating: float | None


class Listing[Entry](NamedTuple):
    """A list from its top. Rows are made only for the part that is shown."""

    items: Nums
    rows: Callable[[slice], list[Entry]]

    def top(self, limit: int | None = None) -> list[Entry]:
        return self.rows(slice(limit))


def describer(engine: Engine) -> Callable[[int], Row]:
    """Gives an item's row, which is shared: copy it to add to it."""
    return engine.derived(_describer)


def flat(row: Mapping[str, Any]) -> dict[str, Any]:
    """A row for a table, with nothing nested, so that it can be written as CSV."""
    cells = {
        **row,
        "categories": "|".join(row["categories"]),
        "attributes": json.dumps(row["attributes"], ensure_ascii=False) if row["attributes"] else "{}",
    }
    if because := row.get("because"):
        cells["because"] = because["kind"]
        cells["because_item"], cells["because_category"] = because.get("item"), because.get("category")
    return cells


def _describer(engine: Engine) -> Callable[[int], Row]:
    catalogue, counts, means = engine.catalogue, engine.model.counts, engine.model.means

    @lru_cache(_ROWS_KEPT)
    def describe(num: int) -> Row:
        return {
            "item": catalogue.ids[num],
            "name": catalogue.names[num],
            "categories": catalogue.categories_of(num),
            "attributes": catalogue.attributes[num],
            "ratings": int(counts[num]),
            "mean_rating": float(means[num]) if counts[num] else None,
        }

    return describe
