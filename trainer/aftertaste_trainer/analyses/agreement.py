"""The paper's Figure 5: whether people who rate the same item agree more as they gain experience."""

import numpy as np

from aftertaste.model.kernels.arrays import Doubles, Longs
from aftertaste_trainer.analyses.estimates import Z95, ratio
from aftertaste_trainer.analyses.findings import Claim, Finding, Levelled

AGREE = Claim(
    "Experienced people agree with each other more than beginners do.",
    "Fall in the variance on one and the same item, with each level",
)
FEWEST_RATINGS = 5  # of an item within a window, as in the paper
FEWEST_ITEMS = 5
STEPS = 4  # windows a level; each is one level wide


def agreement(community: Levelled, most_ratings: int | None = None) -> Finding:
    """With `most_ratings`, it reads a sample of the items, with all of their ratings."""
    title, timelines = "Agreement between people", community.timelines
    counts = np.bincount(timelines.item, minlength=timelines.items)
    items = np.random.default_rng(0).permutation(np.flatnonzero(counts >= FEWEST_RATINGS))
    if most_ratings is not None:
        items = items[counts[items].cumsum() - counts[items] < most_ratings]
    number = np.full(timelines.items, -1, np.int32)
    number[items] = np.arange(len(items))
    rows = np.flatnonzero((number >= 0)[timelines.item])

    centres = 1 + np.arange(STEPS * (community.levels - 1) + 1) / STEPS
    step = ((experience(community, rows) - 1) * STEPS).astype(np.int64)
    cell = number[timelines.item[rows]].astype(np.int64) * len(centres) + step
    # Step s holds experience from centres[s] up to the next, so a window takes two steps on either side of its centre.
    offset = np.arange(len(centres))[:, None] - np.arange(len(centres))
    windows = ((offset >= -STEPS // 2) & (offset < STEPS // 2)).astype(np.float64)
    rating = timelines.rating[rows].astype(np.float64)
    n, total, squares = (
        np.bincount(cell, rating**power, len(items) * len(centres)).reshape(-1, len(centres)) @ windows
        for power in range(3)
    )
    enough = n >= FEWEST_RATINGS
    variance = np.where(enough, (squares - total**2 / n.clip(1)).clip(0) / (n - 1).clip(1), 0)

    seen = enough.sum(axis=0)
    shown = seen >= FEWEST_ITEMS
    if shown.sum() < 2 or np.ptp(centres[shown]) < 1:
        sentence = (
            f"Too little data: this needs {FEWEST_ITEMS} items with {FEWEST_RATINGS} ratings from people of about the "
            "same experience, at two different levels."
        )
        return Finding(title, sentence, None, {AGREE: None})
    average = variance.sum(axis=0) / seen.clip(1)
    margin = Z95 * np.sqrt((enough * (variance - average) ** 2).sum(axis=0) / (seen * (seen - 1)).clip(1))
    average[~shown] = np.nan
    table = {"experience": centres, "items": seen, "variance": average}
    table |= {"low": (average - margin).clip(0), "high": average + margin}
    first, last = np.flatnonzero(shown)[[0, -1]]
    sentence = (
        f"Ratings of the same item have a variance of {average[first]:.3g} at experience {centres[first]:g} "
        f"({seen[first]:,} items) and {average[last]:.3g} at {centres[last]:g} ({seen[last]:,} items). "
        "Lower means closer agreement."
    )

    # Beginners and experts rate different items, so the claim rests on the slope within each item.
    away = enough * (centres - (enough @ centres / enough.sum(axis=1).clip(1))[:, None])
    leverage = (away**2).sum(axis=1)
    fall = -(away * variance).sum(axis=1)
    estimate = ratio(fall[leverage > 0], leverage[leverage > 0]) if (leverage > 0).sum() >= FEWEST_ITEMS else None
    return Finding(title, sentence, table, {AGREE: estimate})


def experience(community: Levelled, rows: Longs) -> Doubles:
    """Each person's level as a piecewise linear function of time, through the moments at which they reach each one."""
    spells, time = community.spells, community.timelines.time
    following = np.arange(len(spells.user)) + np.append(spells.user[1:] == spells.user[:-1], False)
    began = time[spells.start]
    slope = (spells.level[following] - spells.level) / (began[following] - began).clip(1)
    spell = spells.start.searchsorted(rows, "right") - 1
    return np.asarray(spells.level[spell] + slope[spell] * (time[rows] - began[spell]), np.float64)
