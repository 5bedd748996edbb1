"""Are levels and acquired tastes true of real people, and steady?

    python benchmarks/levels.py truth SPLIT...     fit on half of the members, and judge on the rest
    python benchmarks/levels.py steady SPLIT       replay the ratings night by night
    python benchmarks/levels.py read SPLIT         the strongest tastes each way, and ten members' trajectories

`splits.py` describes a split. The judge uses no model. It fits each item's ratings to the logarithm of how many their
raters had made, apart from the calendar, from how much each rater ever rates, and from their generosity.
"""

import argparse
import warnings
import zlib
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import lsqr
from scipy.stats import spearmanr

import aftertaste
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.training.run import train

FIELDS = ["user", "item", "rating", "time"]
WELL_RATED, STRONGEST, WINDOW = 100, 20, 10


def read_ratings(path: Path) -> pl.DataFrame:
    ratings = pl.read_csv(path, schema_overrides={"user": pl.String, "item": pl.String, "rating": pl.Float64})
    number = (pl.col("time").rank().over("user") + 1).log()
    return ratings.sort("user", "time").with_columns(number=number).with_columns(late=within("number", "user"))


def within(column: str, group: str) -> pl.Expr:
    return pl.col(column) - pl.col(column).mean().over(group)


def observed_change(ratings: pl.DataFrame) -> pl.DataFrame:
    """For each item: `change` for each unit of `late`, less the site's, its standard `error`, and its `ratings`."""
    rows = ratings.with_columns(year=pl.col("time") / 3.15e7, activity=pl.col("number") - pl.col("late"))
    rows = rows.with_columns(within(name, "item") for name in ("year", "activity", "late"))
    user, item = (rows[name].rank("dense").to_numpy().astype(np.int64) - 1 for name in ("user", "item"))

    def columns(key: np.ndarray, values: np.ndarray) -> sparse.csr_array:
        return sparse.csr_array((values, (np.arange(len(key)), key)))

    ones, y = np.ones(len(rows)), rows["rating"].to_numpy() - rows["rating"].to_numpy().mean()
    terms = np.column_stack([ones, rows["year"], rows["activity"], rows["late"]])
    # Generosity first, beside items' means alone and with a ridge; then each item by itself.
    both = sparse.hstack([columns(user, ones), 5 * columns(item, ones)])
    y = y - lsqr(both, y, damp=2**0.5, iter_lim=200)[0][user]
    gram = np.array([[np.bincount(item, a * b) for a in terms.T] for b in terms.T]).T
    inverse = np.linalg.inv(gram + 1e-6 * np.eye(4))
    fitted = np.einsum("ijk,ki->ij", inverse, np.array([np.bincount(item, term * y) for term in terms.T]))
    counts, squares = np.bincount(item), np.bincount(item, (y - (terms * fitted[item]).sum(axis=1)) ** 2)
    change = fitted[:, 3] - np.average(fitted[:, 3], weights=counts * (counts >= 10))
    error = np.sqrt(squares / counts * inverse[:, 3, 3])
    return pl.DataFrame({"item": rows["item"].unique().sort(), "change": change, "error": error, "ratings": counts})


def all_shifts(model: aftertaste.Recommender) -> pl.DataFrame:
    rows = pl.concat(model.acquired_tastes(way, None, all=True) for way in ("experts", "beginners")).unique("item")
    return rows.select("item", "shift", sign=pl.col("low").gt(0).cast(int) - pl.col("high").lt(0).cast(int))


def shift_figures(model: aftertaste.Recommender, known: pl.DataFrame, unseen: pl.DataFrame) -> dict[str, float]:
    items = observed_change(unseen).filter(pl.col("ratings") >= WELL_RATED).join(all_shifts(model), on="item")
    items = items.join(observed_change(known), on="item", suffix="_before").sort("shift")
    if len(items) < 2 * STRONGEST:
        return {}
    change, error, shift, before, error_before = (
        items["change", "error", "shift", "change_before", "error_before"].to_numpy().T
    )
    signal = max(before.var() - np.mean(error_before**2), 1e-6)
    guesses = np.array([change, shift, before * signal / (signal + error_before**2)])
    covariance = np.cov(guesses, aweights=1 / (signal + error**2))
    ours, regression = covariance[0, 1:] / np.sqrt(covariance[0, 0] * covariance.diagonal()[1:])

    steps = pl.concat(
        model.experience(rows[FIELDS[1:]]).timeline.join(rows["item", "late"], on="item")
        for rows in unseen.partition_by("user")[::4]
    )
    promised = shift * ((steps["level"] - 1) / 4).dot(steps["late"]) / steps["late"].dot(steps["late"])
    ends, clear = np.r_[:STRONGEST, -STRONGEST:0], items["sign"].to_numpy() != 0
    predicted = [model.predict(user, items["item"]) for user in known["user"].unique(maintain_order=True)[:50]]
    gained = np.mean([rows["level_5"] - rows["level_1"] for rows in predicted], axis=0)
    return {
        "shifts' correlation with the change seen": ours,
        "  over a plain regression's": ours / regression,
        "change seen over that promised, strongest 20 each way": change[ends]
        @ np.sign(shift[ends])
        / np.abs(promised[ends]).sum(),
        "clear shifts": clear.sum(),
        "  refuted by three errors": np.mean((np.abs(promised - change) > 3 * error)[clear]),
        "slope of predicted change on shift": np.polyfit(shift, gained, 1)[0],
    }


def level_figures(model: aftertaste.Recommender, known: pl.DataFrame, unseen: pl.DataFrame) -> dict[str, float]:
    usual = known.group_by("item").agg(usual=(pl.col("number") - known["number"].mean()).sum() / (pl.len() + 5))
    long = unseen.filter(pl.len().over("user") >= 4 * WINDOW).join(usual, on="item", how="left", maintain_order="left")
    rng, found, fell = np.random.default_rng(0), [], []
    for rows in long.partition_by("user"):
        hidden = int((len(rows) - WINDOW + 1) ** rng.random()) - 1
        window = rows[hidden : hidden + WINDOW]
        found.append((hidden, model.experience(window[FIELDS[1:]]).mean_level, window["usual"].fill_null(0).mean()))
    for rows in long.partition_by("user")[:100]:
        levels = [model.experience(rows[FIELDS[1:]], at=at).level for at in rows["time"].unique().sort()[:60]]
        fell.append(min(np.diff(levels), default=0) < 0)
    ours, plain = spearmanr(found)[0][0, 1:]
    return {
        "level from ten ratings, against the number before": ours,
        "  over the items' usual place's": ours / plain,
        "people whose level ever fell": np.mean(fell),
    }


def truth(split: Path) -> None:
    ratings, test = read_ratings(split / "train.csv.gz"), read_ratings(split / "test.csv.gz")
    scale = ratings["rating"].min(), ratings["rating"].max()

    def fit(rows: pl.DataFrame, levels: int = 5) -> aftertaste.Recommender:
        return aftertaste.fit(rows[FIELDS], split / "items.csv.gz", scale=scale, levels=levels)

    def error(model: aftertaste.Recommender) -> float:
        asked = test.select(FIELDS).iter_rows()
        return np.mean([(model.predict(u, [i], at=t)["predicted_rating"][0] - r) ** 2 for u, i, r, t in asked])

    is_known = pl.col("user").map_elements(lambda user: zlib.adler32(user.encode()) % 2 == 1, pl.Boolean)
    known, unseen = ratings.filter(is_known), ratings.filter(~is_known)
    half, whole = fit(known), fit(ratings)
    mirrored = all_shifts(fit(ratings.with_columns(time=pl.min("time") + pl.max("time") - pl.col("time"))))
    clear = all_shifts(whole).filter(pl.col("sign") != 0)
    figures = shift_figures(half, known, unseen) | level_figures(half, known, unseen)
    figures["clear shifts that keep their sign backwards"] = len(clear.join(mirrored, on=["item", "sign"])) / max(
        len(clear), 1
    )
    figures["MSE with five levels over that with one"] = error(whole) / error(fit(ratings, levels=1))
    print(f"{split.name}: {whole.training['check']}")
    for name, value in figures.items():
        print(f"  {name:56}{value:8.3f}")


def steady(split: Path) -> None:
    ratings = read_ratings(split / "train.csv.gz").sort("time", maintain_order=True)
    # Numbered as they come, as the store numbers them.
    user, item = (
        ratings[name].cast(pl.Enum(ratings[name].unique(maintain_order=True))).to_physical().to_numpy()
        for name in FIELDS[:2]
    )
    items = ratings["item"].unique(maintain_order=True).to_frame()
    items = items.join(
        pl.read_csv(split / "items.csv.gz", infer_schema=False), "item", "left", maintain_order="left"
    ).fill_null("")
    rating, time = ratings["rating"].to_numpy(), ratings["time"].to_numpy() * 1000
    scale, night, counts, level = Scale(rating.min(), rating.max()), None, None, None
    for size in (len(ratings) / 1.025 ** np.arange(24, -1, -1)).astype(int):
        seen = items[: item[:size].max() + 1]
        t = Timelines.of(user[:size], item[:size], rating[:size], time[:size], user.max() + 1, len(seen))
        categories = Categories.of(filter(None, cell.split("|")) for cell in seen["category"])
        night = train(t, categories, scale, previous=night and night.snapshot, names=seen["name"].to_list())
        now, model = night.paths.level[t.starts[1:] - 1], night.snapshot.model
        if level is not None:
            quiet, afresh = (t.counts == counts) & (counts >= 20), night.snapshot.warm_start
            print(
                f"{size:9,} ratings: {np.mean((now != level)[quiet]):5.1%} of {quiet.sum():,} quiet members moved; "
                f"progression {model.progression} (z = {model.check.evidence:.1f})"
                + "; from nothing"
                * (afresh.cold_ratings == afresh.ratings)
            )
        counts, level = t.counts, now


def read(split: Path) -> None:
    model = aftertaste.fit(split / "train.csv.gz", split / "items.csv.gz")
    with pl.Config(tbl_rows=100, fmt_str_lengths=60, tbl_width_chars=200, float_precision=2, tbl_cols=12):
        for way in ("experts", "beginners"):
            rows = model.acquired_tastes(way, None)
            print(
                len(rows),
                rows["name", "category", "ratings", "shift", "low", "high", "beginner_rating", "expert_rating"][:20],
            )
        print(model.categories().filter(pl.col("verdict") != "none"))
    users = model.users().sort("ratings", "user")
    for user in users["user"].gather(
        users["ratings"].search_sorted(np.geomspace(1, users["ratings"].max(), 10).astype(int))
    ):
        found = model.experience(user)
        steps = ", ".join(
            f"{level} for {count} from {start:%Y-%m}" for level, start, _, count in found.trajectory.rows()
        )
        print(f"{found.ratings} ratings, mean level {found.mean_level:.1f}, confidence {found.confidence:.2f}: {steps}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("command", choices=["truth", "steady", "read"])
    parser.add_argument("splits", type=Path, nargs="+")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for folder in arguments.splits:
        {"truth": truth, "steady": steady, "read": read}[arguments.command](folder)
