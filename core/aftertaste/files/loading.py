"""Ratings, items and events in memory, for use without a database."""

from dataclasses import dataclass
from typing import Any

import polars as pl
from pydantic_core import from_json

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.table import scratch_folder
from aftertaste.files.options import ImportOptions, Site
from aftertaste.files.ratings import KEY
from aftertaste.files.reading import Files, Sources, read_files
from aftertaste.files.spool import Spool
from aftertaste.files.tally import Tally
from aftertaste.model.data.events import CommunityEvents
from aftertaste.model.data.scale import Scale
from aftertaste.model.kernels.arrays import Bools, Doubles, Longs, Nums
from aftertaste.values import Attribute


@dataclass(frozen=True)
class Loaded:
    """`user` and `item` index the sorted ids. `names` to `attributes` go by item, and `reviews` by row."""

    user_ids: list[str]
    item_ids: list[str]
    user: Nums
    item: Nums
    rating: Doubles
    time: Longs
    names: list[str | None]
    categories: list[list[str]]
    hidden: Bools
    attributes: list[dict[str, Attribute]]
    reviews: pl.DataFrame
    events: CommunityEvents
    scale: Scale
    tally: Tally
    item_tally: Tally | None
    event_tally: Tally | None


def load_ratings(source: Any, items: Any = None, options: ImportOptions | None = None, events: Any = None) -> Loaded:
    """Each of `source`, `items` and `events` is a path or a data frame, read by the same rules as an import."""
    with scratch_folder() as folder:
        sources, rejects = Sources(source, items, events), Spool(folder, "rejects")
        files = read_files(sources, options or ImportOptions(), folder, rejects, Site())
        if not (ratings := files.ratings) or ratings.rows.users.is_empty():
            raise AftertasteError("There are no ratings to read.")
        rows = pl.concat(files.parts(ratings.rows), how="diagonal_relaxed")
        everyones = _events(files)
    catalogue = files.catalogue.with_columns(pl.coalesce(each, f"spare_{each}") for each in ("name", "categories"))
    return Loaded(
        user_ids=files.users.to_list(),
        item_ids=catalogue["item"].to_list(),
        user=rows["user"].to_numpy(writable=True),
        item=rows["item"].to_numpy(writable=True),
        rating=rows["rating"].to_numpy(writable=True),
        time=rows["time"].to_numpy(writable=True),
        names=catalogue["name"].to_list(),
        categories=[names.split("|") if names else [] for names in catalogue["categories"]],
        hidden=catalogue["hidden"].fill_null(False).to_numpy(writable=True),
        attributes=[from_json(text) if text else {} for text in catalogue["attributes"]],
        reviews=rows.drop(*KEY, "rating"),
        events=everyones,
        scale=ratings.scaling.stored,
        tally=ratings.rows.tally,
        item_tally=files.items.tally if files.items else None,
        event_tally=files.events.tally if files.events else None,
    )


def _events(files: Files) -> CommunityEvents:
    if not files.events or files.events.users.is_empty():
        return CommunityEvents.none(len(files.users))
    rows = pl.concat(files.parts(files.events))
    user, item, kind, time = (rows[column].to_numpy() for column in ("user", "item", "kind", "time"))
    return CommunityEvents.of(user, item, kind, time, len(files.users))
