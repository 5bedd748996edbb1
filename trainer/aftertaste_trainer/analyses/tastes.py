"""The paper's Figures 1 and 7 and Table 5, on acquired tastes, and its two checks for duller explanations."""

import numpy as np

from aftertaste.charts.style import Column
from aftertaste.model.kernels.arrays import Floats, Longs, Nums
from aftertaste.model.served.model import BayesianModel
from aftertaste_trainer.analyses.estimates import FEWEST_PEOPLE, Z95, Estimate, contrast, ratio
from aftertaste_trainer.analyses.findings import Claim, Finding, Levelled

EXTREMES = Claim(
    "Experts rate well-liked items higher, and disliked items lower, than beginners do.",
    "Slope of an item's shift on its mean rating",
)
GENRES = Claim(
    "Whole categories are preferred by experts or by beginners.",
    "Standard deviation of the categories' shifts",
)
SAME_MEAN = Claim(
    "Experts and beginners give the same rating on average.",
    "Experts' mean minus beginners', in standard deviations of all ratings",
    nil=0.1,
)
SAME_VARIANCE = Claim(
    "An expert's ratings vary as much as a beginner's.",
    "Experts' variance minus beginners', as a share of the two's mean",
    nil=0.2,
)
FEWEST_ITEMS = 10
FEWEST_CATEGORY_RATINGS = 50


def mapped_items(counts: Nums) -> tuple[int, Longs]:
    """Items with 50 ratings, as in the paper, or with fewer where that would leave under 100 items."""
    least = next((least for least in (50, 20, 10) if (counts >= least).sum() >= 100), 5)
    return least, np.flatnonzero(counts >= least)


def item_shifts(model: BayesianModel) -> Finding:
    title, (least, items) = "Acquired tastes", mapped_items(model.counts)
    mean, shifts = model.means[items].astype(np.float64), model.shifts
    if len(items) < FEWEST_ITEMS or not np.ptp(mean):
        sentence = f"Too little data: this needs {FEWEST_ITEMS} items with {least} ratings and different means."
        return Finding(title, sentence, None, {EXTREMES: None})
    assert shifts.low is not None and shifts.high is not None
    shift, low, high = shifts.shift[items].astype(np.float64), shifts.low[items], shifts.high[items]
    away = mean - mean.mean()
    slope = ratio(away * (shift - shift.mean()), away**2)
    # Shifts are partly shared, so items can lie on a line that is itself uncertain. The surest item bounds that error.
    shared_se = (high - low).min() / (2 * Z95) / mean.std()
    slope = Estimate(slope.value, float(np.hypot(slope.se, shared_se)))
    sentence = (
        f"An item's shift is how much higher experts rate it than beginners do. Among the {len(items):,} items with at "
        f"least {least} ratings, it changes by {slope.value:+.3f} with each point of mean rating. Its 95% interval is "
        f"above zero for {(low > 0).sum():,} of them and below zero for {(high < 0).sum():,}."
    )
    table: dict[str, Column] = {"item": items, "ratings": model.counts[items], "mean": mean}
    table |= {"shift": shift, "low": low, "high": high}
    return Finding(title, sentence, table, {EXTREMES: slope})


def category_shifts(model: BayesianModel) -> Finding:
    """Its table runs from the experts' favourite to the beginners'."""
    title, shifts, names = "Categories", model.category_shifts, model.categories.names
    shown = np.flatnonzero(shifts.ratings >= FEWEST_CATEGORY_RATINGS)
    if len(shown) < 2:
        sentence = f"Too little data: this needs two categories of items with {FEWEST_CATEGORY_RATINGS} ratings each."
        return Finding(title, sentence, None, {GENRES: None})
    shown = shown[np.argsort(-shifts.shift[shown], kind="stable")]
    shift, ratings = shifts.shift[shown], shifts.ratings[shown]
    beginners, experts = (column[shown] for column in _category_biases(model))
    assert shifts.low is not None and shifts.high is not None
    leanings = [
        f"{who} lean most toward {names[clear[0]]} ({shifts.shift[clear[0]]:+.3f})"
        for who, clear in (
            ("experts", shown[shifts.low[shown] > 0]),
            ("beginners", shown[shifts.high[shown] < 0][::-1]),
        )
        if len(clear)
    ]
    sentence = (
        f"Of {len(shown):,} categories, {' and '.join(leanings) or 'none shifts clearly'}. A bias is how far a "
        "category stands above the average item at that level."
    )
    table = {"category": [names[c] for c in shown], "ratings": ratings, "beginners": beginners, "experts": experts}
    table |= {"shift": shift, "low": shifts.low[shown], "high": shifts.high[shown]}
    spread = np.sqrt(np.average((shift - np.average(shift, weights=ratings)) ** 2, weights=ratings))
    # A spread is no less certain than the shifts that make it up.
    se = np.sqrt(np.average(((shifts.high - shifts.low)[shown] / (2 * Z95)) ** 2, weights=ratings))
    return Finding(title, sentence, table, {GENRES: Estimate(float(spread), float(se))})


def _category_biases(model: BayesianModel) -> tuple[Floats, Floats]:
    """Table 5's mean item bias at the first and the top level, with items weighted by their ratings."""
    categories = model.categories
    ends = model.curves(np.arange(model.items, dtype=np.int32))[0][:, [0, -1]]
    ends -= np.average(ends, axis=0, weights=model.counts)
    weight, size = model.counts[categories.owners], len(categories.names)
    totals = np.bincount(categories.nums, weight, size).clip(1)
    first, top = (np.bincount(categories.nums, weight * end[categories.owners], size) / totals for end in ends.T)
    return first.astype(np.float32), top.astype(np.float32)


def generosity(community: Levelled) -> Finding:
    """Shifts would be dull if experts simply gave higher ratings, or used more of the scale."""
    title, spells, top = "Two checks on acquired tastes", community.spells, community.levels
    user, rating = community.timelines.user, community.timelines.rating.astype(np.float64)
    size = spells.stop - spells.start
    spell_mean = np.add.reduceat(rating, spells.start) / size
    variance = np.add.reduceat((rating - np.repeat(spell_mean, size)) ** 2, spells.start) / (size - 1).clip(1)
    experts, beginners = ((spells.level == level) & (size >= 5) for level in (top, 1))
    means = contrast(rating, user, community.level == top, community.level == 1)
    variances = contrast(variance, spells.user, experts, beginners)
    if top == 1 or means is None or variances is None or not variance[experts | beginners].any():
        sentence = (
            f"Too little data: this needs {FEWEST_PEOPLE} people with five varied ratings at the first level, and as "
            "many at the top."
        )
        return Finding(title, sentence, None, {SAME_MEAN: None, SAME_VARIANCE: None})
    mean = [rating[community.level == level].mean() for level in (1, top)]
    own = [variance[group].mean() for group in (beginners, experts)]
    sentence = (
        f"Beginners give {mean[0]:.2f} on average and experts {mean[1]:.2f}. One person's own ratings have a variance "
        f"of {own[0]:.3g} as a beginner and {own[1]:.3g} as an expert."
    )
    table = {"group": ["Beginners", "Experts"], "mean rating": mean, "variance of own ratings": own}
    estimates = {SAME_MEAN: means.over(float(rating.std())), SAME_VARIANCE: variances.over(float(np.mean(own)))}
    return Finding(title, sentence, table, estimates)
