"""The paper's Figure 6: the early levels of people who later left, beside those of people who stayed."""

import numpy as np

from aftertaste.model.outlook.forecasts import SIX_MONTHS
from aftertaste_trainer.analyses.estimates import FEWEST_PEOPLE, Z95, Estimate, difference
from aftertaste_trainer.analyses.findings import Claim, Finding, Levelled, stack

SLOW_LEAVERS = {
    first: Claim(
        f"People who go on to leave gain experience more slowly over their first {first} ratings.",
        "Levels gained by those who stayed, minus levels gained by those who left",
    )
    for first in (10, 100)
}


SAME_START = Claim(
    "People who go on to leave arrive at the same level as those who stay.",
    "First level of those who stayed, minus that of those who left, among people with 10 ratings",
    nil=0.2,
)


def retention(community: Levelled) -> Finding:
    """Someone has left after six months of silence, counted back from the community's latest rating."""
    last_seen = community.timelines.time[community.last_rows]
    left = last_seen <= last_seen.max() - SIX_MONTHS
    parts, sentences = [], []
    estimates: dict[Claim, Estimate | None] = {}
    for first, claim in SLOW_LEAVERS.items():
        cohort = community.timelines.counts[community.members] >= first
        stayers, leavers = (
            community.level[community.first_rows[cohort & group, None] + np.arange(first)] for group in (~left, left)
        )
        estimates[claim] = difference(stayers[:, -1] - stayers[:, 0], leavers[:, -1] - leavers[:, 0])
        estimates.setdefault(SAME_START, difference(stayers[:, 0], leavers[:, 0]))
        if estimates[claim] is None:
            sentences.append(
                f"Too little data on the first {first} ratings: of the people with that many, {len(stayers):,} stayed "
                f"and {len(leavers):,} left, and each group needs {FEWEST_PEOPLE}."
            )
            continue
        for name, level in (("Stayed", stayers), ("Left", leavers)):
            average, margin = level.mean(axis=0), Z95 * level.std(axis=0, ddof=1) / np.sqrt(len(level))
            who = {"first": first, "group": name, "people": len(level), "rating": np.arange(1, first + 1)}
            parts.append(who | {"level": average, "low": average - margin, "high": average + margin})
        sentences.append(
            f"Over their first {first} ratings, the {len(stayers):,} people who stayed went from level "
            f"{stayers[:, 0].mean():.2f} to {stayers[:, -1].mean():.2f} on average, and the {len(leavers):,} who left "
            f"from {leavers[:, 0].mean():.2f} to {leavers[:, -1].mean():.2f}."
        )
    return Finding("Who stays and who leaves", " ".join(sentences), stack(parts), estimates)
