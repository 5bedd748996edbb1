"""The catalogue: reading, searching and changing it."""

from typing import Annotated, Any, TypedDict

import numpy as np
from fastapi import Query as InQuery
from pydantic import AfterValidator, Field

from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.lists import Listing, SimilarItem, search, similar
from aftertaste.queries.predictions import curve
from aftertaste.queries.tastes import item_shifts
from aftertaste.store.items import ItemChange, delete_item, get_item, put_items
from aftertaste.store.schema import CATEGORY_SEPARATOR
from aftertaste_service.http import limits
from aftertaste_service.http.inputs import (
    Body,
    Category,
    Id,
    InCategories,
    NotInCategories,
    PathId,
    Text,
    by_category,
    sample,
)
from aftertaste_service.http.paging import Page, ShallowPage
from aftertaste_service.http.problems import unknown_item
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router

reads = api_router("read", "Items")
writes = api_router("write", "Items")


def _one_category(name: str) -> str:
    if CATEGORY_SEPARATOR in name:
        raise ValueError(f"{CATEGORY_SEPARATOR} separates categories in files, so a category cannot hold it.")
    return name


_FIELDS: dict[str, Any] = {"name": "Harbour Porter", "categories": ["Porter"], "hidden": False}
_ITEM: dict[str, Any] = {"item": "b204", **_FIELDS}


class ItemFields(Body):
    """A field that is left out stays as it is."""

    model_config = sample(**_FIELDS)

    name: Text | None = None
    categories: list[Annotated[Category, AfterValidator(_one_category)]] = Field(
        [], max_length=limits.CATEGORIES, fail_fast=True
    )
    hidden: bool = Field(
        False, description="A hidden item is on no list, but its ratings count and it has predictions."
    )

    def change(self, item_id: str) -> ItemChange:
        given: dict[str, Any] = {"name": self.name, "categories": tuple(self.categories), "hidden": self.hidden}
        return ItemChange(item_id, **{field: given[field] for field in given.keys() & self.model_fields_set})


class NamedItemFields(ItemFields):
    model_config = sample(**_ITEM)

    item: Id


class ItemBatch(Body):
    items: list[NamedItemFields] = Field(max_length=limits.BATCH, fail_fast=True)


class SearchParams(Page):
    q: Text = Field("", description="Words of the name, in any case and with or without accents, or a whole id.")
    category: InCategories
    include_hidden: bool = False


class SimilarParams(ShallowPage):
    category: InCategories
    exclude_category: NotInCategories


@example(**_ITEM)
class Item(TypedDict):
    item: str
    name: Annotated[str, Field(description="The id, if the item has no name.")]
    categories: list[str]
    hidden: bool


@example(items=[_ITEM], next=None)
class Items(TypedDict):
    items: list[Item]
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
    curve: Annotated[list[LevelRating], Field(description="The average user's rating by level, with a 95% interval.")]


@example(model_version=12, items=[{"item": "b9", "name": "Night Ferry Stout", "similarity": 0.74}], next=None)
class SimilarItems(TypedDict):
    model_version: int
    items: list[SimilarItem]
    next: str | None


@example(created=2, updated=40)
class ItemsStored(TypedDict):
    created: int
    updated: int


@reads.get("/items")
def search_items(params: Annotated[SearchParams, InQuery()], visit: CurrentVisit) -> Items:
    """Exact matches first, then the most rated. With no `q`, the whole catalogue in the order that it was added."""
    catalogue, engine = visit.catalogue, visit.engine_if_any
    wanted = catalogue.exists if params.include_hidden else catalogue.visible
    if params.category:
        wanted = wanted & catalogue.within(params.category)
    found = search(catalogue, engine, params.q, wanted) if params.q else np.flatnonzero(wanted).astype(np.int32)
    rows, cursor = params.page(Listing(found, lambda part: [_item(catalogue, num) for num in found[part].tolist()]))
    return {"items": rows, "next": cursor}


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
        "curve": [
            {"level": e, "rating": mean, "low": low, "high": high} for e, (mean, low, high) in enumerate(points, 1)
        ],
    }


@reads.get("/items/{id}/similar")
def similar_items(item: PathId, params: Annotated[SimilarParams, InQuery()], visit: CurrentVisit) -> SimilarItems:
    """Items that the same people rate close together, or that share its categories and appeal."""
    engine, filters = visit.engine, by_category(params.category, params.exclude_category)
    rows, cursor = params.page(similar(engine, _num(visit.catalogue, item), params.reach, filters))
    return {"model_version": engine.version, "items": rows, "next": cursor}


@writes.put("/items/{id}")
def put_item(item: PathId, body: ItemFields, visit: CurrentVisit) -> Item:
    """Add or change an item, in effect from the next request. A field that is left out stays as it is."""
    put_items(visit.state.store, [body.change(item)])
    if (stored := get_item(visit.state.store, item)) is None:  # deleted in the meantime
        raise unknown_item(item)
    return {"item": item, "name": stored.name or item, "categories": sorted(stored.categories), "hidden": stored.hidden}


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
        "hidden": not catalogue.visible[num],
    }
