"""A simulated community as tables, and as the files that `aftertaste import` reads."""

from pathlib import Path

import numpy as np
import polars as pl

from aftertaste.simulation.community import Community


def ratings_table(community: Community) -> pl.DataFrame:
    """user, item, rating, time."""
    timelines = community.timelines
    return pl.DataFrame(
        {
            "user": pl.Series(community.user_ids).gather(timelines.user),
            "item": pl.Series(community.item_ids).gather(timelines.item),
            "rating": pl.Series(timelines.rating.astype(np.float64)).round_sig_figs(6),
            "time": pl.Series(timelines.time).cast(pl.Datetime("ms", "UTC")),
        }
    )


def items_table(community: Community) -> pl.DataFrame:
    """item, name, category."""
    return pl.DataFrame({"item": community.item_ids, "name": community.item_names, "category": community.item_styles})


def write_files(community: Community, folder: Path) -> dict[str, Path]:
    """Write ratings.csv and items.csv into a folder."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {"ratings": folder / "ratings.csv", "items": folder / "items.csv"}
    ratings_table(community).write_csv(paths["ratings"], datetime_format="%Y-%m-%dT%H:%M:%SZ")
    items_table(community).write_csv(paths["items"])
    return paths
