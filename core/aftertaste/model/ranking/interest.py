"""How much a view or a save counts: how well such items point to what is chosen next, against earlier choices."""

import numpy as np

from aftertaste.model.data.events import CommunityEvents, Kind
from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.arrays import Bools, Floats, Nums
from aftertaste.model.ranking.neighbours import Neighbours

# Guesses, for a site with few events, and how many users' events they are worth. Indexed by `Kind`.
PRIOR_WEIGHTS = np.array([0, 0.25, 0.6, 1, 0], np.float32)
_PRIOR_USERS = 20
_LEAST, _SOURCES, _TARGETS = 0.05, 5, 10


def learn_weights(timelines: Timelines, held: Bools, events: CommunityEvents, neighbours: Neighbours) -> Floats:
    """`neighbours` have not seen the `held` rows, which end their users' histories."""
    weights, rows = PRIOR_WEIGHTS.copy(), np.flatnonzero(held)
    users, firsts = np.unique(timelines.user[rows], return_index=True)
    cuts = [(user, cut) for user, cut in zip(users, rows[firsts], strict=True) if cut > timelines.starts[user]]
    targets = [timelines.item[cut : min(cut + _TARGETS, timelines.starts[user + 1])] for user, cut in cuts]

    def pointing(sources: Nums, place: int) -> float:
        """The mean strength of the links to the user's next choices, less that to another user's."""
        links = [neighbours.of(source)[:2] for source in sources[-_SOURCES:].tolist()]
        items, strengths = map(np.concatenate, zip(*links, strict=True))
        own, other = (strengths @ np.isin(items, some) / len(some) for some in (targets[place], targets[place - 1]))
        return float(own - other) / len(links)

    for kind in (Kind.VIEWED, Kind.SAVED):
        pairs = []
        for place, (user, cut) in enumerate(cuts):
            own, chosen = events.of_user(user), timelines.item[timelines.starts[user] : cut]
            sources = own.item[(own.kind == kind) & (own.time < timelines.time[cut])]
            if len(sources) and len(sources := sources[~np.isin(sources, chosen)]):
                pairs.append((pointing(sources, place), pointing(chosen, place)))
        by_events, by_choices = np.sum([(0, 0), *pairs], axis=0)
        if by_choices > 0:
            found = np.clip(by_events / by_choices, _LEAST, 1)
            weights[kind] += (found - weights[kind]) * len(pairs) / (len(pairs) + _PRIOR_USERS)
    return weights
