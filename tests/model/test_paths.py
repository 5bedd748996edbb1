"""Both forms of the DP against every non-decreasing path, enumerated, and against dense algebra."""

from itertools import combinations_with_replacement

import numpy as np
import pytest

from aftertaste.model.kernels.viterbi import best_path
from aftertaste.model.served import level_model as lm
from aftertaste.model.served.infer_levels import SURE, infer_levels
from aftertaste.model.training.levels.prior import expected_position, paced_prior


def allowed_paths(tied, levels):
    paths = np.array(list(combinations_with_replacement(range(levels), len(tied))))
    return paths[~(np.diff(paths, axis=1) * tied[1:]).any(axis=1)]


@pytest.mark.parametrize("seed", range(60))
def test_the_best_path_is_the_cheapest_allowed_one(seed):
    rng = np.random.default_rng(seed)
    steps, levels = rng.integers(1, 9), rng.integers(1, 6)
    # Whole numbers make equally good paths common.
    cost, tied = rng.integers(0, 4, (steps, levels)).astype(np.float32), rng.random(steps) < 0.35
    paths = allowed_paths(tied, levels)
    totals = cost[np.arange(steps), paths].sum(axis=1)
    assert best_path(cost, tied).tolist() == paths[totals == totals.min()].min(axis=0).tolist()


def random_level_model(rng, levels, classes, lasting):
    items = np.zeros((13, lm.COLUMNS), np.float32)
    items[:-1, lm.RATED], items[:-1, lm.QUALITY_VARIANCE] = 1, rng.uniform(0, 0.1, 12)
    items[:-1, lm.QUALITY : lm.FEATURES] = rng.normal(0, 0.4, (12, lm.FEATURES - 1))
    items[:-1, lm.LATENESS] = rng.normal(0, 0.2, 12)
    prior = lm.LevelPrior(
        rng.dirichlet(np.ones(classes * levels)).reshape(classes, levels).astype(np.float32),
        rng.uniform(0.05, 0.4, (lm.BANDS, levels - 1)).astype(np.float32),
        np.sort(rng.uniform(-0.5, 0.5, levels)).astype(np.float32),
    )
    return lm.LevelModel(
        centre=3.0,
        spread=0.8,
        prior=prior,
        choices=lm.Choices(centre=0.05, slope=0.3, noise=0.08, lasting_variance=0.02 * lasting),
        items=items,
        shifts=rng.normal(0, 0.7, (13, classes)).astype(np.float32),
        generosity=0.0,
        lasting_variance=np.float32(lasting) * np.array([0.2, 0.1, 0.3, 0.1, 0.1, 0.1, 0, 0], np.float32),
        noise=np.full(lm.BANDS, 0.4, np.float32),
    )


def read(model, item, rating, time):
    return infer_levels(model, np.array([0, len(item)]), item, rating, time, model.width)


def some_ratings(rng, model, count):
    item = rng.permutation(12)[:count].astype(np.int32)
    return item, (3 + 0.8 * (model.items[item, lm.QUALITY] + rng.normal(0, 0.65, count))).astype(np.float32)


def standardised_misses(model, item, rating, own_class, position):
    """Of the ratings and of the choices, for a user at these positions."""
    first, shifts = model.prior.position[0], model.shifts[item]
    shifted = shifts[:, own_class] * (position - first) + shifts.mean(axis=1) * first
    miss = (rating - model.centre) / model.spread - model.items[item, lm.QUALITY] - shifted
    return miss, model.items[item, lm.LATENESS] - model.choices.centre - model.choices.slope * position


@pytest.mark.parametrize("seed", range(20))
def test_chances_and_expected_climbs_are_sums_over_all_paths(seed):
    """Only choices are given, and nothing is lasting, so that each row's likelihood stands alone."""
    rng = np.random.default_rng(seed)
    steps, levels = rng.integers(2, 8), rng.integers(2, 6)
    model = random_level_model(rng, levels, 1, lasting=0)
    item = some_ratings(rng, model, steps)[0]
    found = read(model, item, np.full(steps, np.nan, np.float32), np.arange(steps))

    paths = allowed_paths(np.zeros(steps, bool), levels)
    paths = paths[(np.diff(paths) <= 1).all(axis=1)]
    bands = np.log2(np.arange(1, steps)).astype(int)
    hazard = np.pad(model.prior.hazard, ((0, 0), (0, 1)))[bands, paths[:, :-1]]
    misses = standardised_misses(model, item, 0, 0, model.prior.position[paths])[1]
    weight = model.prior.start[0, paths[:, 0]] * np.where(np.diff(paths), hazard, 1 - hazard).prod(axis=1)
    weight = weight * np.exp(-(misses**2).sum(axis=1) / model.choices.noise / 2)
    weight /= weight.sum()
    assert found.states[:, :levels] == pytest.approx(np.einsum("p,pse->se", weight, np.eye(levels)[paths]), abs=0.01)
    climbs = np.zeros((lm.BANDS, levels))
    np.add.at(climbs, (bands, paths[:, :-1]), weight[:, None] * np.diff(paths))
    assert found.climbs[0, :, :levels] == pytest.approx(climbs, abs=0.01)


@pytest.mark.parametrize("seed", range(20))
def test_one_sitting_is_judged_by_its_dense_covariance(seed):
    rng = np.random.default_rng(seed)
    count, levels, classes = rng.integers(1, 12), rng.integers(2, 6), rng.integers(1, 4)
    model = random_level_model(rng, levels, classes, lasting=1)
    item, rating = some_ratings(rng, model, count)
    found = read(model, item, rating, np.zeros(count, np.int64))

    x, choices = model.items[item].astype(np.float64), model.choices
    of_ratings = np.linalg.inv(x * model.lasting_variance @ x.T + np.diag(0.4 + x[:, lm.QUALITY_VARIANCE]))
    of_choices = np.linalg.inv(choices.lasting_variance + choices.noise * np.eye(count))
    misses = [standardised_misses(model, item, rating, c, at) for c in range(classes) for at in model.prior.position]
    rating_cost, choice_cost = np.array([(a @ of_ratings @ a, b @ of_choices @ b) for a, b in misses]).T
    chance = np.array([stepped(start, model.prior.hazard, count)[-1] for start in model.prior.start]).ravel()
    chance *= np.exp(-(rating_cost * (8 + count) / (8 + rating_cost.min()) + choice_cost) / 2)
    chance /= chance.sum()
    assert found.states[:, : len(chance)] == pytest.approx(np.tile(chance, (count, 1)), abs=0.015)
    lasting = model.lasting_variance * (chance @ np.array([a for a, _ in misses]) @ of_ratings @ x)
    assert found.lasting[0, 0] == pytest.approx(lasting, abs=0.01)


@pytest.mark.parametrize("seed", range(30))
def test_a_level_is_the_highest_that_was_ever_sure(seed):
    rng = np.random.default_rng(seed)
    model = random_level_model(rng, 5, 1, lasting=1)
    (item, rating), time = some_ratings(rng, model, 12), np.sort(rng.integers(0, 9, 12))
    ends, reached = np.unique(time.searchsorted(time, "right")), 0
    for end in ends:
        found = read(model, item[:end], rating[:end], time[:end])
        reached = max(reached, (found.states[-1, ::-1].cumsum() >= SURE).sum() - 1)
        assert found.path[-1] == reached
        assert np.all(np.diff(found.path) >= 0) and not np.diff(found.path)[np.diff(time[:end]) == 0].any()


def stepped(start, hazard, ratings):
    marginals = [start.astype(np.float64)]
    for made in range(1, ratings):
        climbing = marginals[-1][:-1] * hazard[made.bit_length() - 1]
        marginals.append(marginals[-1] - np.append(climbing, 0) + np.append(0, climbing))
    return np.array(marginals)


def test_the_expected_position_is_the_chain_run_step_by_step():
    prior = paced_prior(np.array([3, 40, 500]), 5, 1)
    marginals = stepped(prior.start[0], prior.hazard, 300)
    assert expected_position(prior)[:300] == pytest.approx(marginals @ prior.position, abs=1e-5)
