"""Ratings and items in memory, for use without a database."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from aftertaste.files.items import ITEM_SCHEMA, read_items
from aftertaste.files.options import ImportOptions
from aftertaste.files.ratings import KEY, read_ratings
from aftertaste.files.spool import Spool
from aftertaste.files.tally import Tally
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Bools, Doubles, Longs, Nums


@dataclass(frozen=True)
class Loaded:
    """`user` and `item` index the sorted ids. `names`, `categories` and `hidden` go by item, and `reviews` by row."""

    user_ids: list[str]
    item_ids: list[str]
    user: Nums
    item: Nums
    rating: Doubles
    time: Longs
    names: list[str | None]
    categories: list[list[str]]
    hidden: Bools
    reviews: pl.DataFrame
    scale: Scale
    tally: Tally
    item_tally: Tally | None


def load_ratings(source: Any, items: Any = None, options: ImportOptions | None = None) -> Loaded:
    """Each of `source` and `items` is a path or a data frame, read by the same rules as an import."""
    options = options or ImportOptions()
    with tempfile.TemporaryDirectory(prefix="aftertaste-") as folder:
        rejects = Spool(Path(folder), "rejects")
        listed, item_tally = (ITEM_SCHEMA.to_frame(), None) if items is None else read_items(items, options, rejects)
        ratings = read_ratings(source, options, Path(folder), rejects)
        rows = pl.concat(ratings.parts(), how="diagonal_relaxed")
    fields = (pl.coalesce(field, f"{field}_right") for field in ("name", "categories"))
    catalogue = listed.join(ratings.catalogue, "item", how="full", coalesce=True).with_columns(fields).sort("item")
    item_place = catalogue["item"].search_sorted(ratings.items).cast(pl.Int32).to_numpy()
    return Loaded(
        user_ids=ratings.users.to_list(),
        item_ids=catalogue["item"].to_list(),
        user=rows["user"].to_numpy(writable=True),
        item=item_place[rows["item"].to_numpy()],
        rating=rows["rating"].to_numpy(writable=True),
        time=rows["time"].to_numpy(writable=True),
        names=catalogue["name"].to_list(),
        categories=[names.split("|") if names else [] for names in catalogue["categories"]],
        hidden=catalogue["hidden"].fill_null(False).to_numpy(writable=True),
        reviews=rows.drop(*KEY, "rating"),
        scale=ratings.scaling.stored,
        tally=ratings.tally,
        item_tally=item_tally,
    )
