"""A simulated community as tables, and as the files that `aftertaste import` reads."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.writing import write_table
from aftertaste.simulation.community import Community
from aftertaste.values import format_time

FILES = {
    "ratings": "ratings.csv",
    "items": "items.csv",
    "true_levels": "true-levels.csv",
    "true_users": "true-users.csv",
    "true_shifts": "true-shifts.csv",
    "recipe": "simulated.json",
}
_BATCH = 500_000


def ratings_table(community: Community) -> pl.DataFrame:
    """user, item, rating, time."""
    return pl.concat(_rows(community)).drop("level")


def items_table(community: Community) -> pl.DataFrame:
    """item, name, category."""
    return pl.DataFrame({"item": community.item_ids, "name": community.item_names, "category": community.item_styles})


def write_files(community: Community, folder: Path) -> dict[str, Path]:
    """Write `FILES` into a folder. An earlier simulation there is replaced; anyone's real ratings are not."""
    paths = {role: folder / name for role, name in FILES.items()}
    recipe = {**asdict(community.recipe), "scale": str(community.scale)}
    changes = [format_time(time) for time in community.change_times.tolist()]
    try:
        if not paths["recipe"].exists() and (taken := [path for path in paths.values() if path.exists()]):
            raise AftertasteError(f"{taken[0]} exists and is not from a simulation. Choose another folder.")
        folder.mkdir(parents=True, exist_ok=True)
        paths["recipe"].write_text(json.dumps({"simulated": True, "recipe": recipe, "change_times": changes}, indent=2))
    except OSError as error:
        raise AftertasteError(f"Cannot write in {folder}: {error.strerror}.") from None
    write_table(paths["ratings"], (rows.drop("level") for rows in _rows(community)))
    write_table(paths["items"], items_table(community))
    write_table(paths["true_levels"], (rows.drop("rating") for rows in _rows(community)))
    users = {"user": community.user_ids, "class": community.class_num + 1, "level": community.final_level}
    write_table(paths["true_users"], {**users, "left": community.left})
    shifts = {"item": community.item_ids, "shift": community.shift.round(5), "ratings": community.item_counts}
    if community.recipe.classes > 1:
        shifts |= {f"shift_class_{num}": each.round(5) for num, each in enumerate(community.class_shifts, 1)}
    write_table(paths["true_shifts"], shifts)
    return paths


def _rows(community: Community) -> Iterator[pl.DataFrame]:
    timelines, users, items = community.timelines, pl.Series(community.user_ids), pl.Series(community.item_ids)
    for first in range(0, len(timelines), _BATCH):
        rows = slice(first, first + _BATCH)
        yield pl.DataFrame(
            {
                "user": users.gather(timelines.user[rows]),
                "item": items.gather(timelines.item[rows]),
                "rating": pl.Series(timelines.rating[rows].astype(np.float64)).round_sig_figs(6),
                "time": pl.Series(timelines.time[rows]).cast(pl.Datetime("ms", "UTC")),
                "level": community.level[rows],
            }
        )
