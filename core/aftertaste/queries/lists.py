"""Lists of items: filters in, rows out."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, NotRequired, TypedDict

import numpy as np
from pydantic import Field

from aftertaste.model.data.events import NO_EVENTS, Events
from aftertaste.model.data.ratings import History
from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Bools, Nums
from aftertaste.model.ranking import growth
from aftertaste.model.ranking.query import Ranked
from aftertaste.model.ranking.reasons import ABOUT_A_CATEGORY, ABOUT_AN_ITEM, Reason, word_reasons
from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.engine import Engine
from aftertaste.queries.filters import Filters, marked
from aftertaste.queries.rows import Listing, Row, describer

if TYPE_CHECKING:
    ReasonKind = str
else:
    ReasonKind = StrEnum("ReasonKind", [reason.name for reason in Reason])
_KINDS = {int(reason): reason.name.lower() for reason in Reason}


class Because(TypedDict):
    """The `reason` as data, to link or translate."""

    kind: ReasonKind
    item: NotRequired[str]
    name: NotRequired[Annotated[str, Field(description="Of that item.")]]
    category: NotRequired[str]


class Recommendation(Row):
    score: Annotated[float, Field(description="What the list is ordered by. It means nothing across lists.")]
    predicted_rating: float
    reason: str
    because: Because


class ChartEntry(Row):
    score: float


class SimilarItem(Row):
    similarity: float


class Prospect(Row):
    level: Annotated[int, Field(description="The level at which it pays off, or of its step on a path.")]
    predicted_rating: Annotated[float, Field(description="At the user's present level.")]
    predicted_at_level: float


def recommend(
    engine: Engine,
    user: UserState,
    at: int,
    limit: int,
    filters: Filters,
    events: Events = NO_EVENTS,
    control: bool = False,
) -> Listing[Recommendation]:
    """The control group gets a stranger's list, less what they have rated, tried or dismissed."""
    model, catalogue, barred = engine.model, engine.catalogue, events.settled()
    if control:
        barred = np.concatenate([barred, user.history.item])
        user, events = model.infer_user(History.empty()), NO_EVENTS
    ranked = engine.ranker.recommend(model, user, at, filters.query(catalogue, limit, barred, events))

    def because(reason: int, about: int) -> Because:
        if reason in ABOUT_AN_ITEM:
            return {"kind": _KINDS[reason], "item": catalogue.ids[about], "name": catalogue.names[about]}
        if reason in ABOUT_A_CATEGORY:
            return {"kind": _KINDS[reason], "category": model.categories.names[about]}
        return {"kind": _KINDS[reason]}

    def rows(part: slice) -> list[Recommendation]:
        page, describe = Ranked._make([column[part] for column in ranked]), describer(engine)
        reasons = word_reasons(page, catalogue.names.__getitem__, model.categories.names)
        causes = map(because, page.reason.tolist(), page.about.tolist(), strict=True)
        columns = page.item.tolist(), page.score.tolist(), engine.clip(page.predicted).tolist(), reasons, causes
        return [
            {**describe(num), "score": score, "predicted_rating": predicted, "reason": reason, "because": cause}
            for num, score, predicted, reason, cause in zip(*columns, strict=True)
        ]

    return Listing(ranked.item, rows)


def popular(engine: Engine, at: int, limit: int, filters: Filters) -> Listing[ChartEntry]:
    return _chart(engine, engine.ranker.popular(engine.model, at, filters.query(engine.catalogue, limit)))


def trending(engine: Engine, at: int, limit: int, filters: Filters) -> Listing[ChartEntry]:
    return _chart(engine, engine.ranker.trending(engine.model, at, filters.query(engine.catalogue, limit)))


def similar(engine: Engine, item: int, limit: int, filters: Filters) -> Listing[SimilarItem]:
    ranked, describe = (
        engine.ranker.similar(engine.model, item, filters.query(engine.catalogue, limit)),
        describer(engine),
    )

    def rows(part: slice) -> list[SimilarItem]:
        scored = zip(ranked.item[part].tolist(), ranked.score[part].tolist(), strict=True)
        return [{**describe(num), "similarity": score} for num, score in scored]

    return Listing(ranked.item, rows)


def grow_into(
    engine: Engine, user: UserState, at: int, limit: int, filters: Filters, events: Events = NO_EVENTS
) -> list[Prospect]:
    allowed = _open_to(engine.catalogue, filters, events)
    return _prospects(engine, growth.grow_into(engine.ranker, engine.model, user, at, limit, allowed))


def path_to(
    engine: Engine, user: UserState, at: int, item: int, filters: Filters, events: Events = NO_EVENTS
) -> tuple[Prospect, list[Prospect]]:
    """The item, and the steps toward it."""
    found = growth.path_to(engine.ranker, engine.model, user, item, at, _open_to(engine.catalogue, filters, events))
    return _prospects(engine, found.target)[0], _prospects(engine, found.steps)


def search(catalogue: Catalogue, engine: Engine | None, text: str, among: Bools) -> Nums:
    """The item of that id, then the most rated, if there is a model to say which. An exact name wins a tie."""
    found, exact = catalogue.search(text)
    counts = engine.model.counts[found] if engine else np.zeros(len(found))
    found = found[np.lexsort((~exact, -counts, found != catalogue.num(text)))]
    return found[among[found]]


def _open_to(catalogue: Catalogue, filters: Filters, events: Events) -> Bools:
    return filters.allowed(catalogue) & ~marked(events.settled(), len(catalogue.ids))


def _chart(engine: Engine, ranked: Ranked) -> Listing[ChartEntry]:
    describe = describer(engine)

    def rows(part: slice) -> list[ChartEntry]:
        scored = zip(ranked.item[part].tolist(), ranked.score[part].tolist(), strict=True)
        return [{**describe(num), "score": score} for num, score in scored]

    return Listing(ranked.item, rows)


def _prospects(engine: Engine, found: growth.Prospects) -> list[Prospect]:
    describe = describer(engine)
    columns = found.item, found.level, engine.clip(found.now), engine.clip(found.then)
    return [
        {**describe(num), "level": level, "predicted_rating": now, "predicted_at_level": then}
        for num, level, now, then in zip(*(column.tolist() for column in columns), strict=True)
    ]
