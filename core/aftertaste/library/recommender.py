"""Questions to a fitted model. The answers are those of `queries`, as data frames."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack
from uuid import UUID

import numpy as np
import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.library.archive import Fitted, read_archive, write_archive
from aftertaste.library.frames import Frame, Frames, as_kind, kind_of, table
from aftertaste.library.inputs import (
    ListFilters,
    Moment,
    given_filters,
    given_history,
    id_text,
    listed,
    milliseconds,
    read_columns,
)
from aftertaste.library.users import Users
from aftertaste.model.data.events import Events
from aftertaste.model.interface import UserState
from aftertaste.queries import lists, tastes
from aftertaste.queries.engine import Engine, Release
from aftertaste.queries.experience import experience, timeline
from aftertaste.queries.filters import Filters
from aftertaste.queries.lists import ChartEntry, Prospect, Recommendation, SimilarItem
from aftertaste.queries.member import Member, is_known
from aftertaste.queries.onboarding import items_to_ask
from aftertaste.queries.predictions import curve, predict
from aftertaste.queries.rows import Row
from aftertaste.queries.tastes import AcquiredTaste, CategoryShift, Direction
from aftertaste.values import now

_TIME = pl.Datetime("ms", "UTC")
_TRAJECTORY = pl.Schema({"level": pl.Int64(), "from": _TIME, "to": _TIME, "ratings": pl.Int64()})


class _UsersRecommendation(Recommendation):
    user: str
    rank: int


@dataclass(frozen=True, eq=False)
class Experience:
    """`trajectory` has a row for each level passed through, and `timeline` one for each rating.

    `progression` is False if the whole site's ratings show no change with experience. A forecast is None where they
    are too thin for it.
    """

    level: int
    mean_level: float | None
    levels: int
    confidence: float | None
    ratings: int
    progression: bool | None
    class_: int
    pace: float | None
    chance_of_top_level: float | None
    risk_of_leaving: float | None
    trajectory: Frame = field(repr=False)
    timeline: Frame = field(repr=False)


class Recommender:
    """A fitted model with its items and its users' ratings, from `aftertaste.fit` or `aftertaste.load`.

    Wherever a `user` is asked for, give an id, or anyone's ratings as {item: rating} or as a data frame.
    `at` is the moment asked about: later ratings of the user are not seen. It defaults to now.
    Every list takes `category`, `exclude_category`, `exclude`, `candidates` and `where`, each one value or several.
    """

    def __init__(self, fitted: Fitted, frames: Frames = "polars") -> None:
        self._fitted, self._frames = fitted, frames
        self._model, self._catalogue = fitted.snapshot.model, fitted.catalogue
        self._engine = Engine(Release(0, fitted.snapshot, fitted.outlook), self._model, self._catalogue)

    def __repr__(self) -> str:
        model, check = self._model, self.training["validation"]
        levels = f"{model.levels} levels" + (" (no progression)" if model.progression is False else "")
        error = f", held-out MSE {check['mse']:.4g} (flat model {check['flat_mse']:.4g})" if check else ""
        return (
            f"<Recommender: {self.training['ratings']:,} ratings on {model.scale}, {len(self._fitted.users.ids):,} "
            f"users, {model.items:,} items, {levels}{error}>"
        )

    @property
    def training(self) -> dict[str, Any]:
        """What the fit reported: ratings, rejected, rounds, converged, and the error on held-out latest ratings."""
        return self._fitted.training

    def recommend(
        self,
        user: Any,
        limit: int | None = 10,
        *,
        at: Moment = None,
        min_rating: float | None = None,
        level: int | None = None,
        variety: bool = False,
        **filters: Unpack[ListFilters],
    ) -> Frame:
        """What they are likely to try and enjoy, less what they have rated, tried or dismissed.

        A stranger gets the popular list. `level` lists as if at that level, and `variety` spreads over categories.
        """
        narrowed = self._filters(filters, min_rating=min_rating, level=level, variety=variety)
        (cut, moment), limit = _moments(at), self._limit(limit)
        state, events = self._user(user, cut)
        rows = table(lists.recommend(self._engine, state, moment, limit, narrowed, events).top(), Recommendation)
        source = pl.repeat("personal" if is_known(state, events) else "popular", pl.len()).alias("source")
        return self._frame(rows.insert_column(rows.get_column_index("because"), source))

    def recommend_all(
        self,
        users: Any = None,
        limit: int | None = 10,
        *,
        at: Moment = None,
        min_rating: float | None = None,
        level: int | None = None,
        variety: bool = False,
        **filters: Unpack[ListFilters],
    ) -> Frame:
        """The lists of many users, or of everyone, in one frame."""
        ids = self._fitted.users.ids if users is None else listed(users)
        narrowed = self._filters(filters, min_rating=min_rating, level=level, variety=variety)
        (cut, moment), limit = _moments(at), self._limit(limit)
        rows = (
            {"user": user, "rank": rank, **row}
            for user in ids
            for state, events in [self._user(user, cut)]
            for rank, row in enumerate(lists.recommend(self._engine, state, moment, limit, narrowed, events).top(), 1)
        )
        return self._frame(table(rows, _UsersRecommendation).select("user", "rank", pl.exclude("user", "rank")))

    def predict(self, user: Any, items: Any, *, at: Moment = None) -> Frame:
        """Their predicted rating of each item, now and at every level. `known` is False for a fallback."""
        ids, (cut, moment) = listed(items), _moments(at)
        rating, by_level, known = predict(self._engine, self._user(user, cut)[0], self._catalogue.nums(ids), moment)
        return self._frame(
            {
                "item": pl.Series(ids, dtype=pl.String),
                "predicted_rating": rating,
                "known": known,
                **{f"level_{level}": column for level, column in enumerate(by_level.T, 1)},
            }
        )

    def predict_pairs(self, pairs: Any, *, at: Moment = None, columns: Mapping[str, str] | None = None) -> Frame:
        """A prediction for each row of a frame or file with a user and an item column, in the same order."""
        asked, (cut, moment) = read_columns(pairs, ["user", "item"], [], columns), _moments(at)
        distinct = asked["item"].unique()
        nums = (
            asked["item"].replace_strict(distinct, self._catalogue.nums(listed(distinct))).to_numpy().astype(np.int32)
        )
        predicted, known = np.empty(len(asked)), np.empty(len(asked), np.bool_)
        for user, rows in asked.with_row_index().group_by("user").agg("index").iter_rows():
            rows = np.array(rows)
            predicted[rows], _, known[rows] = predict(self._engine, self._user(user, cut)[0], nums[rows], moment)
        frame = self._frame({**asked.to_dict(), "predicted_rating": predicted, "known": known})
        # So that assigning a column back onto a pandas frame lines up.
        return frame.set_axis(pairs.index) if self._frames == kind_of(pairs) == "pandas" else frame

    def experience(self, user: Any, *, at: Moment = None) -> Experience:
        """Their level, and how they came to it."""
        cut, moment = _moments(at)
        state, _ = self._known_user(user, cut)
        found = experience(self._engine, state, moment)
        frames = {
            "trajectory": self._frame(pl.DataFrame(found.trajectory, _TRAJECTORY, orient="row")),
            "timeline": self._frame(pl.DataFrame(timeline(self._engine, state)._asdict()).cast({"time": _TIME})),
        }
        answers = found._asdict() | frames
        return Experience(**{each.name: answers[each.name] for each in fields(Experience)})

    def grow_into(
        self, user: Any, limit: int | None = 10, *, at: Moment = None, **filters: Unpack[ListFilters]
    ) -> Frame:
        """Items that they are not ready for yet, with the `level` at which each pays off."""
        limit, narrowed, (cut, moment) = self._limit(limit), self._filters(filters), _moments(at)
        state, events = self._known_user(user, cut)
        rows = lists.grow_into(self._engine, state, moment, limit, narrowed, events)
        return self._frame(table(rows, Prospect))

    def path_to(self, user: Any, item: Any, *, at: Moment = None, **filters: Unpack[ListFilters]) -> Frame:
        """Items that lead toward this one, each enjoyable at its step; none if they are ready for it."""
        target, (cut, moment) = self._item(item), _moments(at)
        state, events = self._known_user(user, cut)
        _, steps = lists.path_to(self._engine, state, moment, target, self._filters(filters), events)
        return self._frame(table(steps, Prospect))

    def users(self, *, at: Moment = None) -> Frame:
        """Everyone who had rated or tried something by then, with their level."""
        timelines = self._fitted.users.timelines(milliseconds(at), self._model.items)
        paths, user = self._model.infer_all(timelines), np.flatnonzero(timelines.counts)
        sure = paths.confidence
        return self._frame(
            {
                "user": pl.Series(self._fitted.users.ids, dtype=pl.String).gather(user),
                "level": paths.level[timelines.starts[user + 1] - 1],
                "confidence": pl.Series([None] * len(user) if sure is None else sure[user], dtype=pl.Float32),
                "class": paths.class_num[user] + 1,
                "ratings": timelines.rated.counts[user],
            }
        )

    def acquired_tastes(
        self,
        direction: Direction = "experts",
        limit: int | None = 10,
        *,
        min_ratings: int = 5,
        all: bool = False,
        **filters: Unpack[ListFilters],
    ) -> Frame:
        """Acquired tastes, or those that are outgrown, by `shift`. With `all`, whatever their `verdict`."""
        if direction not in ("experts", "beginners"):
            raise AftertasteError(f"direction is 'experts' or 'beginners'; got {direction!r}.")
        listing = tastes.acquired_tastes(self._engine, direction, min_ratings, self._filters(filters), all)
        rows = table(listing.top(self._limit(limit)), AcquiredTaste)
        return self._frame(rows.with_columns(pl.col("mean_rating").fill_null(np.nan), category="categories"))

    def categories(self) -> Frame:
        """Every category's shift, from the experts' favourite to the beginners'."""
        rows = table(tastes.category_shifts(self._engine), CategoryShift)
        return self._frame(
            rows.select(
                "category", "shift", "low", "high", "ratings", "items", "verdict", "beginner_rating", "expert_rating"
            )
        )

    def typical_level(self, item: Any) -> float | None:
        """The level at which people usually first rate an item. None if nobody has."""
        return tastes.typical_level(self._engine, self._item(item))

    def curve(self, item: Any) -> Frame:
        """The average user's rating of an item at each level, with its 95% interval."""
        found = curve(self._engine, self._item(item))._asdict()
        lines = {name: pl.Series(line, dtype=pl.Float64) for name, line in found.items()}
        return self._frame({"level": np.arange(1, self._model.levels + 1), **lines})

    def similar(self, item: Any, limit: int | None = 10, **filters: Unpack[ListFilters]) -> Frame:
        """Items that the same people rate close together, or that share its categories and appeal."""
        listing = lists.similar(self._engine, self._item(item), self._limit(limit), self._filters(filters))
        return self._frame(table(listing.top(), SimilarItem))

    def popular(self, limit: int | None = 10, *, at: Moment = None, **filters: Unpack[ListFilters]) -> Frame:
        """The most rated items. `score` is the number of ratings."""
        listing = lists.popular(self._engine, _moments(at)[1], self._limit(limit), self._filters(filters))
        return self._frame(table(listing.top(), ChartEntry))

    def trending(self, limit: int | None = 10, *, at: Moment = None, **filters: Unpack[ListFilters]) -> Frame:
        """The items most rated lately, counted back from the latest rating up to `at`."""
        listing = lists.trending(self._engine, _moments(at)[1], self._limit(limit), self._filters(filters))
        return self._frame(table(listing.top(), ChartEntry))

    def onboarding(self, limit: int | None = 10, **filters: Unpack[ListFilters]) -> Frame:
        """Items to ask a newcomer about: widely known, across categories, and telling of taste and level."""
        return self._frame(table(items_to_ask(self._engine, self._limit(limit), self._filters(filters)), Row))

    def save(self, path: str | PathLike[str], *, users: bool = True) -> None:
        """Write one file, for `aftertaste.load`. With `users=False` it holds no user ids and no histories."""
        write_archive(Path(path).expanduser(), self._fitted if users else replace(self._fitted, users=Users.nobody()))

    def _user(self, user: Any, cut: int | None) -> tuple[UserState, Events]:
        if hasattr(user, "items") or hasattr(user, "columns"):
            member = Member(given_history(user, self._catalogue, self._model.scale, now() if cut is None else cut))
        elif isinstance(user, str | int | float | np.generic | UUID):
            member = self._fitted.users.member(user)
        else:
            raise AftertasteError(
                f"A user is one id, {{item: rating}} or a data frame of ratings; got a {type(user).__name__}."
            )
        return member.infer(self._engine, cut), member.events.as_of(cut)

    def _known_user(self, user: Any, cut: int | None) -> tuple[UserState, Events]:
        state, events = self._user(user, cut)
        if not is_known(state, events):
            whose = f"The user {id_text(user)!r}" if np.isscalar(user) else "This user"
            raise AftertasteError(f"{whose} has no ratings{'' if cut is None else ' by then'} that the model knows of.")
        return state, events

    def _limit(self, limit: int | None) -> int:
        limit = self._model.items if limit is None else limit
        if not isinstance(limit, int | np.integer) or limit < 1:
            raise AftertasteError(f"limit must be a whole number from 1, or None for all; got {limit!r}.")
        return min(int(limit), self._model.items)

    def _item(self, item: Any) -> int:
        if (num := self._catalogue.num(id_text(item))) < 0:
            raise AftertasteError(f"There is no item with the id {id_text(item)!r}.")
        return num

    def _filters(self, given: ListFilters, **more: Any) -> Filters:
        return given_filters(given)._replace(**more).checked(self._catalogue, self._model.levels)

    def _frame(self, columns: pl.DataFrame | Mapping[str, Any]) -> Frame:
        wide = pl.col(pl.Float32).cast(pl.Float64), pl.col(pl.Int8, pl.Int32, pl.UInt32).cast(pl.Int64)
        return as_kind(pl.DataFrame(columns).with_columns(wide), self._frames)


def load(path: str | PathLike[str], *, frames: Frames | None = None) -> Recommender:
    """Open a saved model. Results are polars frames unless `frames="pandas"`."""
    return Recommender(read_archive(Path(path).expanduser()), kind_of(None, frames))


def _moments(at: Moment) -> tuple[int | None, int]:
    """Where a history is cut (nowhere, by default), and the moment asked about."""
    cut = milliseconds(at)
    return cut, now() if cut is None else cut
