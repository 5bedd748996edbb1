"""The served model's kernels against plain numpy that follows their equations."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.model.served import terms as corrections
from aftertaste.model.served.infer_levels import infer_levels
from aftertaste.model.served.infer_user import infer_users
from aftertaste.model.served.mood import FADE, FOREVER
from aftertaste.model.served.user_weights import FITTED, PRIOR, WEIGHTS, WITHOUT_MOOD
from aftertaste.model.training.item_step import _rows
from aftertaste.model.training.run import fit_model
from aftertaste.model.training.user_step import RECORD, TARGET, WEIGHT
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY, MINUTE


@pytest.fixture(scope="module")
def fitted():
    c = simulate(users=200, items=150, ratings=12_000, mood=0.3, seed=5)
    model, _ = fit_model(c.timelines, c.categories, c.scale, names=c.item_names, rounds=9)
    weights = np.linspace(0.4, 1.2, corrections.TERMS, dtype=np.float32)
    user = int(np.argsort(c.timelines.counts)[-20])
    return replace(model, corrections=model.corrections._replace(weights=weights)), c.timelines.history(user)


def gap_bins(gaps):
    return np.minimum((3 * np.log2(1 + gaps / 1000) + 0.5).astype(int), FOREVER)


def calendar_at(parameters, item, time):
    age = np.log2(1 + np.maximum(time - parameters.items.first_rated[item], 0) // DAY).astype(int)
    return (
        parameters.calendar.period[np.searchsorted(parameters.calendar.edges, time, "right")]
        + parameters.calendar.age[age]
    )


def inferred(parameters, history):
    starts, level_model = np.array([0, len(history.item)]), parameters.level_model
    levels = infer_levels(level_model, starts, *history, level_model.width)
    return levels, infer_users(
        parameters.tables, starts, *history, levels.position, levels.path, levels.class_num, True
    )[0]


def test_a_users_weights_and_mood_are_generalised_least_squares(fitted):
    model, (item, rating, time) = fitted
    parameters, prior, noise = model.parameters, model.parameters.user_prior, model.parameters.noise
    assert noise.mood.sum() > 0.1
    levels, user_posterior = inferred(parameters, fitted[1])

    # How much of each mood lasts from one rating to another.
    logs = np.log(np.maximum(FADE[gap_bins(np.diff(time, prepend=time[0]))], 1e-30, dtype=np.float64)).cumsum(axis=0)
    lasting = np.exp(-np.abs(logs[:, None] - logs)) * noise.mood
    covariance = np.eye(len(item)) + lasting.sum(axis=2)
    inverse, x = np.linalg.inv(covariance), parameters.items.features[item].astype(np.float64)
    presumed = levels.position * x[:, parameters.layout.shifts.start]
    y = (rating - parameters.centre) / parameters.spread - calendar_at(parameters, item, time) - presumed
    item_variance = np.zeros(x.shape[1])
    item_variance[: parameters.layout.narrow] = (
        np.linalg.cholesky(covariance).diagonal() ** -2 @ parameters.items.variance[item]
    )
    miss, ones = y - x[:, 1] - user_posterior.users[PRIOR, 0, 0], np.ones(len(item))
    raw = miss @ np.linalg.solve(covariance + np.outer(ones, ones) * prior.variance[0] / noise.variance, miss)
    ratio = ((raw + item_variance[1]) / noise.raw + noise.prior_ratings) / (len(item) + noise.prior_ratings)
    precision = 1 / (ratio * noise.variance)
    system = precision * (x.T @ inverse @ x + np.diag(item_variance)) + np.diag(1 / prior.variance)
    weights = np.linalg.solve(system, precision * x.T @ inverse @ y + user_posterior.users[PRIOR, 0] / prior.variance)
    without_mood = inverse @ (y - x @ weights)

    assert user_posterior.users[WEIGHTS, 0] == pytest.approx(weights, abs=1e-3)
    assert user_posterior.mood_effect == pytest.approx(y - x @ weights - without_mood, abs=2e-3)
    assert user_posterior.mood[0] == pytest.approx(without_mood @ lasting[-1], abs=1e-3)
    assert user_posterior.noise[[FITTED, WITHOUT_MOOD], 0] == pytest.approx(
        [without_mood @ covariance @ without_mood, without_mood @ without_mood], rel=1e-3
    )


def test_a_prediction_is_eq_2_plus_the_weighted_terms(fitted):
    model, history = fitted
    parameters, user, fixes = model.parameters, model.infer_user(history), model.corrections
    residual = inferred(parameters, history)[1].residual
    items, at, own = np.arange(model.items, dtype=np.int32), int(history.time[-1]) + 90 * MINUTE, user.parameters

    features, masks = parameters.items.features[items], parameters.layout.masks
    near = ((1 + features[:, parameters.layout.traits] @ features[history.item, parameters.layout.traits].T) / 2) ** 8
    tags = model.tags.matrix.toarray()
    passed = tags[items] * fixes.rarity * (residual @ tags[history.item]) / (tags[history.item].sum(axis=0) + 4)
    mood = own.mood[0] * FADE[gap_bins(np.array(90 * MINUTE))]
    fading = 0.95 ** np.arange(len(residual))[::-1]
    recent = (np.average(history.rating[-160:], weights=fading[-160:]) - parameters.centre) / parameters.spread
    assert model.counts.all()
    terms = [
        features @ (own.weights * masks.beyond_eq2 - masks.quality),
        calendar_at(parameters, items, at),
        mood[:4].sum(),
        mood[4:].sum(),
        near @ residual / (near.sum(axis=1) + 4),
        passed[:, : model.tags.categories].sum(axis=1),
        passed[:, model.tags.categories :].sum(axis=1),
        fixes.drift[items, np.searchsorted(parameters.calendar.edges, at, "right")],
        np.sqrt(near.sum(axis=1) / (len(residual) + 4)),
        model.counts == 0,
        features[:, parameters.layout.popularity],
        1,
        features @ (own.weights * masks.shifts),
        0,
        (recent - features[:, 1] - own.weights[0] - mood.sum()) * len(residual) / (len(residual) + 5),
        0,
    ]
    eq2 = parameters.items.alpha + np.einsum("ek,iek->ie", own.rows[0], parameters.items.by_level[items])
    added = sum(weight * term for weight, term in zip(fixes.weights, terms, strict=True))
    assert model.by_level(user, items, at) == pytest.approx(
        parameters.centre + parameters.spread * (eq2 + added[:, None]), abs=1e-4
    )


def test_an_items_rows_are_its_raters_weights():
    rng = np.random.default_rng(0)
    records, users, scale = (rng.random(shape, np.float32) for shape in ((40, RECORD), (9, 2, 8), 8))
    record, rater = rng.permutation(40).astype(np.int32), rng.integers(9, size=40).astype(np.int32)
    rows, targets, variance_sums = _rows(np.array([0, 15, 40]), record, rater, records, users, scale, (0,) * 8)

    weight = records[record, WEIGHT, None]
    assert rows[:, 0] == pytest.approx(users[rater, 0] * scale * np.sqrt(weight), abs=1e-4)
    assert targets == pytest.approx(records[record, TARGET] * np.sqrt(weight[:, 0]), abs=1e-5)
    assert variance_sums == pytest.approx(np.add.reduceat(weight * users[rater, 1] * scale**2, [0, 15]), abs=1e-3)
