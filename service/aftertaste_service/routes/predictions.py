"""Predicted ratings."""

import asyncio
from collections import defaultdict
from itertools import batched
from typing import Annotated, TypedDict

from fastapi import Query
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from aftertaste.queries.engine import Engine
from aftertaste.queries.predictions import predict
from aftertaste_service.http import limits
from aftertaste_service.http.direct import DirectRoute, run
from aftertaste_service.http.inputs import At, Body, Id, Ids, Params, PathId, moment, sample
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router
from aftertaste_service.live.users import User

direct = api_router("read", "Predictions", base=DirectRoute)
router = api_router("read", "Predictions")

_MANY_ITEMS = 200
_USERS_AT_ONCE = 50


class PredictionParams(Params):
    item: Ids = Field(description="Repeat it for each item.")
    at: At = None


class Pair(Body):
    user: Id
    item: Id


class Pairs(Body):
    model_config = sample(pairs=[{"user": "ann", "item": "b204"}])

    pairs: list[Pair] = Field(max_length=limits.PAIRS, fail_fast=True)
    at: At = None


class Prediction(TypedDict):
    item: str
    predicted_rating: float
    by_level: Annotated[list[float], Field(description="The prediction if the user were at each level, from 1.")]
    known: Annotated[bool, Field(description="False if the user has no ratings, or the model saw none of the item.")]


class PairPrediction(Prediction):
    user: str


_EXAMPLE = {"item": "b204", "predicted_rating": 4.3, "by_level": [3.8, 4.1, 4.3, 4.4, 4.5], "known": True}


@example(model_version=12, items=[_EXAMPLE])
class Predictions(TypedDict):
    model_version: int
    items: list[Prediction]


@example(model_version=12, items=[{"user": "ann", **_EXAMPLE}])
class PairPredictions(TypedDict):
    model_version: int
    items: list[PairPrediction]


@direct.get("/users/{id}/predictions")
async def predictions(user: PathId, params: Annotated[PredictionParams, Query()], visit: CurrentVisit) -> Predictions:
    """How this user would rate each item, in the order asked. An unknown user or item gets the fallback."""
    long = visit.user.is_heavy or len(params.item) > _MANY_ITEMS
    items = await run(_predict, visit.engine, visit.user, params.item, params.at, long=long)
    return {"model_version": visit.engine.version, "items": items}


@router.post("/predictions")
async def batch_predictions(body: Pairs, visit: CurrentVisit) -> PairPredictions:
    """Predictions for many users at once, in the order asked. Nothing is stored."""
    engine = visit.engine
    asked: dict[str, list[str]] = defaultdict(list)
    for pair in body.pairs:
        asked[pair.user].append(pair.item)

    def predict_all(users: list[User]) -> dict[str, list[Prediction]]:
        return {user.id: _predict(engine, user, asked[user.id], body.at)[::-1] for user in users}

    answers: dict[str, list[Prediction]] = {}
    for some in batched(asked, _USERS_AT_ONCE, strict=False):
        answers |= await run_in_threadpool(predict_all, await asyncio.gather(*map(visit.state.read, some)))
    items: list[PairPrediction] = [{"user": pair.user, **answers[pair.user].pop()} for pair in body.pairs]
    return {"model_version": engine.version, "items": items}


def _predict(engine: Engine, user: User, item_ids: list[str], at: int | None) -> list[Prediction]:
    predicted = predict(engine, user.member.infer(engine, at), engine.catalogue.nums(item_ids), moment(at))
    return [
        {"item": item, "predicted_rating": rating, "by_level": by_level, "known": known}
        for item, rating, by_level, known in zip(item_ids, *(column.tolist() for column in predicted), strict=True)
    ]
