"""Accuracy on real ratings and on planted structure.

    python benchmarks/accuracy.py score SPLIT...      import, train, serve, and score the test rows over HTTP
    python benchmarks/accuracy.py ablate SPLIT...     each term left out in turn, on rows cut from the training file
    python benchmarks/accuracy.py unrated SPLIT...    a tenth of the items as new, with and without attributes
    python benchmarks/accuracy.py small SPLIT...      a site's first few thousand ratings, against a flat model
    python benchmarks/accuracy.py planted             levels, shifts and intervals on simulated communities
    python benchmarks/accuracy.py file RATINGS ITEMS  any ratings file, beside cmfrec and popularity

splits.py says what a split is. If it holds peers.json, `score` gives ratios to the best peer there.
Errors are on a scale whose top is 5, as in the paper.
"""

import argparse
import json
import tempfile
from contextlib import nullcontext
from itertools import product
from pathlib import Path
from statistics import geometric_mean
from urllib.parse import quote

import numpy as np
import polars as pl
from http_setup import add_postgres_argument, aftertaste, scratch_database, serving
from scipy import sparse
from scipy.stats import spearmanr
from splits import cut_latest, ndcg_of, read_split

from aftertaste.files.loading import load_ratings
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.data.scale import Scale
from aftertaste.model.settings import ModelKind, Settings, Term
from aftertaste.model.training.holdout import predict_held_out
from aftertaste.model.training.run import fit_model, train
from aftertaste.simulation.community import simulate

PLANTED = {
    "default": {},
    "uneven steps": {"uneven": 1},
    "each item its own curve": {"curves": 1},
    "no shared shifts, picks ignore level": {"category_share": 0, "quality_share": 0, "level_picks": 0},
    "mood and half stars": {"mood": 0.2, "step": 0.5},
    "slow climbers, strong tastes": {"pace": 40, "taste": 0.35},
    "no effect": {"shift": 0},
    "no effect, mood": {"shift": 0, "mood": 0.2},
    "most join experienced, few climb far": {"experienced": 0.8, "pace": 80, "stuck": 0.4},
}


def print_row(*cells):
    print(
        "|",
        " | ".join(f"{cell:.4f}" if isinstance(cell, float | np.floating) else str(cell) for cell in cells),
        "|",
        flush=True,
    )


def score_over_http(client, folder):
    """Lists as of each user's first test rating; predictions from the training rows; then with each test row posted."""
    ids = {"user": pl.String, "item": pl.String}
    known, test = (pl.read_csv(folder / f"{name}.csv.gz", schema_overrides=ids) for name in ("train", "test"))
    usual = dict(known.group_by("user").agg(pl.mean("rating")).iter_rows())

    def ask(user, what, **query):
        return client.get(f"/users/{quote(user, safe='')}/{what}", params=query).raise_for_status().json()["items"]

    gains = []
    for (user,), rows in test.group_by("user"):
        if liked := rows.filter(pl.col("rating") >= usual[user])["item"].to_list():
            gains.append(ndcg_of([row["item"] for row in ask(user, "recommendations", at=rows["time"][0])], liked))
    scores = {}
    for measure, posting in (("mse", False), ("live_mse", True)):
        misses = []
        for row in test.sort("time", maintain_order=True).iter_rows(named=True):
            misses.append(
                ask(row["user"], "predictions", item=row["item"], at=row["time"])[0]["predicted_rating"] - row["rating"]
            )
            if posting:
                client.post("/ratings", json={"ratings": [row]}).raise_for_status()
        scores[measure] = float(np.mean(np.square(misses)) * (5 / known["rating"].max()) ** 2)
    return scores | {"ndcg": float(np.mean(gains))}


def score(arguments):
    print_row("Split", "mse", "live_mse", "ndcg", "mse ratio", "live_mse ratio", "ndcg ratio")
    ratios = []
    for folder in arguments.splits:
        with tempfile.TemporaryDirectory() as scratch:
            store = (
                scratch_database(arguments.postgres) if arguments.postgres else nullcontext(f"sqlite:///{scratch}/a.db")
            )
            with store as url:
                aftertaste(url, "import", folder / "train.csv.gz", "--items", folder / "items.csv.gz")
                aftertaste(url, "train")
                with serving(url, Path(scratch, "log"), "--workers", "2") as server, server.client() as client:
                    server.wait_for("/health/ready")
                    scores = score_over_http(client, folder)
        if (folder / "peers.json").exists():
            peers = json.loads((folder / "peers.json").read_text())
            error, ranking = min(peers["mse"].values()), max(peers["ndcg"].values())
            ratios.append([scores["mse"] / error, scores["live_mse"] / error, scores["ndcg"] / ranking])
            print_row(folder.name, *scores.values(), *ratios[-1])
        else:
            print_row(folder.name, *scores.values(), "", "", "")
    if ratios:
        print_row("geometric mean", "", "", "", *map(geometric_mean, zip(*ratios, strict=True)))


def ablate(arguments):
    variants = {"as served": Settings(), "one level": Settings(levels=1), "no factors": Settings(factors=0)}
    variants |= {f"without {term}": Settings(terms=frozenset(Term) - {term}) for term in Term}
    variants["without drift, likeness and calendar"] = Settings(
        terms=frozenset(Term) - {Term.DRIFT, Term.LIKENESS, Term.CALENDAR}
    )
    variants |= {
        "the paper's (d)": Settings(model=ModelKind.PAPER),
        "the paper's flat model": Settings(levels=1, model=ModelKind.PAPER),
    }
    cut, served = {"last": 1, "least": 2} if arguments.everyone else {}, []
    splits = [read_split(folder, test=False, **cut) for folder in arguments.splits]
    print_row("MSE, then its change (standard error)", *(folder.name for folder in arguments.splits))
    for label, settings in variants.items():
        cells = []
        for n, (past, held, categories, names) in enumerate(splits):
            scale = Scale(float(past.rating.min()), float(past.rating.max()))
            model = train(past, categories, scale, settings, names=names).snapshot.model
            squares = ((predict_held_out(model, past, held) - held.rating) * 5 / scale.high) ** 2
            by_user = np.bincount(held.user, squares)[np.unique(held.user)]
            if len(served) == n:
                served.append(by_user)
                cells.append(squares.mean())
            else:
                change = (by_user - served[n]) / served[n].mean()
                cells.append(f"{change.mean():+.1%} ({change.std() / np.sqrt(len(change)):.1%})")
        print_row(label, *cells)


def unrated(arguments):
    print_row("MSE on items with no ratings", "Categories", "And attributes", "And names", "And both")
    for folder in arguments.splits:
        loaded = load_ratings(folder / "train.csv.gz", folder / "items.csv.gz")
        t = Timelines.of(
            loaded.user, loaded.item, loaded.rating, loaded.time, len(loaded.user_ids), len(loaded.item_ids)
        )
        new = (np.random.default_rng(0).random(t.items) < 0.1)[t.item]
        # Among each member's last ten, so that their other ratings come first.
        past, held = t.select(~new), t.select(new & (t.starts[t.user + 1] - np.arange(len(t)) <= 10))
        errors = []
        for names, attributes in product((None, [name or "" for name in loaded.names]), (None, loaded.attributes)):
            model = fit_model(past, Categories.of(loaded.categories), loaded.scale, names=names, attributes=attributes)[
                0
            ]
            errors.append(np.mean((predict_held_out(model, past, held) - held.rating) ** 2))
        print_row(folder.name, *map(float, errors))


def small(arguments):
    sizes = (3_000, 6_000, 10_000)
    print_row("Validation MSE over the flat model's", *sizes)
    for folder in arguments.splits:
        t, _, categories, names = read_split(folder, test=True)
        order, scale = t.time.argsort(kind="stable").argsort(), Scale(float(t.rating.min()), float(t.rating.max()))
        checks = (train(t.select(order < size), categories, scale, names=names).validation for size in sizes)
        print_row(folder.name, *(check.mse / check.flat_mse for check in checks))


def planted(arguments):
    print_row("Simulated", "Progression", "Levels", "Shifts", "Inside interval", "Exclude zero", "Confidence", "Right")
    for seed, (label, options) in enumerate(PLANTED.items(), arguments.seed):
        c = simulate(users=3_000, items=1_500, ratings=300_000, seed=seed, **options)
        t, training = c.timelines, train(c.timelines, c.categories, c.scale, names=c.item_names)
        model, level = training.snapshot.model, training.paths.level
        long, common, shifts = t.counts[t.user] >= 50, c.item_counts >= 50, model.shifts
        last, ranks = t.starts[1:][t.counts > 0] - 1, ["", ""]
        if c.recipe.shift:
            ranks = [spearmanr(level[long], c.level[long])[0], spearmanr(shifts.shift[common], c.shift[common])[0]]
        inside, exclude = (shifts.low <= c.shift) & (c.shift <= shifts.high), (shifts.low > 0) | (shifts.high < 0)
        calibration = training.paths.confidence[t.counts > 0].mean(), np.mean(level[last] == c.level[last])
        print_row(label, model.progression, *ranks, inside.mean(), exclude.mean(), *calibration)


def file(arguments):
    """Holds out the last 3 ratings of users with 20 or more. cmfrec gets its best of 12 settings on those very rows."""
    import cmfrec

    loaded = load_ratings(arguments.ratings, arguments.items)
    everything = Timelines.of(
        loaded.user, loaded.item, loaded.rating, loaded.time, len(loaded.user_ids), len(loaded.item_ids)
    )
    (past, held), scale = cut_latest(everything, last=3, least=20), loaded.scale
    snapshot = train(
        past, Categories.of(loaded.categories), scale, names=[name or "" for name in loaded.names]
    ).snapshot
    matrix = sparse.coo_matrix((past.rating, (past.user, past.item)), shape=(past.users, past.items))

    def mse(predicted):
        return float(np.mean(((np.clip(predicted, scale.low, scale.high) - held.rating) * 5 / scale.high) ** 2))

    peers = (
        cmfrec.CMF(k=k, lambda_=[bias, bias, *[factor] * 4], verbose=False)
        for k, bias, factor in product((5, 40), (1, 4), (3, 10, 30))
    )
    counts, gains = np.bincount(past.item, minlength=past.items), []
    for user in np.flatnonzero(held.counts):
        history, following = past.history(user), held.history(user)
        if len(liked := following.item[following.rating >= history.rating.mean(dtype=np.float64)]):
            ours = snapshot.ranker.recommend(
                snapshot.model, snapshot.model.infer_user(history), int(following.time[0])
            ).item
            popular = np.argsort(np.isin(np.arange(past.items), history.item) * counts.max() - counts)[:10]
            gains.append([ndcg_of(ours, liked), ndcg_of(popular, liked)])
    print_row("", "Aftertaste", "Peer")
    print_row(
        "MSE, against cmfrec",
        mse(predict_held_out(snapshot.model, past, held)),
        min(mse(peer.fit(matrix).predict(held.user, held.item)) for peer in peers),
    )
    print_row("NDCG@10, against popularity", *np.mean(gains, axis=0))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands, given = parser.add_subparsers(required=True), {}
    for command in (score, ablate, unrated, small, planted, file):
        given[command] = commands.add_parser(command.__name__)
        given[command].set_defaults(run=command)
    for command in (score, ablate, unrated, small):
        given[command].add_argument("splits", nargs="+", type=Path)
    add_postgres_argument(given[score], required=False)
    given[ablate].add_argument("--everyone", action="store_true", help="score the last rating of light raters too")
    given[planted].add_argument("--seed", type=int, default=100)
    given[file].add_argument("ratings", type=Path)
    given[file].add_argument("items", type=Path)
    arguments = parser.parse_args()
    arguments.run(arguments)
