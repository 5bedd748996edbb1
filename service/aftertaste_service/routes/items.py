"""The catalogue: reading, searching and changing it."""

import math
from typing import Annotated, Any, TypedDict

import numpy as np
from fastapi import Query as InQuery
from pydantic import AfterValidator, Field, PlainValidator

from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.filters import UnknownCategories
from aftertaste.queries.lists import SimilarItem, search, similar
from aftertaste.queries.predictions import curve
from aftertaste.queries.rows import Attributes, Listing, Row, describer
from aftertaste.queries.tastes import Verdict, item_shifts, typical_level
from aftertaste.store.items import ItemChange, delete_item, get_item, put_items
from aftertaste.store.schema import CATEGORY_SEPARATOR
from aftertaste.values import MAX_ATTRIBUTES, check_attribute_name, check_text
from aftertaste_service.http import limits
from aftertaste_service.http.filters import FilterParams
from aftertaste_service.http.inputs import Body, Category, Id, PathId, Text, sample
from aftertaste_service.http.paging import Page, ShallowPage
from aftertaste_service.http.problems import unknown_item
from aftertaste_service.http.replies import ROW_EXAMPLE, example
from aftertaste_service.http.routing import CurrentVisit, api_router

reads = api_router("read", "Items")
writes = api_router("write", "Items")


def _one_category(name: str) -> str:
    if CATEGORY_SEPARATOR in name:
        raise ValueError(f"{CATEGORY_SEPARATOR} separates categories in files, so a category cannot hold it.")
    return name


def _attribute(value: Any) -> Any:
    """Checked by hand, since a union would give an error for each of its types."""
    texts = value if isinstance(value, list) else [value]
    if isinstance(value, int | float):
        if not abs(value) < math.inf or (isinstance(value, int) and abs(value) >= 2**63):
            raise ValueError("A number must be finite, and a whole one must fit in 64 bits.")
    elif value is not None:
        if len(texts) > limits.CATEGORIES or not all(isinstance(text, str) for text in texts):
            raise ValueError(
                f"An attribute is text, a number, a boolean or a list of up to {limits.CATEGORIES:,} texts."
            )
        if any(len(check_text(text)) > limits.TEXT for text in texts):
            raise ValueError(f"An attribute's text may have {limits.TEXT:,} characters at most.")
    return value


AttributeChange = Annotated[Any, PlainValidator(_attribute, bool | int | float | str | list[str] | None)]

_FIELDS: dict[str, Any] = {
    "name": "Harbour Porter",
    "categories": ["Porter"],
    "hidden": False,
    "attributes": {"abv": 6.2},
}
_ITEM: dict[str, Any] = {"item": "b204", **_FIELDS}


class ItemFields(Body):
    """A field that is left out stays as it is."""

    model_config = sample(**_FIELDS)

    # The defaults come from factories, which keeps them out of the schema: a generated client would send them.
    name: Text | None = None
    categories: list[Annotated[Category, AfterValidator(_one_category)]] = Field(
        default_factory=list, max_length=limits.CATEGORIES, fail_fast=True
    )
    hidden: bool = Field(
        default_factory=bool, description="A hidden item is on no list, but its ratings count and it has predictions."
    )
    attributes: dict[Annotated[str, AfterValidator(check_attribute_name)], AttributeChange] = Field(
        default_factory=dict, max_length=MAX_ATTRIBUTES, description="Null removes one. Those not named stay."
    )

    def change(self, item_id: str) -> ItemChange:
        return ItemChange(item_id, **{field: getattr(self, field) for field in self.model_fields_set - {"item"}})


class NamedItemFields(ItemFields):
    model_config = sample(**_ITEM)

    item: Id


class ItemBatch(Body):
    items: list[NamedItemFields] = Field(max_length=limits.BATCH, fail_fast=True)


class SearchParams(Page, FilterParams):
    q: Text = Field("", description="Words of the name, whatever their case, accents and punctuation, or a whole id.")
    include_hidden: bool = False


class SimilarParams(ShallowPage, FilterParams):
    pass


@example(**_ITEM)
class Item(TypedDict):
    item: str
    name: Annotated[str, Field(description="The id, if the item has no name.")]
    categories: list[str]
    attributes: Attributes
    hidden: bool


class FoundItem(Row):
    hidden: bool


@example(items=[{**ROW_EXAMPLE, "hidden": False}], unknown_categories=[], next=None)
class Items(TypedDict):
    items: list[FoundItem]
    unknown_categories: UnknownCategories
    next: str | None


class LevelRating(TypedDict):
    level: int
    rating: float
    low: float | None
    high: float | None


@example(
    **_ITEM,
    model_version=12,
    known=True,
    ratings=318,
    mean_rating=4.1,
    shift=0.62,
    low=0.41,
    high=0.83,
    verdict="acquired",
    typical_level=3.4,
    curve=[{"level": 1, "rating": 3.7, "low": 3.6, "high": 3.8}],
)
class ItemDetail(Item):
    model_version: int | None
    known: Annotated[bool, Field(description="Whether the model saw any rating of it.")]
    ratings: Annotated[int, Field(description="How many the model saw.")]
    mean_rating: float | None
    shift: float | None
    low: float | None
    high: float | None
    verdict: Verdict
    typical_level: Annotated[float | None, Field(description="At which people usually first rate it.")]
    curve: Annotated[list[LevelRating], Field(description="The average user's rating by level, with a 95% interval.")]


@example(model_version=12, items=[{**ROW_EXAMPLE, "similarity": 0.74}], unknown_categories=[], next=None)
class SimilarItems(TypedDict):
    model_version: int
    items: list[SimilarItem]
    unknown_categories: UnknownCategories
    next: str | None


@example(created=2, updated=40)
class ItemsStored(TypedDict):
    created: int
    updated: int


@reads.get("/items")
def search_items(params: Annotated[SearchParams, InQuery()], visit: CurrentVisit) -> Items:
    """A whole id first, then the most rated. With no `q`, the whole catalogue in the order that it was added."""
    catalogue, engine = visit.catalogue, visit.engine_if_any
    filters = params.filters(catalogue)
    wanted = filters.allowed(catalogue, params.include_hidden)
    found = search(catalogue, engine, params.q, wanted) if params.q else np.flatnonzero(wanted).astype(np.int32)

    def row(num: int) -> FoundItem:
        if engine:
            return {**describer(engine)(num), "hidden": not catalogue.visible[num]}
        return {**_item(catalogue, num), "ratings": 0, "mean_rating": None}

    rows, cursor = params.page(Listing(found, lambda part: list(map(row, found[part].tolist()))))
    return {"items": rows, "unknown_categories": filters.unknown_categories(catalogue), "next": cursor}


@reads.get("/items/{id}")
def read_item(item: PathId, visit: CurrentVisit) -> ItemDetail:
    """An item and its curve by level. Before the first model, the model's fields are null or empty."""
    num, engine = _num(visit.catalogue, item), visit.engine_if_any
    detail: ItemDetail = {
        **_item(visit.catalogue, num),
        "model_version": None,
        "known": False,
        "ratings": 0,
        "mean_rating": None,
        "shift": None,
        "low": None,
        "high": None,
        "verdict": None,
        "typical_level": None,
        "curve": [],
    }
    if engine is None:
        return detail
    [row], points = item_shifts(engine, np.array([num], np.int32)), zip(*curve(engine, num), strict=True)
    return {
        **detail,
        "model_version": engine.version,
        "known": row["ratings"] > 0,
        "ratings": row["ratings"],
        "mean_rating": row["mean_rating"],
        "shift": row["shift"],
        "low": row["low"],
        "high": row["high"],
        "verdict": row["verdict"],
        "typical_level": typical_level(engine, num),
        "curve": [
            {"level": e, "rating": mean, "low": low, "high": high} for e, (mean, low, high) in enumerate(points, 1)
        ],
    }


@reads.get("/items/{id}/similar")
def similar_items(item: PathId, params: Annotated[SimilarParams, InQuery()], visit: CurrentVisit) -> SimilarItems:
    """Items that the same people rate close together, or that share its categories and appeal."""
    engine, filters = visit.engine, params.filters(visit.catalogue)
    rows, cursor = params.page(similar(engine, _num(visit.catalogue, item), params.reach, filters))
    unknown = filters.unknown_categories(visit.catalogue)
    return {"model_version": engine.version, "items": rows, "unknown_categories": unknown, "next": cursor}


@writes.put("/items/{id}")
def put_item(item: PathId, body: ItemFields, visit: CurrentVisit) -> Item:
    """Add or change an item, in effect from the next request. A field that is left out stays as it is."""
    put_items(visit.state.store, [body.change(item)])
    if (stored := get_item(visit.state.store, item)) is None:  # deleted in the meantime
        raise unknown_item(item)
    return {
        "item": stored.id,
        "name": stored.name or stored.id,
        "categories": sorted(stored.categories),
        "attributes": stored.attributes,
        "hidden": stored.hidden,
    }


@writes.post("/items")
def put_many_items(body: ItemBatch, visit: CurrentVisit) -> ItemsStored:
    """Add or change many items, all or none."""
    created = put_items(visit.state.store, [fields.change(fields.item) for fields in body.items])
    return {"created": created, "updated": len({fields.item for fields in body.items}) - created}


@writes.delete("/items/{id}", status_code=204)
def remove_item(item: PathId, visit: CurrentVisit) -> None:
    """Take an item out of the catalogue. Its ratings stay, and still count towards their users' levels."""
    if not delete_item(visit.state.store, item):
        raise unknown_item(item)


def _num(catalogue: Catalogue, item_id: str) -> int:
    if (num := catalogue.num(item_id)) < 0:
        raise unknown_item(item_id)
    return num


def _item(catalogue: Catalogue, num: int) -> Item:
    return {
        "item": catalogue.ids[num],
        "name": catalogue.names[num],
        "categories": catalogue.categories_of(num),
        "attributes": catalogue.attributes[num],
        "hidden": not catalogue.visible[num],
    }
