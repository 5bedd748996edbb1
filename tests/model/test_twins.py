"""The served model's kernels against plain numpy that follows the equations in docs/model.md."""

from dataclasses import replace

import numpy as np
import pytest

from aftertaste.model.served import terms as corrections
from aftertaste.model.served.infer_user import NO_TALLY, read_users
from aftertaste.model.served.mood import FADE, FOREVER
from aftertaste.model.served.parameters import BEYOND, QUALITY
from aftertaste.model.served.user_weights import CALM, FITTED, PRIOR, WEIGHTS
from aftertaste.model.training.item_step import _rows
from aftertaste.model.training.run import fit_model
from aftertaste.model.training.user_step import CHANCES, TARGET, WEIGHT
from aftertaste.simulation.community import simulate
from aftertaste.values import DAY, MINUTE


@pytest.fixture(scope="module")
def fitted():
    c = simulate(users=200, items=150, ratings=12_000, mood=0.3, seed=5)
    model, _ = fit_model(c.timelines, c.categories, c.scale, names=c.item_names, rounds=9)
    weights = np.linspace(0.4, 1.2, corrections.TERMS, dtype=np.float32)
    user = int(np.argsort(c.timelines.counts)[-20])
    return replace(model, corrections=replace(model.corrections, weights=weights)), c.timelines.history(user)


def gap_bins(gaps):
    return np.minimum((3 * np.log2(1 + gaps / 1000) + 0.5).astype(int), FOREVER)


def calendar_at(known, item, time):
    age = np.log2(1 + np.maximum(time - known.items.first_rated[item], 0) // DAY).astype(int)
    return known.calendar.period[np.searchsorted(known.calendar.edges, time, "right")] + known.calendar.age[age]


def test_a_users_weights_and_mood_are_generalised_least_squares(fitted):
    model, (item, rating, time) = fitted
    known, people = model.knowledge, model.knowledge.people
    assert people.mood.sum() > 0.1
    standing = read_users(known.tables, np.array([0, len(item)]), item, rating, time, NO_TALLY).standing

    # How much of each mood lasts from one rating to another.
    logs = np.log(np.maximum(FADE[gap_bins(np.diff(time, prepend=time[0]))], 1e-30, dtype=np.float64)).cumsum(axis=0)
    lasting = np.exp(-np.abs(logs[:, None] - logs)) * people.mood
    covariance = np.eye(len(item)) + lasting.sum(axis=2)
    inverse, x = np.linalg.inv(covariance), known.items.features[item].astype(np.float64)
    presumed = known.ladder.expected[np.searchsorted(time, time)] * known.mean_shift[item]
    y = (rating - known.centre) / known.spread - calendar_at(known, item, time) - presumed
    raw = (y - x[:, 1]) @ inverse @ (y - x[:, 1])
    precision = (len(item) + 8) / (raw / people.raw_noise + 8) / people.noise
    doubt = np.zeros(x.shape[1])
    doubt[: known.layout.narrow] = np.linalg.cholesky(covariance).diagonal() ** -2 @ known.items.doubt[item]
    system = precision * (x.T @ inverse @ x + np.diag(doubt)) + np.diag(1 / people.variance)
    weights = np.linalg.solve(system, precision * x.T @ inverse @ y + standing.users[PRIOR, 0] / people.variance)
    calm = inverse @ (y - x @ weights)

    assert standing.users[WEIGHTS, 0] == pytest.approx(weights, abs=1e-3)
    assert standing.swing == pytest.approx(y - x @ weights - calm, abs=2e-3)
    assert standing.mood[0] == pytest.approx(calm @ lasting[-1], abs=1e-3)
    assert standing.noise[[FITTED, CALM], 0] == pytest.approx([calm @ covariance @ calm, calm @ calm], rel=1e-3)


def test_a_prediction_is_eq_2_plus_the_weighted_terms(fitted):
    model, history = fitted
    known, taste, fixes = model.knowledge, model.infer_user(history), model.corrections
    residual = read_users(known.tables, np.array([0, len(history.item)]), *history, NO_TALLY).residual
    items, at, person = np.arange(model.items, dtype=np.int32), int(history.time[-1]) + 90 * MINUTE, taste.parameters

    features, lanes = known.items.features[items], known.tables.lanes
    near = ((1 + features[:, known.layout.traits] @ features[history.item, known.layout.traits].T) / 2) ** 8
    tags = model.tags.matrix.toarray()
    passed = tags[items] * fixes.rarity * (residual @ tags[history.item]) / (tags[history.item].sum(axis=0) + 4)
    mood = person.mood[0] * FADE[gap_bins(np.array(90 * MINUTE))]
    terms = [
        features @ (person.weights * lanes[BEYOND] - lanes[QUALITY]),
        calendar_at(known, items, at),
        mood[:4].sum(),
        mood[4:].sum(),
        near @ residual / (near.sum(axis=1) + 4),
        passed[:, : model.tags.categories].sum(axis=1),
        passed[:, model.tags.categories :].sum(axis=1),
        fixes.drift[items, np.searchsorted(known.calendar.edges, at, "right")],
        np.sqrt(near.sum(axis=1) / (len(residual) + 4)),
        model.counts == 0,
        features[:, known.layout.popularity],
        1,
    ]
    eq2 = known.items.alpha + np.einsum("ek,iek->ie", person.rows[0], known.items.by_level[items])
    added = sum(weight * term for weight, term in zip(fixes.weights, terms, strict=True))
    assert model.by_level(taste, items, at) == pytest.approx(
        known.centre + known.spread * (eq2 + added[:, None]), abs=1e-4
    )


def test_an_items_rows_are_expectations_over_its_raters_levels():
    rng = np.random.default_rng(0)
    records, users = rng.random((40, 8), np.float32), rng.random((9, 2, 16), np.float32)
    basis, scale, doubt = rng.random((5, 16), np.float32), rng.random(16, np.float32), rng.random(16, np.float32)
    record, rater = rng.permutation(40).astype(np.int32), rng.integers(9, size=40).astype(np.int32)
    rows, targets, doubts = _rows(
        np.array([0, 15, 40]), record, rater, records, users, basis, scale, doubt, 1.0, (0,) * 16
    )

    chances, weight = records[record, CHANCES:], records[record, WEIGHT, None]
    expected = (users[rater, 0] * scale + chances @ basis) * (np.arange(16) > 0)
    variances = weight * (users[rater, 1] * doubt + chances @ basis**2 - (chances @ basis) ** 2)
    assert rows[:, 0] == pytest.approx(expected * np.sqrt(weight), abs=1e-4)
    assert targets == pytest.approx(records[record, TARGET] * np.sqrt(weight[:, 0]), abs=1e-5)
    assert doubts == pytest.approx(np.add.reduceat(variances, [0, 15]), abs=1e-3)
