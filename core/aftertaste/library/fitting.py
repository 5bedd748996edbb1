"""From ratings in a data frame or a file to a model, by the same reader and the same training as the service's."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any, Literal

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.files.loading import Loaded, load_ratings
from aftertaste.files.options import ImportOptions, restate
from aftertaste.files.parse.columns import parse_columns
from aftertaste.files.parse.times import DateOrder
from aftertaste.library.archive import Fitted
from aftertaste.library.frames import Frames, kind_of
from aftertaste.library.inputs import id_text, listed
from aftertaste.library.recommender import Recommender
from aftertaste.library.users import Users
from aftertaste.model.data.categories import Categories
from aftertaste.model.data.ratings import History, group
from aftertaste.model.data.scale import Scale
from aftertaste.model.outlook.fitting import fit_outlook
from aftertaste.model.settings import ModelKind, Settings
from aftertaste.model.training.run import train
from aftertaste.queries.catalogue import Catalogue
from aftertaste.queries.member import rated_paths


def fit(
    ratings: Any,
    items: Any = None,
    *,
    events: Any = None,
    scale: tuple[float, float] | str | Scale | None = None,
    columns: Mapping[str, str] | None = None,
    item_columns: Mapping[str, str] | None = None,
    event_columns: Mapping[str, str] | None = None,
    event_kind: str | None = None,
    model: Literal["bayesian", "paper"] = "bayesian",
    levels: int = Settings.levels,
    factors: int = Settings.factors,
    classes: int = Settings.classes,
    seed: int = Settings.seed,
    threads: int | None = None,
    dates: DateOrder | None = None,
    row_order: bool = False,
    encoding: str | None = None,
    sheet: str | None = None,
    item_sheet: str | None = None,
    unrated: float | str | None = None,
    user: str | None = None,
    anonymous: str | Sequence[str] | None = None,
    category_separator: str | None = None,
    frames: Frames | None = None,
    progress: Callable[[str, float], None] | None = None,
) -> Recommender:
    """Fit a model. There is no penalty to tune.

    `model="paper"` fits the paper's (d) as printed, which gives no confidence, intervals or verdict on progression.

    `ratings` (user, item, rating, time) and `items` (item, name, category) are pandas or polars data frames, or paths
    to any file that `aftertaste import` reads. Usual column names are recognised; name others with
    `columns={"user": "reviewer"}`. With no times, `row_order=True` takes the rows as oldest first. Rows that cannot be
    used are left out with a warning. The other columns of `items` become attributes. `events` (user, item, kind, time)
    are what people were shown, viewed, saved, tried or dismissed; `event_kind` is the kind of all, if they have none.

    Results are pandas frames if `ratings` is one and polars frames if not, unless `frames` says which.
    `progress(stage, fraction)` is called as the fit goes.
    """
    kind = kind_of(ratings, frames)
    settings = Settings(
        levels=levels, factors=factors, classes=classes, seed=seed, threads=threads, model=ModelKind.named(model)
    )
    options = ImportOptions(
        columns=dict(columns or {}),
        item_columns=dict(item_columns or {}),
        event_columns=dict(event_columns or {}),
        event_kind=event_kind,
        scale=_scale(scale),
        dates=dates,
        row_order=row_order,
        encoding=encoding,
        sheet=sheet,
        item_sheet=item_sheet,
        unrated=None if unrated is None else str(unrated),
        user=None if user is None else id_text(user),
        anonymous=None if anonymous is None else listed(anonymous),
        category_separator=category_separator,
    )
    try:
        loaded = load_ratings(ratings, items, options, events)
    except AftertasteError as error:
        error.args = (restate(str(error), _as_argument),)
        raise
    for what, tally in ("ratings", loaded.tally), ("items", loaded.item_tally), ("events", loaded.event_tally):
        if tally and tally.rejected:
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in tally.reasons.items())
            warnings.warn(f"Left out {tally.rejected:,} row(s) of {what} ({reasons}).", stacklevel=2)
        for note in tally.notes if tally else ():
            warnings.warn(restate(note, _as_argument), stacklevel=2)

    rows = History(loaded.item, loaded.rating.astype(np.float32), loaded.time)
    choices = loaded.events.with_ratings(loaded.user, rows, len(loaded.item_ids))
    categories, names = Categories.of(loaded.categories), [name or "" for name in loaded.names]
    training = train(
        choices,
        categories,
        loaded.scale,
        settings,
        progress=progress,
        names=names,
        events=loaded.events.actions(),
        attributes=loaded.attributes,
    )
    timelines, paths = choices.rated, rated_paths(choices, training.paths)
    outlook = fit_outlook(training.snapshot.model, timelines, paths.level, paths.mean_levels)

    check = training.validation
    report = {
        "ratings": len(timelines),
        "rejected": loaded.tally.rejected,
        "rounds": int(training.rounds),
        "converged": bool(training.converged),
        "check": asdict(found) if (found := training.snapshot.model.check) else None,
        "validation": None
        if check is None
        else {
            "ratings": int(check.ratings),
            **{name: float(getattr(check, name)) for name in ("mse", "flat_mse", "se")},
        },
    }
    catalogue = Catalogue.of(loaded.item_ids, names, loaded.hidden, categories, loaded.attributes)
    return Recommender(Fitted(training.snapshot, outlook, catalogue, _users(loaded, rows), report), kind)


def _as_argument(name: str, value: str | bool | None) -> str:
    if isinstance(value, str) and name.endswith("columns"):
        return f"{name}={parse_columns(value)!r}"
    return f"{name}=" if value is None else f"{name}={value!r}"


def _scale(given: tuple[float, float] | str | Scale | None) -> Scale | None:
    if given is None or isinstance(given, Scale):
        return given
    return Scale.parse(":".join(map(str, given)) if isinstance(given, tuple | list) else str(given))


def _users(loaded: Loaded, rows: History) -> Users:
    starts, order = group(np.array(loaded.user, np.int32), len(loaded.user_ids))
    return Users(
        loaded.user_ids,
        starts,
        History(rows.item[order], rows.rating[order], rows.time[order]),
        loaded.events,
    )
