"""A split is a folder with train.csv.gz and test.csv.gz (user,item,rating,time in Unix seconds) and items.csv.gz
(item,name,category). Development rows are cut from the training file, so that the test rows stay unseen.
"""

import numpy as np
import polars as pl

from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.values import DAY

GAIN = 1 / np.log2(np.arange(10) + 2)


def read_split(folder, test, days=None, **cut):
    def read(name):
        return pl.read_csv(folder / f"{name}.csv.gz", infer_schema=False)

    tables, catalogue = [read("train"), *([read("test")] if test else [])], read("items")
    users = np.unique(tables[0]["user"].to_numpy())
    items = np.unique(np.concatenate([table["item"].to_numpy() for table in (*tables, catalogue)]))
    catalogue = pl.DataFrame({"item": items.tolist()}).join(catalogue, "item", "left").sort("item").fill_null("")
    timelines = [
        Timelines.of(
            np.searchsorted(users, table["user"].to_numpy()),
            np.searchsorted(items, table["item"].to_numpy()),
            table["rating"].cast(pl.Float32).to_numpy(),
            table["time"].cast(pl.Int64).to_numpy() * 1000,
            len(users),
            len(items),
        )
        for table in tables
    ]
    categories = Categories.of(filter(None, text.split("|")) for text in catalogue["category"])
    if not test:
        timelines = cut_at_date(timelines[0], days) if days else cut_latest(timelines[0], **cut)
    return *timelines, categories, catalogue["name"].to_list()


def cut_latest(timelines, last=10, least=40):
    from_end = timelines.starts[timelines.user + 1] - np.arange(len(timelines))
    held = (from_end <= last) & (timelines.counts[timelines.user] >= least)
    return timelines.select(~held), timelines.select(held)


def cut_at_date(timelines, days, following=5, least=10):
    before = timelines.time <= timelines.time.max() - days * DAY
    known = np.bincount(timelines.user, before, timelines.users)[timelines.user]
    place = np.arange(len(timelines)) - timelines.starts[timelines.user]
    return timelines.select(before), timelines.select(~before & (place < known + following) & (known >= least))


def ndcg_of(top_ten, liked):
    return GAIN[: len(top_ten)] @ np.isin(top_ten, liked) / GAIN[: len(liked)].sum()
