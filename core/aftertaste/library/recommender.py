"""Questions to a fitted model. Each makes the same calls to the model and the ranker as its route in the service."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Literal
from uuid import UUID

import numpy as np
import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.library.archive import Fitted, read_archive, write_archive
from aftertaste.library.frames import Frame, Frames, as_kind, instants, kind_of
from aftertaste.library.inputs import Moment, given_history, milliseconds, read_columns
from aftertaste.library.site import Users, id_text, listed
from aftertaste.model.interface import UserState
from aftertaste.model.kernels.arrays import Doubles, Floats, Nums
from aftertaste.model.ranking import growth
from aftertaste.model.ranking.query import Query, Ranked
from aftertaste.model.ranking.reasons import word_reasons
from aftertaste.values import now


@dataclass(frozen=True, eq=False)
class Experience:
    """`trajectory` has a row for each level passed through, and `timeline` one for each rating.

    `progression` is False if the whole site's ratings show no change with experience. A forecast is None where they
    are too thin for it.
    """

    level: int
    levels: int
    confidence: float
    ratings: int
    progression: bool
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
    """

    def __init__(self, fitted: Fitted, frames: Frames = "polars") -> None:
        self._fitted, self._frames = fitted, frames
        self._model, self._ranker, self._items = fitted.snapshot.model, fitted.snapshot.ranker, fitted.items

    def __repr__(self) -> str:
        model, check = self._model, self.training["validation"]
        levels = f"{model.levels} levels" + ("" if model.progression else " (no progression)")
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
        category: Any = None,
        exclude_category: Any = None,
        exclude: Any = None,
        candidates: Any = None,
        min_rating: float | None = None,
        level: int | None = None,
        variety: bool = False,
    ) -> Frame:
        """What they are likely to try and enjoy, of what they have not rated. Anyone unknown gets the popular list.

        `candidates` ranks only those items, `level` lists as if at that level, and `variety` spreads over categories.
        """
        if level is not None and level not in range(1, self._model.levels + 1):
            raise AftertasteError(f"level must be from 1 to {self._model.levels}; got {level}.")
        query = self._query(limit, category, exclude_category)._replace(
            exclude=None if exclude is None else self._items.nums(exclude),
            candidates=None if candidates is None else self._items.nums(candidates),
            min_rating=min_rating,
            level=None if level is None else int(level),
            variety=variety,
        )
        cut, moment = _moments(at)
        taste = self._taste(user, cut)
        source = "personal" if len(taste.history.item) else "popular"
        listing = self._listing(self._ranker.recommend(self._model, taste, moment, query))
        return self._frame(listing.with_columns(source=pl.repeat(source, pl.len())))

    def recommend_all(
        self, users: Any = None, limit: int | None = 10, *, at: Moment = None, category: Any = None
    ) -> Frame:
        """The lists of many users, or of everyone, in one frame."""
        ids = self._fitted.users.ids if users is None else listed(users)
        query, (cut, moment) = self._query(limit, category), _moments(at)
        # One list more than is asked for gives the columns their types when there are no users.
        tastes = (self._taste(user, cut) for user in [*ids, {}])
        lists = [self._ranker.recommend(self._model, taste, moment, query) for taste in tastes]
        lengths = np.array([len(each.item) for each in lists[:-1]], np.int64)
        owner = np.repeat(np.arange(len(ids)), lengths)
        together = Ranked(*(np.concatenate(column)[: len(owner)] for column in zip(*lists, strict=True)))
        rank = 1 + np.arange(len(owner)) - (lengths.cumsum() - lengths)[owner]
        whose = pl.DataFrame({"user": pl.Series(ids, dtype=pl.String).gather(owner), "rank": rank})
        return self._frame(whose.hstack(self._listing(together)))

    def predict(self, user: Any, items: Any, *, at: Moment = None) -> Frame:
        """Their predicted rating of each item, now and at every level. `known` is False for a fallback."""
        ids, (cut, moment) = listed(items), _moments(at)
        taste, nums = self._taste(user, cut), self._items.nums(ids)
        by_level = self._clip(self._model.by_level(taste, nums, moment))
        return self._frame(
            {
                "item": pl.Series(ids, dtype=pl.String),
                "predicted_rating": by_level[:, taste.level - 1],
                "known": self._model.known(nums) & (len(taste.history.item) > 0),
                **{f"level_{level}": column for level, column in enumerate(by_level.T, 1)},
            }
        )

    def predict_pairs(self, pairs: Any, *, at: Moment = None, columns: Mapping[str, str] | None = None) -> Frame:
        """A prediction for each row of a frame or file with a user and an item column, in the same order."""
        asked, (cut, moment) = read_columns(pairs, ["user", "item"], [], columns), _moments(at)
        distinct = asked["item"].unique()
        nums = asked["item"].replace_strict(distinct, self._items.nums(distinct)).to_numpy().astype(np.int32)
        predicted, known = np.empty(len(asked), np.float32), self._model.known(nums)
        for user, rows in asked.with_row_index().group_by("user").agg("index").iter_rows():
            taste, rows = self._taste(user, cut), np.array(rows)
            predicted[rows] = self._model.predict(taste, nums[rows], moment)
            known[rows] &= len(taste.history.item) > 0
        frame = self._frame({**asked.to_dict(), "predicted_rating": self._clip(predicted), "known": known})
        # So that assigning a column back onto a pandas frame lines up.
        return frame.set_axis(pairs.index) if self._frames == kind_of(pairs) == "pandas" else frame

    def experience(self, user: Any, *, at: Moment = None) -> Experience:
        """Their level, and how they came to it."""
        cut, moment = _moments(at)
        taste = self._known_taste(user, cut)
        item, rating, time = taste.history
        prospects = self._fitted.outlook.of(taste, max(self._ranker.latest(moment) or 0, int(time[-1])))
        # By way of text, so that float32's 4.2 comes back as 4.2.
        rated = {"rating": rating.astype(str).astype(np.float64), "time": instants(time), "level": taste.path}
        timeline = pl.DataFrame({**self._items.columns(item), **rated})
        trajectory = timeline.group_by("level", maintain_order=True).agg(
            pl.min("time").alias("from"), to=pl.max("time"), ratings=pl.len()
        )
        return Experience(
            level=int(taste.level),
            levels=self._model.levels,
            confidence=float(taste.confidence),
            ratings=len(item),
            progression=bool(self._model.progression),
            class_=int(taste.class_num) + 1,
            pace=prospects.pace,
            chance_of_top_level=prospects.reach_top,
            risk_of_leaving=prospects.leaving,
            trajectory=self._frame(trajectory),
            timeline=self._frame(timeline),
        )

    def grow_into(self, user: Any, limit: int | None = 10, *, at: Moment = None, category: Any = None) -> Frame:
        """Items that they are not ready for yet, with the `level` at which each pays off."""
        query, (cut, moment) = self._query(limit, category), _moments(at)
        taste = self._known_taste(user, cut)
        return self._prospects(growth.grow_into(self._ranker, self._model, taste, moment, query.limit, query.allowed))

    def path_to(self, user: Any, item: Any, *, at: Moment = None) -> Frame:
        """Items that lead toward this one, each enjoyable at its step; none if they are ready for it."""
        target, (cut, moment) = self._items.num(item), _moments(at)
        taste = self._known_taste(user, cut)
        return self._prospects(
            growth.path_to(self._ranker, self._model, taste, target, moment, self._items.allowed()).steps
        )

    def users(self, *, at: Moment = None) -> Frame:
        """Everyone who had rated by then, with their level."""
        timelines = self._fitted.users.timelines(milliseconds(at), self._model.items)
        paths, user = self._model.infer_all(timelines), np.flatnonzero(timelines.counts)
        return self._frame(
            {
                "user": pl.Series(self._fitted.users.ids, dtype=pl.String).gather(user),
                "level": paths.level[timelines.starts[user + 1] - 1],
                "confidence": paths.confidence[user],
                "class": paths.class_num[user] + 1,
                "ratings": timelines.counts[user],
            }
        )

    def acquired_tastes(
        self,
        direction: Literal["experts", "beginners"] = "experts",
        limit: int | None = 10,
        *,
        category: Any = None,
        min_ratings: int = 5,
    ) -> Frame:
        """Items by how much more experts like them than beginners do (`shift`, with its 95% interval), or less."""
        if direction not in ("experts", "beginners"):
            raise AftertasteError(f"direction is 'experts' or 'beginners'; got {direction!r}.")
        shifts, sign = self._model.shifts, 1 if direction == "experts" else -1
        wanted = self._items.allowed(category) & (shifts.ratings >= min_ratings) & (sign * shifts.shift >= 0)
        order = self._by_shift[::sign]
        nums = order[wanted[order]][: self._query(limit, None).limit]
        return self._frame(
            {
                **self._items.columns(nums),
                **{name: getattr(shifts, name)[nums] for name in ("shift", "low", "high", "ratings")},
                "mean_rating": np.where(self._model.counts[nums] > 0, self._model.means[nums], np.nan),
                "category": self._items.categories_of(nums),
            }
        )

    def categories(self) -> Frame:
        """Every category's shift, from the experts' favourite to the beginners'."""
        members, shifts = self._model.categories, self._model.category_shifts
        sizes = np.bincount(members.nums[~self._items.hidden[members.owners]], minlength=len(members.names))
        columns = {name: getattr(shifts, name) for name in ("shift", "low", "high", "ratings")}
        frame = pl.DataFrame({"category": pl.Series(members.names, dtype=pl.String), **columns, "items": sizes})
        return self._frame(frame.filter(pl.col("items") > 0).sort("shift", descending=True, maintain_order=True))

    def curve(self, item: Any) -> Frame:
        """The average user's rating of an item at each level, with its 95% interval."""
        nums = np.array([self._items.num(item)], np.int32)
        mean, low, high = (self._clip(line[0]) for line in self._model.curves(nums))
        return self._frame({"level": np.arange(1, len(mean) + 1), "rating": mean, "low": low, "high": high})

    def similar(self, item: Any, limit: int | None = 10, *, category: Any = None) -> Frame:
        """Items that the same people rate close together, or that share its categories and appeal."""
        ranked = self._ranker.similar(self._model, self._items.num(item), self._query(limit, category))
        return self._frame({**self._items.columns(ranked.item), "similarity": ranked.score})

    def popular(self, limit: int | None = 10, *, at: Moment = None, category: Any = None) -> Frame:
        """The most rated items. `score` is the number of ratings."""
        ranked = self._ranker.popular(self._model, _moments(at)[1], self._query(limit, category))
        return self._frame({**self._items.columns(ranked.item), "score": ranked.score})

    def trending(self, limit: int | None = 10, *, at: Moment = None, category: Any = None) -> Frame:
        """The items most rated lately, counted back from the latest rating up to `at`."""
        ranked = self._ranker.trending(self._model, _moments(at)[1], self._query(limit, category))
        return self._frame({**self._items.columns(ranked.item), "score": ranked.score})

    def save(self, path: str | PathLike[str], *, users: bool = True) -> None:
        """Write one file, for `aftertaste.load`. With `users=False` it holds no user ids and no histories."""
        write_archive(Path(path).expanduser(), self._fitted if users else replace(self._fitted, users=Users.nobody()))

    @cached_property
    def _by_shift(self) -> Nums:
        return np.argsort(-self._model.shifts.shift, kind="stable").astype(np.int32)

    def _taste(self, user: Any, cut: int | None) -> UserState:
        if hasattr(user, "items") or hasattr(user, "columns"):
            history = given_history(user, self._items, self._model.scale, now() if cut is None else cut)
        elif isinstance(user, str | int | float | np.generic | UUID):
            history = self._fitted.users.history(user)
        else:
            raise AftertasteError(
                f"A user is one id, {{item: rating}} or a data frame of ratings; got a {type(user).__name__}."
            )
        return self._model.infer_user(history.as_of(cut))

    def _known_taste(self, user: Any, cut: int | None) -> UserState:
        if not len((taste := self._taste(user, cut)).history.item):
            whose = f"The user {id_text(user)!r}" if np.isscalar(user) else "This user"
            raise AftertasteError(f"{whose} has no ratings{'' if cut is None else ' by then'} that the model knows of.")
        return taste

    def _query(self, limit: int | None, category: Any, exclude_category: Any = None) -> Query:
        limit = self._model.items if limit is None else limit
        if not isinstance(limit, int | np.integer) or limit < 1:
            raise AftertasteError(f"limit must be a whole number from 1, or None for all; got {limit!r}.")
        return Query(limit=min(int(limit), self._model.items), allowed=self._items.allowed(category, exclude_category))

    def _listing(self, ranked: Ranked) -> pl.DataFrame:
        reasons = word_reasons(ranked, self._items.names.__getitem__, self._model.categories.names)
        scores = {"score": ranked.score, "predicted_rating": self._clip(ranked.predicted)}
        return pl.DataFrame(
            {**self._items.columns(ranked.item), **scores, "reason": pl.Series(reasons, dtype=pl.String)}
        )

    def _prospects(self, found: growth.Prospects) -> Frame:
        ratings = {"predicted_rating": self._clip(found.now), "predicted_at_level": self._clip(found.then)}
        return self._frame({**self._items.columns(found.item), "level": found.level, **ratings})

    def _clip(self, ratings: Floats) -> Doubles:
        return np.clip(ratings.astype(np.float64), self._model.scale.low, self._model.scale.high)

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
