"""NDCG@10 of the ranker, and of the ranker with each of its parts left out.

    python benchmarks/ranking.py SPLIT [SPLIT ...]

splits.py says what a split is.
The rows scored are cut from the training file: the last 10 ratings of each user with 40 or more. `--test` scores
test.csv.gz instead, with no ablation. `--speed` needs no split: it times a fit and lists on simulated ratings.
"""

import argparse
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from splits import ndcg_of, read_split

from aftertaste.model.data.scale import Scale
from aftertaste.model.ranking import features as f
from aftertaste.model.ranking.examples import collect_examples
from aftertaste.model.ranking.fitting import fit_ranker
from aftertaste.model.ranking.network import learn_network, prior_network
from aftertaste.model.ranking.query import Query
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate
from aftertaste.simulation.recipe import RATEBEER_SIZE

GROUPS = {
    "links": [f.LINK_LATEST, f.LINK_RECENT, f.LINK_LIKED, f.LINK_ALL],
    "count and heat": [f.COUNT, f.HEAT_DAYS, f.HEAT_WEEKS, f.HEAT_MONTHS, f.COUNT_DISTANCE],
    "age": [f.AGE, f.AGE_DISTANCE, f.USER_AGE],
    "categories": [f.CATEGORY_LATEST, f.CATEGORY_ALL, f.MAINSTREAM],
    "name": [f.NAME],
    "quality": [f.QUALITY, f.QUALITY_DISTANCE, f.USER_QUALITY],
    "taste for the popular": [f.COUNT_DISTANCE, f.USER_COUNT],
    "gap, pace and length": [f.USER_GAP, f.USER_PACE, f.USER_RATINGS],
}


def ablate(past, held, categories, names, whole_only, repeats):
    """Yields (label, NDCG for each user). A hit is a held-out item rated at or above the user's mean."""
    training = train(past, categories, Scale(float(past.rating.min()), float(past.rating.max())), names=names)
    model, ranker = training.snapshot.model, training.snapshot.ranker
    cases = []
    for user in np.flatnonzero(held.counts):
        history, following = past.history(user), held.history(user)
        liked = following.item[following.rating >= history.rating.mean(dtype=np.float64)]
        if len(liked):
            cases.append((model.infer_user(history), int(following.time[0]), liked))

    def ndcg(top_ten):
        return np.array([ndcg_of(top_ten(t, at), liked) for t, at, liked in cases])

    def changed(**changes):
        variant = replace(ranker, **changes)
        return ndcg(lambda taste, at: variant.recommend(model, taste, at).item)

    yield "as served", changed()
    if whole_only:
        return
    examples = collect_examples(past, categories, ranker.evidence.words, training.paths.level, model.levels)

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
    yield "without the predicted rating", without([], enjoyment=np.zeros(2, np.float32))
    yield "the prior weights, nothing learned", changed(network=prior_network())
    yield "popular up to the moment", ndcg(lambda t, at: ranker.popular(model, at, Query(exclude=t.history.item)).item)
    everything = np.arange(model.items, dtype=np.int32)

    def by_prediction(taste, at):
        predicted = model.predict(taste, everything, at)
        predicted[taste.history.item] = -np.inf
        return np.argsort(-predicted)[:10]

    yield "predicted rating alone", ndcg(by_prediction)


def accuracy(folders, test, repeats):
    table = {}
    for folder in folders:
        for label, scores in ablate(*read_split(folder, test), test, repeats):
            table.setdefault(label, []).append(scores)
    print("| NDCG@10 |", " | ".join(folder.name for folder in folders), "| Geometric mean |")
    print("|---" * (len(folders) + 2) + "|")
    for label, by_split in table.items():
        means = [scores.mean() for scores in by_split]
        print(
            f"| {label} |", " | ".join(f"{mean:.4f}" for mean in means), f"| {np.prod(means) ** (1 / len(means)):.4f} |"
        )
    errors = [scores.std() / np.sqrt(len(scores)) for scores in table["as served"]]
    print("| standard error over users |", " | ".join(f"{error:.4f}" for error in errors), "| |")


def speed(size):
    counts = {name: round(size * getattr(RATEBEER_SIZE, name)) for name in ("users", "items", "ratings")}
    community = simulate(RATEBEER_SIZE, **counts)
    timelines = community.timelines
    training = train(timelines, community.categories, community.scale, names=community.item_names)
    model, ranker = training.snapshot.model, training.snapshot.ranker
    print(f"Simulated: {counts}. Ranker: {sum(array.nbytes for array in ranker.to_arrays().values()) / 1e6:.0f} MB")
    for label, previous in (("fit, from nothing", None), ("fit, from last night's", ranker)):
        wall, cpu = time.perf_counter(), time.process_time()
        given = (timelines, community.categories, training.paths.level, model.levels, None, previous)
        fit_ranker(*given, tags=model.tags)
        print(f"{label:34}{time.perf_counter() - wall:8.2f} s {time.process_time() - cpu:8.2f} s of CPU")

    tastes = [
        model.infer_user(timelines.history(user)) for user in range(0, timelines.users, 1 + timelines.users // 2000)
    ]
    now, then = int(timelines.time.max()) + 1000, int(np.median(timelines.time))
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
    parser.add_argument("--repeats", type=int, default=3, help="seeds for each row of the ablation")
    parser.add_argument("--speed", type=float, nargs="?", const=1.0, metavar="SIZE", help="1 is 2.9M ratings")
    arguments = parser.parse_args()
    if arguments.speed:
        speed(arguments.speed)
    elif arguments.splits:
        accuracy(arguments.splits, arguments.test, arguments.repeats)
    else:
        parser.error("give a split's folder, or --speed")
