"""Lists of items: filters in, rows out."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, TypedDict

import numpy as np
from pydantic import Field

from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Bools, Nums
from aftertaste.model.ranking import growth
from aftertaste.model.ranking.query import Query, Ranked
from aftertaste.model.ranking.reasons import word_reasons
from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.engine import Engine


class Filters(NamedTuple):
    """None is no filter, where an empty `category` or `candidates` lets nothing through.

    An unknown item or category matches nothing. A caller that would rather say so asks `unknown_categories`.
    """

    category: Sequence[str] | None = None
    exclude_category: Sequence[str] = ()
    exclude: Sequence[str] = ()
    candidates: Sequence[str] | None = None
    min_rating: float | None = None
    level: int | None = None
    variety: bool = False

    def unknown_categories(self, catalogue: Catalogue) -> list[str]:
        return [name for name in (*(self.category or ()), *self.exclude_category) if not catalogue.has_category(name)]

    def allowed(self, catalogue: Catalogue) -> Bools:
        return catalogue.allowed(self.category, self.exclude_category)

    def query(self, catalogue: Catalogue, limit: int) -> Query:
        return Query(
            limit=limit,
            allowed=self.allowed(catalogue),
            exclude=catalogue.nums(self.exclude) if self.exclude else None,
            candidates=None if self.candidates is None else catalogue.nums(self.candidates),
            min_rating=self.min_rating,
            level=self.level,
            variety=self.variety,
        )


class Listing[Row](NamedTuple):
    """A list from its top. Rows are made only for the part that is shown."""

    items: Nums
    rows: Callable[[slice], list[Row]]

    def top(self, limit: int | None = None) -> list[Row]:
        return self.rows(slice(limit))


class Recommendation(TypedDict):
    item: str
    name: str
    score: Annotated[float, Field(description="What the list is ordered by. It means nothing across lists.")]
    predicted_rating: float
    reason: str


class ChartEntry(TypedDict):
    item: str
    name: str
    score: float


class SimilarItem(TypedDict):
    item: str
    name: str
    similarity: float


class Prospect(TypedDict):
    item: str
    name: str
    level: Annotated[int, Field(description="The level at which it pays off, or of its step on a path.")]
    predicted_rating: Annotated[float, Field(description="At the user's present level.")]
    predicted_at_level: float


def recommend(engine: Engine, user: UserState, at: int, limit: int, filters: Filters) -> Listing[Recommendation]:
    model, ids, names = engine.model, engine.catalogue.ids, engine.catalogue.names
    ranked = engine.ranker.recommend(model, user, at, filters.query(engine.catalogue, limit))

    def rows(part: slice) -> list[Recommendation]:
        page = Ranked._make([column[part] for column in ranked])
        reasons = word_reasons(page, names.__getitem__, model.categories.names)
        columns = page.item.tolist(), page.score.tolist(), engine.clip(page.predicted).tolist(), reasons
        return [
            {"item": ids[num], "name": names[num], "score": score, "predicted_rating": predicted, "reason": reason}
            for num, score, predicted, reason in zip(*columns, strict=True)
        ]

    return Listing(ranked.item, rows)


def popular(engine: Engine, at: int, limit: int, filters: Filters) -> Listing[ChartEntry]:
    return _chart(engine, engine.ranker.popular(engine.model, at, filters.query(engine.catalogue, limit)))


def trending(engine: Engine, at: int, limit: int, filters: Filters) -> Listing[ChartEntry]:
    return _chart(engine, engine.ranker.trending(engine.model, at, filters.query(engine.catalogue, limit)))


def similar(engine: Engine, item: int, limit: int, filters: Filters) -> Listing[SimilarItem]:
    chart = _chart(engine, engine.ranker.similar(engine.model, item, filters.query(engine.catalogue, limit)))
    return Listing(
        chart.items,
        lambda part: [
            {"item": row["item"], "name": row["name"], "similarity": row["score"]} for row in chart.rows(part)
        ],
    )


def grow_into(engine: Engine, user: UserState, at: int, limit: int, filters: Filters) -> list[Prospect]:
    allowed = filters.allowed(engine.catalogue)
    return _prospects(engine, growth.grow_into(engine.ranker, engine.model, user, at, limit, allowed))


def path_to(engine: Engine, user: UserState, at: int, item: int) -> tuple[Prospect, list[Prospect]]:
    """The item, and the steps toward it."""
    found = growth.path_to(engine.ranker, engine.model, user, item, at, engine.catalogue.visible)
    return _prospects(engine, found.target)[0], _prospects(engine, found.steps)


def search(catalogue: Catalogue, engine: Engine | None, text: str, among: Bools) -> Nums:
    """Exact matches first, then the most rated, if there is a model to say which those are."""
    found, exact = catalogue.search(text)
    counts = engine.model.counts[found] if engine else np.zeros(len(found))
    found = found[np.lexsort((-counts, ~exact))]
    return found[among[found]]


def _chart(engine: Engine, ranked: Ranked) -> Listing[ChartEntry]:
    ids, names = engine.catalogue.ids, engine.catalogue.names

    def rows(part: slice) -> list[ChartEntry]:
        scored = zip(ranked.item[part].tolist(), ranked.score[part].tolist(), strict=True)
        return [{"item": ids[num], "name": names[num], "score": score} for num, score in scored]

    return Listing(ranked.item, rows)


def _prospects(engine: Engine, found: growth.Prospects) -> list[Prospect]:
    ids, names = engine.catalogue.ids, engine.catalogue.names
    columns = found.item, found.level, engine.clip(found.now), engine.clip(found.then)
    return [
        {"item": ids[num], "name": names[num], "level": level, "predicted_rating": now, "predicted_at_level": then}
        for num, level, now, then in zip(*(column.tolist() for column in columns), strict=True)
    ]
