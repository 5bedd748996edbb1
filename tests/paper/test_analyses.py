"""The analyses against plain loops and planted patterns, with levels given rather than fitted."""

import json
from collections import defaultdict

import numpy as np
import pytest

from aftertaste.model.data.ratings import Timelines
from aftertaste.store.bulk import Review
from aftertaste.values import DAY
from aftertaste_trainer.analyses import language
from aftertaste_trainer.analyses.agreement import AGREE, agreement, experience
from aftertaste_trainer.analyses.estimates import Estimate, contrast, mean, ratio
from aftertaste_trainer.analyses.findings import Claim, Levelled
from aftertaste_trainer.analyses.predictability import EXPERTS_PREDICTABLE, error_by_level
from aftertaste_trainer.analyses.progression import SLOWER, TOP_LONGEST, people_per_level, progression
from aftertaste_trainer.analyses.retention import SLOW_LEAVERS, retention
from aftertaste_trainer.analyses.tastes import SAME_MEAN, SAME_VARIANCE, generosity
from aftertaste_trainer.analyses.verdicts import FAILS, HOLDS, UNDECIDABLE, judge


def community(people, levels=3, rating=lambda item, level, rng: 3 + rng.normal(size=len(item)), items=40):
    """From each person's (levels, days). An empty user, as erasing leaves, comes first."""
    rng = np.random.default_rng(0)
    level = np.concatenate([path for path, _ in people]).astype(np.int8)
    time = np.concatenate([days for _, days in people]).astype(np.int64) * DAY
    item = np.concatenate([rng.permutation(items)[: len(path)] for path, _ in people]).astype(np.int32)
    starts = np.cumsum([0, 0, *(len(path) for path, _ in people)])
    timelines = Timelines(starts, item, rating(item, level, rng).astype(np.float32), time, items)
    return Levelled(timelines, level, levels)


def climbers(count, **options):
    return community([(np.repeat([1, 2, 3], 10), np.arange(30))] * count, **options)


def test_intervals_count_people_rather_than_ratings():
    rng = np.random.default_rng(1)
    user = np.repeat(np.arange(60), 20)
    late = np.tile(np.arange(20) >= 10, 60)
    covered = []
    for _ in range(400):
        values = rng.normal(size=60)[user] + late * rng.normal(1, 1, 60)[user] + rng.normal(size=len(user))
        level, rise = mean(values, user), contrast(values, user, late, ~late)
        covered.append((level.low < 0.5 < level.high, rise.low < 1 < rise.high))
    assert np.mean(covered, axis=0) == pytest.approx([0.945, 0.945], abs=0.035)


def test_a_ratio_of_single_counts_is_the_ordinary_mean():
    values = np.array([1.0, 4, 2, 8])
    assert ratio(values, np.ones(4)) == pytest.approx((values.mean(), values.std(ddof=1) / 2))


def test_progression_adds_up_time_and_ratings_for_each_group():
    experts = [([1, 1, 2, 3, 3, 3], [0, 1, 10, 30, 40, 100])] * 5
    short = [([1, 1, 1, 2], [5, 6, 7 + n, 55 + n]) for n in range(5)]
    arrived_experienced = [([2, 3], [0, 999])]
    everyone = community(experts + short + arrived_experienced)
    finding = progression(everyone)
    assert finding.to_json()["table"] == {
        "group": ["Reach the top"] * 3 + ["Stop one short"] * 2,
        "level": [1, 2, 3, 1, 2],
        "people": [5] * 5,
        "days": [10, 30, 100, 52, 52],
        "ratings": [2, 3, 6, 3, 4],
    }
    assert finding.estimates[SLOWER].value == pytest.approx(np.log(53 / 11), abs=0.01)
    assert finding.estimates[TOP_LONGEST].value == pytest.approx(1 / 6)
    assert people_per_level(everyone).table["people"].tolist() == [0, 5, 6]


def test_experience_rises_in_a_line_between_the_moments_of_promotion():
    two = community([([1, 1, 1, 3, 3], [0, 0, 5, 20, 90]), ([2, 2, 3], [0, 1, 4])])
    assert experience(two, np.arange(8)) == pytest.approx([1, 1, 1.5, 3, 3, 2, 2.25, 3])


def test_agreement_matches_a_plain_loop():
    people = climbers(30)
    at, timelines = experience(people, np.arange(900)), people.timelines
    table = agreement(people).table
    for centre, variance in zip(table["experience"], table["variance"], strict=True):
        ratings = defaultdict(list)
        for row in np.flatnonzero((centre - 0.5 <= at) & (at < centre + 0.5)):
            ratings[timelines.item[row]].append(timelines.rating[row])
        assert variance == pytest.approx(np.mean([np.var(r, ddof=1) for r in ratings.values() if len(r) >= 5]), 1e-4)


@pytest.mark.parametrize("most_ratings", [None, 3_000])
def test_agreement_finds_noise_that_falls_with_the_level(most_ratings):
    closer = climbers(200, rating=lambda item, level, rng: item / 10 + rng.normal(size=len(item)) / level)
    assert agreement(closer, most_ratings).estimates[AGREE].low > 0.25
    same = agreement(climbers(200), most_ratings).estimates[AGREE]
    assert same.low < 0 < same.high


def test_leavers_are_counted_from_the_latest_rating_of_the_community():
    stayed = [([1] * 5 + [3] * 5, np.arange(10) + 300 + 30 * n) for n in range(6)]
    left = [([1] * 9 + [2], np.arange(10) + n) for n in range(5)]
    finding = retention(community(stayed + left + [([1], [0])]))
    assert finding.table["people"].tolist() == [6] * 10 + [5] * 10
    assert finding.table["level"].tolist() == stayed[0][0] + left[0][0]
    assert finding.estimates[SLOW_LEAVERS[10]].value == 1
    assert finding.estimates[SLOW_LEAVERS[100]] is None
    assert "Too little data on the first 100" in finding.sentence


def test_the_two_checks_tell_generosity_from_spread():
    kinder = generosity(climbers(300, rating=lambda item, level, rng: level / 2 + rng.normal(size=len(item))))
    wider = generosity(climbers(300, rating=lambda item, level, rng: level * rng.normal(size=len(item))))
    assert kinder.estimates[SAME_MEAN].value == pytest.approx(1 / np.sqrt(1 + 1 / 6), abs=0.08)
    assert kinder.estimates[SAME_VARIANCE].value == pytest.approx(0, abs=0.12)
    assert wider.estimates[SAME_MEAN].value == pytest.approx(0, abs=0.08)
    assert wider.estimates[SAME_VARIANCE].value == pytest.approx(8 / 5, abs=0.12)


def test_error_by_level_leaves_out_a_level_with_too_few_people():
    user, level = np.r_[0:10, 0:10, 0], np.r_[[1] * 10, [3] * 10, 2]
    finding = error_by_level(user, level, np.r_[[4.0] * 10, [1.0] * 10, 4.0], 3)
    assert finding.to_json()["table"]["MSE"] == [4, None, 1]
    assert finding.estimates[EXPERTS_PREDICTABLE].value == 3


@pytest.mark.parametrize("analysis", [progression, agreement, retention, generosity])
@pytest.mark.parametrize(("people", "levels"), [([([1], [0])], 5), ([([1] * 12, [0] * 12)] * 30, 1)])
def test_too_little_data_gives_a_sentence(analysis, people, levels):
    finding = analysis(community(people, levels))
    assert finding.table is None
    assert finding.sentence.startswith("Too little data")
    assert set(finding.estimates.values()) == {None}
    json.dumps(finding.to_json(), allow_nan=False)


@pytest.mark.parametrize(
    ("nil", "real", "shuffled", "outcome"),
    [
        (None, Estimate(1, 0.1), 0.0, HOLDS),
        (None, Estimate(1, 0.1), 1.0, UNDECIDABLE),  # noise gives as much
        (None, Estimate(1, 0.9), 0.0, UNDECIDABLE),
        (None, Estimate(-1, 0.1), 0.0, FAILS),
        (None, Estimate(-1, 0.1), -2.0, UNDECIDABLE),
        (None, Estimate(1, 0.1), None, UNDECIDABLE),
        (None, None, 0.0, UNDECIDABLE),
        (0.1, Estimate(0.02, 0.01), 0.0, HOLDS),
        (0.1, Estimate(0, 0), 0.0, UNDECIDABLE),
        (0.1, Estimate(0.02, 0.5), 0.0, UNDECIDABLE),
        (0.1, Estimate(1, 0.1), 0.0, FAILS),
        (0.1, Estimate(1, 0.1), 1.0, UNDECIDABLE),
    ],
)
def test_verdicts(nil, real, shuffled, outcome):
    controls = [None if shuffled is None else Estimate(shuffled + wobble, 0.1) for wobble in (-0.05, 0, 0.02, 0.05)]
    assert judge(Claim("Claim.", "Measure", nil), real, controls).outcome == outcome


def test_reviews_are_measured_by_level():
    people = climbers(12)
    timelines = people.timelines
    texts = {1: "I think I’m liking my beer", 2: None, 3: "Fine lacing, good retention: a Kölsch of a beer"}
    written = [
        Review(int(u), int(i), int(t), texts[level] and texts[level] + " cheers" * int(u == 1 and level == 3), level, 4)
        for u, i, t, level in zip(timelines.user, timelines.item, timelines.time, people.level.tolist(), strict=True)
    ]
    superseded = Review(1, int(timelines.item[0]), -5, "an older review of the same item", None, None)
    reviews = language.Reviews.of([superseded, *reversed(written)], timelines)
    level = people.level[reviews.row]

    table = language.writing(reviews, level, 3).to_json()["table"]
    assert table["reviews"] == [120, 120, 120]
    assert table["Words"] == [6, None, pytest.approx(9 + 1 / 12)]
    assert table["Pronouns per 100 words"] == [50, None, 0]
    assert table["Share of votes helpful"] == [0.25, 0.5, 0.75]
    words = language.distinctive_words(reviews, level, 3)
    typical = dict(zip(words["word"], words["typical of"], strict=True))
    assert (typical["lacing"], typical["kölsch"], typical["liking"]) == ("Experts", "Experts", "Beginners")
    assert "cheers" not in typical


def test_closeness_is_to_other_peoples_words():
    timelines = climbers(3).timelines
    texts = ["malt hops", "malt hops", "zork zork"]
    rows = timelines.starts[1:4]
    written = [Review(n + 1, int(timelines.item[row]), 0, texts[n], None, None) for n, row in enumerate(rows)]
    surprise = language.Reviews.of(written, timelines).measures["Surprise, bits a word"]
    assert surprise == pytest.approx(np.log2([7 / 2, 7 / 2, 7]))


def test_no_reviews():
    reviews = language.Reviews.of([], climbers(2).timelines)
    level = np.zeros(0, np.int8)
    assert "no review text" in language.writing(reviews, level, 3).sentence
    assert language.distinctive_words(reviews, level, 3) is None
