"""How many people are at each level, and the paper's Figure 4: how long the levels take."""

import numpy as np

from aftertaste.model.kernels.arrays import Doubles, Longs
from aftertaste.values import DAY
from aftertaste_trainer.analyses.estimates import FEWEST_PEOPLE, difference, mean
from aftertaste_trainer.analyses.findings import Claim, Finding, Levelled, stack

SLOWER = Claim(
    "People who never become experts progress more slowly than those who do.",
    "Log ratio of their days to reach the level below the top",
)
TOP_LONGEST = Claim(
    "The top level lasts the longest.",
    "Share of a person's ratings given there, minus the share at the longest other level",
)


def people_per_level(community: Levelled) -> Finding:
    people = np.bincount(community.level[community.last_rows], minlength=community.levels + 1)[1:]
    sentence = (
        f"Of {people.sum():,} people, {people[0]:,} ({people[0] / people.sum():.1%}) are now at level 1 "
        f"and {people[-1]:,} ({people[-1] / people.sum():.1%}) at level {community.levels}."
    )
    return Finding("People per level", sentence, {"level": np.arange(1, community.levels + 1), "people": people})


def progression(community: Levelled) -> Finding:
    title, top = "How long the levels take", community.levels
    (days, ratings), (short_days, short_ratings) = _climbs(community, top), _climbs(community, max(top - 1, 1))
    if top < 3 or max(len(days), len(short_days)) < FEWEST_PEOPLE:
        sentence = (
            f"Too little data: this needs three levels or more, and {FEWEST_PEOPLE} people who went from level 1 to "
            f"the top or to one short of it; {len(days):,} reached the top."
        )
        return Finding(title, sentence, None, {SLOWER: None, TOP_LONGEST: None})

    parts, sentences = [], []
    for name, did, spent, given in (
        ("Reach the top", f"went from level 1 to level {top}", days, ratings),
        ("Stop one short", f"went from level 1 only to level {top - 1}", short_days, short_ratings),
    ):
        if len(spent) < FEWEST_PEOPLE:
            sentences.append(f"Too few people {did} to show them ({len(spent)}).")
            continue
        level = np.arange(1, spent.shape[1] + 1)
        parts.append(
            {"group": name, "level": level, "people": len(spent), "days": spent.mean(0), "ratings": given.mean(0)}
        )
        sentences.append(
            f"The {len(spent):,} people who {did} took {spent[:, top - 3].mean():,.0f} days and "
            f"{given[:, top - 3].mean():,.0f} ratings on average to reach level {top - 1}."
        )
    slower = difference(np.log1p(short_days[:, top - 3]), np.log1p(days[:, top - 3]))
    longest = None
    if len(ratings) >= FEWEST_PEOPLE:
        share = np.diff(ratings, prepend=0) / ratings[:, -1:]
        longest = mean(share[:, -1] - share[:, share[:, :-1].mean(0).argmax()], np.arange(len(share)))
    return Finding(title, " ".join(sentences), stack(parts), {SLOWER: slower, TOP_LONGEST: longest})


def _climbs(community: Levelled, last: int) -> tuple[Doubles, Longs]:
    """For people who went from level 1 to `last`: days and ratings up to the end of each level, people by levels.

    A level ends with the first rating above it, and the last level with the person's latest rating.
    """
    chosen = (community.level[community.first_rows] == 1) & (community.level[community.last_rows] == last)
    first, final, spells = community.first_rows[chosen], community.last_rows[chosen], community.spells
    at_level = np.zeros((community.timelines.users, community.levels), np.int64)
    at_level[spells.user, spells.level - 1] = spells.stop - spells.start
    ratings = at_level[community.members[chosen], :last].cumsum(axis=1)
    time = community.timelines.time
    return (time[np.minimum(first[:, None] + ratings, final[:, None])] - time[first, None]) / DAY, ratings
