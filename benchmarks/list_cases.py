"""Lists as users meet them: the cases that `ranking.py --cases` prints."""

from collections import Counter

import numpy as np

from aftertaste.model.data.events import NO_EVENTS, Events, Kind
from aftertaste.model.data.ratings import History, Timelines
from aftertaste.model.ranking.query import Query
from aftertaste.model.ranking.reasons import ABOUT_A_CATEGORY, ABOUT_AN_ITEM
from aftertaste.values import DAY

MEMBERS, ACCOUNTS = 400, 200


def cases(timelines, fit):
    """Yields (case, result). `fit` makes a snapshot from timelines."""
    snapshot, now = fit(timelines), int(timelines.time.max()) + DAY
    members = np.flatnonzero(timelines.counts >= 5)
    members = members[:: 1 + len(members) // MEMBERS]
    yield from styles(snapshot, now)
    yield from members_lists(snapshot, timelines, members, now)
    yield from rotation(snapshot, timelines, members, now)
    model = snapshot.model
    similar = [snapshot.ranker.similar(model, int(item)).item for item in np.argsort(-model.counts)[:100]]
    yield "Similar items of the 100 most rated with two ratings or fewer", f"{(model.counts[similar] <= 2).mean():.1%}"
    yield from bursts(snapshot, timelines, members, fit)


def styles(snapshot, now):
    model, random = snapshot.model, np.random.default_rng(0)
    categories, rated = model.categories, model.counts[model.categories.owners]
    largest = np.argsort(-categories.sums(rated >= 3))[:20]
    for label, rating, ago in (("lowest", model.scale.low, 0), ("highest", model.scale.high, 7)):
        shares = []
        for category in np.repeat(largest, 3):
            items = categories.owners[categories.nums == category]
            five = random.choice(items[np.argsort(-model.counts[items])[:30]], 5, replace=False)
            history = History(five, np.full(5, rating, np.float32), now - ago * DAY - 60_000 * np.arange(5))
            top = snapshot.ranker.recommend(model, model.infer_user(history.as_of()), now).item
            shares.append(np.isin(top, items).sum())
        if shares:
            yield f"Of 10, in a category given five {label} ratings {ago} days ago", f"{np.mean(shares):.1f}"


def members_lists(snapshot, timelines, members, now):
    model, untrue, margins, lapsed = snapshot.model, [], [], []
    categories, middle = model.categories, (model.scale.low + model.scale.high) / 2
    for history in map(timelines.history, members):
        ranked = snapshot.ranker.recommend(model, model.infer_user(history), now)
        mean = history.rating.mean(dtype=np.float64)
        for reason, about in zip(ranked.reason, ranked.about, strict=True):
            if reason in ABOUT_AN_ITEM | ABOUT_A_CATEGORY:
                named = [about] if reason in ABOUT_AN_ITEM else categories.owners[categories.nums == about]
                untrue.append(not history.rating[np.isin(history.item, named)].mean() >= max(mean, middle) - 1e-5)
        margins.append(ranked.predicted[0] - middle)
        if now - history.time[-1] > 365 * DAY:
            lapsed.append(ranked.item.tolist())
    yield "Reasons that name something not liked", f"{sum(untrue)} of {len(untrue)}"
    yield "Lists led by a prediction below the middle of the scale", f"{np.mean(np.less(margins, 0)):.1%}"
    if lapsed:
        commonest = Counter(item for top in lapsed for item in top).most_common(3)
        shares = ", ".join(f"{count / len(lapsed):.0%}" for _, count in commonest)
        yield "Lapsed members offered each of the three commonest items", shares


def rotation(snapshot, timelines, members, now):
    model = snapshot.model
    for label, gaps in (
        ("four weekly lists", 7 * DAY * np.arange(4)),
        ("50 lists in a day", DAY // 50 * np.arange(50)),
    ):
        sizes = []
        for member in members[::8]:
            user, events = model.infer_user(timelines.history(member)), NO_EVENTS
            for at in now + gaps:
                top = snapshot.ranker.recommend(model, user, at, Query(events=events)).item
                events = events.joined(Events.of(*np.broadcast_arrays(top, Kind.SHOWN, at)))
            sizes.append(len(set(events.item)))
        yield f"Items in {label}, each shown and ignored", f"{min(sizes)} to {max(sizes)}"


def bursts(snapshot, timelines, members, fit):
    model, end = snapshot.model, int(timelines.time.max())
    bad = int(np.where(model.counts >= 5, model.means, np.inf).argmin())
    popular, accounts = np.argsort(-model.counts)[:2], timelines.users + np.arange(ACCOUNTS)
    mean, top = float(timelines.rating.mean()), model.scale.high
    for days, silence in ((0.2, 0), (14, 0), (3, 365)):
        time = end + (DAY * (silence + np.linspace(0, days, ACCOUNTS))).astype(np.int64)
        more = [(accounts, item, rating, time) for item, rating in zip((*popular, bad), (mean, mean, top), strict=True)]
        label = f"{ACCOUNTS} new accounts push a bad item over {days:g} days, after {silence} quiet ones"
        yield label, reach(timelines, more, bad, members, fit)
    regulars, unrated = np.argsort(-timelines.counts)[:40], np.flatnonzero(model.counts == 0)
    if len(unrated):
        more = [(regulars, unrated[0], top, end)]
        yield "40 established members rate a new item in a day", reach(timelines, more, unrated[0], members, fit)


def reach(timelines, more, item, members, fit):
    parts = [
        (timelines.user, timelines.item, timelines.rating, timelines.time),
        *(np.broadcast_arrays(*m) for m in more),
    ]
    user, *columns = map(np.concatenate, zip(*parts, strict=True))
    snapshot = fit(Timelines.of(user, *columns, user.max() + 1, timelines.items))
    model, ranker, now = snapshot.model, snapshot.ranker, int(columns[-1].max()) + DAY
    tops = [ranker.recommend(model, model.infer_user(timelines.history(user)), now).item for user in members]
    charts = (ranker.recommend(model, model.infer_user(History.empty()), now), ranker.trending(model, now))
    anonymous, trending = (chart.item.tolist().index(item) + 1 if item in chart.item else "none" for chart in charts)
    share = np.mean([item in top for top in tops])
    return f"in {share:.1%} of members' top 10; place in the anonymous list {anonymous}, in trending {trending}"
