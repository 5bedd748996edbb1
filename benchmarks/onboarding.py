"""What unseen members' real ratings of the first 10 onboarding items tell, against those of the 10 most rated.

    python benchmarks/onboarding.py SPLIT

splits.py says what a split is. Half of the members train the model. Each of the others who has 20 ratings or more
answers with those of the 10 that they really rated. The error is on their ratings of items in neither list. The level
is compared by rank correlation with the one from their whole history, and with their number of ratings.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy.stats import spearmanr
from splits import read_split

from aftertaste.model.data.ratings import History
from aftertaste.model.data.scale import Scale
from aftertaste.model.training.run import train
from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.engine import Engine, Release
from aftertaste.queries.filters import Filters
from aftertaste.queries.onboarding import items_to_ask


def level_of(state):
    return state.mean_levels[-1] if len(state.history.item) else 1


def answers(model, histories, asked, unasked):
    """For each member: how many they could answer, the error on their other ratings, and their level."""
    for history in histories:
        given, other = np.isin(history.item, asked), unasked[history.item]
        state = model.infer_user(History(*(column[given] for column in history)))
        predicted = model.predict(state, history.item[other], history.time[other])
        errors = np.clip(predicted, model.scale.low, model.scale.high) - history.rating[other]
        yield given.sum(), np.square(errors).mean(), level_of(state)


def compare(engine, histories):
    model = engine.model
    lists = {
        "10 most rated": np.argsort(-model.counts, kind="stable")[:10],
        "onboarding": np.array([int(row["item"]) for row in items_to_ask(engine, 10, Filters())]),
        "nothing": np.zeros(0, int),
    }
    unasked = ~np.isin(np.arange(model.items), np.concatenate(list(lists.values())))
    histories = [history for history in histories if unasked[history.item].any()]
    truths = [level_of(model.infer_user(each)) for each in histories], [len(each.item) for each in histories]
    print(f"{len(histories):,} unseen members\n{'':14} answered categories    MSE (against most rated)  level  count")
    errors = {}
    for label, asked in lists.items():
        answered, errors[label], level = np.array(list(answers(model, histories, asked, unasked))).T
        change = errors[label] - errors["10 most rated"]
        spread = len({name for item in asked for name in engine.catalogue.categories_of(item)})
        correlations = "  ".join(f"{spearmanr(level, truth).statistic:.3f}" for truth in truths if len(asked))
        gap = f"{change.mean():+.4f} ± {change.std() / np.sqrt(len(change)):.4f}"
        print(f"{label:14} {answered.mean():8.1f} {spread:10} {errors[label].mean():.4f} ({gap})    {correlations}")
    for label in "10 most rated", "onboarding":
        print(f"\n{label}:", "; ".join(engine.catalogue.names[item] for item in lists[label]))


def fit_half(folder):
    everyone, _, categories, names = read_split(folder, test=True)
    seen = np.random.default_rng(0).random(everyone.users) < 0.5
    scale = Scale(float(everyone.rating.min()), float(everyone.rating.max()))
    snapshot = train(everyone.select(seen[everyone.user]), categories, scale, names=names).snapshot
    ids = list(map(str, range(len(names))))
    catalogue = Catalogue.of(ids, names, np.zeros(len(ids), bool), categories, [{}] * len(ids))
    histories = [everyone.history(user) for user in np.flatnonzero(~seen & (everyone.counts >= 20))]
    return Engine(Release(0, snapshot, None), snapshot.model, catalogue), histories


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("split", type=Path)
    compare(*fit_half(parser.parse_args().split))
