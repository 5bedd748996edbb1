"""A user's level, and how they came to it."""

from typing import Annotated, TypedDict

from fastapi import Query
from pydantic import Field

from aftertaste.queries import experience as queries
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
        "level": Annotated[int, Field(description="The highest that they have surely reached. No rating lowers it.")],
        "mean_level": Annotated[float | None, Field(description="The posterior mean, which moves either way.")],
        "levels": int,
        "confidence": float | None,
        "ratings": Annotated[int, Field(description="Items rated: only the latest rating of each counts.")],
        "progression": Annotated[
            bool | None,
            Field(description="False if the ratings show no change with experience. Null under the paper's model."),
        ],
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
    mean_level=2.14,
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
    found = queries.experience(visit.engine, visit.known_user_state(at), moment(at))
    return {
        "model_version": visit.engine.version,
        "level": found.level,
        "mean_level": found.mean_level,
        "levels": found.levels,
        "confidence": found.confidence,
        "ratings": found.ratings,
        "progression": found.progression,
        "class": found.class_,
        "trajectory": [
            {"level": level, "from": instant(first), "to": instant(last), "ratings": ratings}
            for level, first, last, ratings in found.trajectory
        ],
        "pace": found.pace,
        "typical_level": found.typical_level,
        "chance_of_top_level": found.chance_of_top_level,
        "horizon_days": found.horizon_days,
        "risk_of_leaving": found.risk_of_leaving,
    }


@router.get("/users/{id}/timeline")
def timeline(user: PathId, params: Annotated[AtParams, Query()], visit: CurrentVisit) -> Timeline:
    """The user's latest rating of each item, oldest first, with the level that they were at."""
    columns = queries.timeline(visit.engine, visit.known_user_state(params.at))
    return {
        "model_version": visit.engine.version,
        "levels": visit.engine.model.levels,
        "ratings": [
            {"item": item, "name": name, "rating": rating, "time": instant(time), "level": level}
            for item, name, rating, time, level in zip(*columns, strict=True)
        ],
    }
