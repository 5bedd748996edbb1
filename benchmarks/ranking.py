"""NDCG@10 of the ranker, and of the ranker with each of its parts left out.

    python benchmarks/ranking.py SPLIT [SPLIT ...]

splits.py says what a split is. The rows scored are cut from the training file: the last 10 ratings of each user with 40
or more, or with `--days`, each member's next 5 after one date. `--test` scores test.csv.gz instead, with no ablation.
`--cases` prints how lists treat dislikes, lapsed members and bursts of new accounts. `--tried` takes the rating off 70%
of the training rows. `--speed` needs no split: it times a fit and lists on simulated ratings.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from list_cases import cases
from splits import ndcg_of, read_split

from aftertaste.model.data.events import CommunityEvents
from aftertaste.model.data.scale import Scale
from aftertaste.model.ranking import features as f
from aftertaste.model.ranking.fitting import Site, fit_ranker, learn_in_turns
from aftertaste.model.ranking.network import learn_network, prior_network
from aftertaste.model.ranking.query import Query
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate
from aftertaste.simulation.recipe import RATEBEER_SIZE
from aftertaste.values import DAY

GROUPS = {
    "links": list(range(f.LINK_LATEST, f.COUNT)),
    "the sequence model's lift": [f.SEQUENCE],
    "count and heat": [*range(f.COUNT, f.HEAT_YEAR + 1), f.COUNT_DISTANCE, f.USER_COUNT, f.USER_HEAT],
    "categories": [f.CATEGORY_LATEST, f.CATEGORY_ALL, f.MAINSTREAM],
    "names": [f.NAME_LATEST, f.NAME_ALL],
    "quality": [f.QUALITY, f.QUALITY_DISTANCE, f.USER_QUALITY],
    "level and stage": [f.LEVEL, f.STAGE, f.STAGE_DISTANCE, f.USER_STAGE],
    "gap, pace and length": [f.USER_GAP, f.USER_PACE, f.USER_CHOICES],
}


def trainer(past, categories, names):
    scale = Scale(float(past.rating.min()), float(past.rating.max()))
    return lambda timelines: train(timelines, categories, scale, names=names)


def scorer(model, known, past, held):
    """Gives each user's NDCG under a ranker. A hit is a held-out item rated at or above the user's mean in `past`."""
    asked = []
    for user in np.flatnonzero(held.counts):
        following = held.history(user)
        liked = following.item[following.rating >= past.history(user).rating.mean(dtype=np.float64)]
        if len(liked):
            asked.append((model.infer_user(known.history(user)), int(following.time[0]), liked))
    return lambda ranker: np.array([ndcg_of(ranker.recommend(model, u, at).item, liked) for u, at, liked in asked])


def ablate(past, held, categories, names, whole_only, repeats):
    """Yields (label, NDCG for each user)."""
    training = trainer(past, categories, names)(past)
    model, ranker = training.snapshot.model, training.snapshot.ranker
    ndcg = scorer(model, past, past, held)

    def changed(**changes):
        return ndcg(replace(ranker, learned=ranker.learned._replace(**changes)))

    yield "as served", changed()
    if whole_only:
        return
    site = Site.of(past, categories, model.scale, training.paths.level, model.levels, model.tags, None)
    with ThreadPoolExecutor(2) as pool:
        examples = learn_in_turns(site, CommunityEvents.none(past.users), pool)[2]

    def without(columns, **changes):
        features = examples.features.copy()
        features[..., columns] = 0
        networks = [learn_network(examples._replace(features=features), seed) for seed in range(repeats)]
        for network in networks:
            network[:, columns] = 0
        return np.mean([changed(network=network, **changes) for network in networks], axis=0)

    yield f"all parts, mean of {repeats} seeds", without([])
    for label, columns in GROUPS.items():
        yield f"without {label}", without(columns)
    yield "the prior weights, nothing learned", changed(network=prior_network())


def with_tries(past, held, categories, names):
    """Yields (label, NDCG for each user), when most ratings are known only as items that were tried."""
    rated, fit = np.random.default_rng(0).random(len(past)) < 0.3, trainer(past, categories, names)
    for label, known in {
        "every rating": past,
        "30% rated, 70% tried": replace(past, rating=np.where(rated, past.rating, np.float32(np.nan)), firsts=None),
        "the 30% alone": past.select(rated),
    }.items():
        snapshot = fit(known).snapshot
        yield label, scorer(snapshot.model, known, past, held)(snapshot.ranker)


def print_cases(folder):
    past, _, categories, names = read_split(folder, True)
    fit = trainer(past, categories, names)
    for case, result in cases(past, lambda timelines: fit(timelines).snapshot):
        print(f"| {case} | {result} |", flush=True)


def accuracy(folders, test, days, measure):
    table = {}
    for folder in folders:
        for label, scores in measure(*read_split(folder, test, days)):
            table.setdefault(label, []).append(scores)
    print("| NDCG@10 |", " | ".join(folder.name for folder in folders), "| Geometric mean |")
    print("|---" * (len(folders) + 2) + "|")
    for label, by_split in table.items():
        means = [scores.mean() for scores in by_split]
        print(
            f"| {label} |", " | ".join(f"{mean:.4f}" for mean in means), f"| {np.prod(means) ** (1 / len(means)):.4f} |"
        )
    errors = [scores.std() / np.sqrt(len(scores)) for scores in next(iter(table.values()))]
    print("| standard error over users |", " | ".join(f"{error:.4f}" for error in errors), "| |")


def speed(size):
    counts = {name: round(size * getattr(RATEBEER_SIZE, name)) for name in ("users", "items", "ratings")}
    community = simulate(RATEBEER_SIZE, **counts)
    timelines = community.timelines
    training = train(timelines, community.categories, community.scale, names=community.item_names)
    model, ranker = training.snapshot.model, training.snapshot.ranker
    print(f"Simulated: {counts}. Ranker: {sum(array.nbytes for array in ranker.to_arrays().values()) / 1e6:.0f} MB")
    ranker, earlier = None, timelines.time < np.quantile(timelines.time, 0.99)
    for label, rows in (("fit, from nothing", earlier), ("fit, going on with 1% more", np.ones_like(earlier))):
        given = (timelines.select(rows), community.categories, model.scale, training.paths.level[rows], model.levels)
        wall, cpu = time.perf_counter(), time.process_time()
        ranker = fit_ranker(*given, previous=ranker, tags=model.tags)
        print(f"{label:34}{time.perf_counter() - wall:8.2f} s {time.process_time() - cpu:8.2f} s of CPU")

    tastes = [
        model.infer_user(timelines.history(user)) for user in range(0, timelines.users, 1 + timelines.users // 2000)
    ]
    now, then = int(timelines.time.max()) + DAY, int(np.median(timelines.time))
    one_category = np.isin(np.arange(model.items), model.categories.owners[model.categories.nums == 0])
    for label, count, ask in [
        ("list", 2000, lambda taste: ranker.recommend(model, taste, now)),
        ("list at a past moment", 500, lambda taste: ranker.recommend(model, taste, then)),
        ("list with variety", 500, lambda taste: ranker.recommend(model, taste, now, Query(variety=True))),
        ("list in one category", 100, lambda taste: ranker.recommend(model, taste, now, Query(allowed=one_category))),
        ("list of 1,000", 10, lambda taste: ranker.recommend(model, taste, now, Query(limit=1000))),
        ("trending", 100, lambda taste: ranker.trending(model, now)),
        ("trending at a past moment", 10, lambda taste: ranker.trending(model, then)),
        ("similar items", 100, lambda taste: ranker.similar(model, int(taste.history.item[-1]))),
    ]:
        ask(tastes[0])
        spent = []
        for taste in tastes[:count]:
            start = time.thread_time()
            ask(taste)
            spent.append(1e6 * (time.thread_time() - start))
        print(f"{label:34}{np.median(spent):8.0f} us of CPU at the median, {np.percentile(spent, 99):.0f} at the 99th")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("splits", nargs="*", type=Path)
    parser.add_argument("--test", action="store_true")
    parser.add_argument("--cases", action="store_true")
    parser.add_argument("--tried", action="store_true")
    parser.add_argument("--days", type=int, help="cut everyone this long before the last rating")
    parser.add_argument("--repeats", type=int, default=3, help="seeds for each row of the ablation")
    parser.add_argument("--speed", type=float, nargs="?", const=1.0, metavar="SIZE", help="1 is 2.9M ratings")
    arguments = parser.parse_args()
    if arguments.speed:
        speed(arguments.speed)
    elif arguments.splits and arguments.cases:
        for split in arguments.splits:
            print_cases(split)
    elif arguments.splits:
        parts = partial(ablate, whole_only=arguments.test, repeats=arguments.repeats)
        accuracy(arguments.splits, arguments.test, arguments.days, with_tries if arguments.tried else parts)
    else:
        parser.error("give a split's folder, or --speed")
