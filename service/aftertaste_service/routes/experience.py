"""A user's level, and how they came to it."""

from itertools import pairwise
from typing import Annotated, TypedDict

import numpy as np
from fastapi import Query
from pydantic import Field

from aftertaste.model.interface import UserState
from aftertaste_service.http.direct import DirectRoute, run
from aftertaste_service.http.inputs import At, Params, PathId, moment
from aftertaste_service.http.replies import Instant, example, instant
from aftertaste_service.http.routing import CurrentVisit, Visit, api_router

direct = api_router("read", "Experience", base=DirectRoute)
router = api_router("read", "Experience")


class AtParams(Params):
    at: At = None


Stretch = TypedDict("Stretch", {"level": int, "from": Instant, "to": Instant, "ratings": int})

Experience = TypedDict(
    "Experience",
    {
        "model_version": int,
        "level": int,
        "levels": int,
        "confidence": float,
        "ratings": Annotated[int, Field(description="Items rated: only the latest rating of each counts.")],
        "progression": Annotated[bool, Field(description="False if the ratings show no change with experience.")],
        "class": Annotated[int, Field(description="Which ladder of levels they follow, from 1.")],
        "trajectory": list[Stretch],
        "pace": Annotated[float | None, Field(description="The share of people with as many ratings who are behind.")],
        "typical_level": Annotated[float | None, Field(description="The median level of people with as many ratings.")],
        "chance_of_top_level": Annotated[float | None, Field(description="Within `horizon_days`.")],
        "horizon_days": int | None,
        "risk_of_leaving": Annotated[float | None, Field(description="The chance of six months with no rating.")],
    },
)
example(
    model_version=12,
    level=2,
    levels=5,
    confidence=0.83,
    ratings=41,
    progression=True,
    trajectory=[
        {"level": 1, "from": "2023-01-07T20:15:00Z", "to": "2023-06-30T21:02:00Z", "ratings": 24},
        {"level": 2, "from": "2023-07-14T18:40:00Z", "to": "2024-02-02T19:55:00Z", "ratings": 17},
    ],
    pace=0.46,
    typical_level=2,
    chance_of_top_level=0.12,
    horizon_days=365,
    risk_of_leaving=0.2,
    **{"class": 1},
)(Experience)


class Step(TypedDict):
    item: str
    name: str
    rating: float
    time: Instant
    level: int


@example(
    model_version=12,
    levels=5,
    ratings=[{"item": "b17", "name": "Meadow Pils", "rating": 4.5, "time": "2023-01-07T20:15:00Z", "level": 1}],
)
class Timeline(TypedDict):
    model_version: int
    levels: int
    ratings: list[Step]


@direct.get("/users/{id}/experience")
async def experience(user: PathId, params: Annotated[AtParams, Query()], visit: CurrentVisit) -> Experience:
    """The user's level and trajectory. The forecasts are null where the site's data is too thin for them."""
    return await run(_experience, visit, params.at, long=visit.user.is_heavy)


def _experience(visit: Visit, at: int | None) -> Experience:
    serving, taste = visit.serving, visit.known_taste(at)
    outlook = serving.release.outlook
    # Silence is counted back from the community's latest rating, so that an old dump does not make leavers of everyone.
    latest = max(serving.ranker.latest(moment(at)) or 0, int(taste.history.time[-1]))
    prospects = outlook.of(taste, latest) if outlook else None
    return {
        "model_version": serving.version,
        "level": int(taste.level),
        "levels": serving.model.levels,
        "confidence": float(taste.confidence),
        "ratings": len(taste.history.item),
        "progression": serving.model.progression,
        "class": int(taste.class_num) + 1,
        "trajectory": _trajectory(taste),
        "pace": prospects.pace if prospects else None,
        "typical_level": prospects.typical_level if prospects else None,
        "chance_of_top_level": prospects.reach_top if prospects else None,
        "horizon_days": outlook.horizon_days if outlook else None,
        "risk_of_leaving": prospects.leaving if prospects else None,
    }


@router.get("/users/{id}/timeline")
def timeline(user: PathId, params: Annotated[AtParams, Query()], visit: CurrentVisit) -> Timeline:
    """The user's latest rating of each item, oldest first, with the level that they were at."""
    taste, catalogue = visit.known_taste(params.at), visit.catalogue
    item, rating, time = taste.history
    # By way of text, so that float32's 4.2 comes back as 4.2.
    ratings = rating.astype(str).astype(np.float64)
    return {
        "model_version": visit.serving.version,
        "levels": visit.serving.model.levels,
        "ratings": [
            {"item": catalogue.ids[num], "name": catalogue.names[num], "rating": r, "time": instant(t), "level": level}
            for num, r, t, level in zip(
                item.tolist(), ratings.tolist(), time.tolist(), taste.path.tolist(), strict=True
            )
        ],
    }


def _trajectory(taste: UserState) -> list[Stretch]:
    path, time = taste.path, taste.history.time
    cuts = [0, *(np.flatnonzero(np.diff(path)) + 1).tolist(), len(path)]
    return [
        {"level": int(path[a]), "from": instant(int(time[a])), "to": instant(int(time[b - 1])), "ratings": b - a}
        for a, b in pairwise(cuts)
    ]
