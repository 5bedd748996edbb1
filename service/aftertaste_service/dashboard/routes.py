"""What the views need beyond the public API: figures, mostly. They change with the dashboard, so /docs omits them."""

import asyncio
import json
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response

from aftertaste.charts.community import finding_figures
from aftertaste.charts.people import people_per_level, ratings_over_time
from aftertaste.charts.runs import run_errors
from aftertaste.charts.style import level_colours, thin
from aftertaste.charts.tastes import item_curve
from aftertaste.queries.member import only_rated
from aftertaste.queries.predictions import curve, predict
from aftertaste.queries.tastes import item_shifts
from aftertaste.store.models import get_model, read_findings
from aftertaste.store.runs import list_runs
from aftertaste.values import now
from aftertaste_service.dashboard.members import at_each_level
from aftertaste_service.dashboard.shell import Content, pages
from aftertaste_service.dashboard.showcase import Showcase
from aftertaste_service.dashboard.tastes import MARKS, TasteParams, strength, tastes
from aftertaste_service.http.inputs import Id, Ids, Params, PathId
from aftertaste_service.http.problems import unknown_item
from aftertaste_service.http.routing import CurrentVisit, api_router, why_no_model

reads = api_router("read", "Dashboard")
admin = api_router("admin", "Dashboard")

_FINDINGS = ("progression", "agreement", "retention")
_RUNS_DRAWN = 100

type Json = dict[str, Any]


class CurveParams(Params):
    user: Id | None = None


class ItemsParams(Params):
    item: Ids


def mount(app: FastAPI, demo: bool) -> None:
    for router in (reads, admin, pages(demo)):
        app.include_router(router, include_in_schema=False)


@reads.get("/dashboard/site")
def site(visit: CurrentVisit) -> Json:
    """Asked before every view, so it counts nothing as /status does."""
    engine, seen = visit.engine_if_any, visit.state.seen
    scale = seen and seen.scale
    return {
        "scope": visit.scope,
        "scale": scale and {"low": scale.low, "high": scale.high},
        "model_version": engine and engine.version,
        "not_loaded": why_no_model(visit.state) if not engine and seen and seen.live_version else None,
        "levels": engine and engine.model.levels,
        # The paper's model gives no verdict, and its levels are shown as it finds them.
        "progression": engine and engine.model.progression,
        "show_levels": engine and engine.model.progression is not False,
        **(engine.derived(strength) if engine else {}),
        "level_colours": level_colours(engine.model.levels) if engine else [],
    }


@reads.get("/dashboard/overview")
def overview(visit: CurrentVisit) -> Json:
    showcase = visit.engine.derived(Showcase.of)
    people = (get_model(visit.state.store, visit.engine.version).metrics or {}).get("people_per_level", [])
    return {
        "people": people,
        "people_figure": people_per_level(people),
        "contrast": showcase.contrast(),
        "favourites": showcase.favourites(),
        "best_rated": showcase.best_rated(),
    }


@reads.get("/dashboard/people")
def people_at_each_level(visit: CurrentVisit) -> Json:
    return {"users": at_each_level(visit.state.store, visit.engine)}


@reads.get("/dashboard/starters")
def starters(visit: CurrentVisit) -> Json:
    return {"items": visit.engine.derived(Showcase.of).starters()}


@reads.get("/dashboard/items")
def several_items(params: Annotated[ItemsParams, Query()], visit: CurrentVisit) -> Json:
    """In the order asked. Unknown items are left out."""
    nums = visit.catalogue.nums(params.item)
    return {"items": item_shifts(visit.engine, nums[nums >= 0])}


@reads.get("/dashboard/tastes")
def acquired_tastes(request: Request, params: Annotated[TasteParams, Query()], visit: CurrentVisit) -> Response:
    return Content(json.dumps(tastes(visit.engine, params)).encode(), "application/json").reply(request, {})


@reads.get("/dashboard/community")
def community(visit: CurrentVisit) -> Json:
    stored = {name: read_findings(visit.state.store, visit.engine.version, name) for name in _FINDINGS}
    findings = {name: json.loads(data) for name, data in stored.items() if data}
    return {"findings": [finding | {"figures": finding_figures(name, finding)} for name, finding in findings.items()]}


@reads.get("/dashboard/items/{id}")
async def item_figure(item: PathId, params: Annotated[CurveParams, Query()], visit: CurrentVisit) -> Json:
    """With `user`, that person's own curve is drawn too."""
    engine = visit.engine
    items = engine.catalogue.nums([item])
    if items[0] < 0:
        raise unknown_item(item)
    user = await visit.state.read(params.user) if params.user else None

    def draw() -> Json:
        yours = predict(engine, user.member.infer(engine), items, now()).by_level[0].tolist() if user else None
        return {"figure": item_curve(*curve(engine, int(items[0])), yours)}

    return await asyncio.to_thread(draw)


@reads.get("/users/{id}/figure")
def person_figure(user: PathId, visit: CurrentVisit) -> Json:
    state, all_names = only_rated(visit.known_user_state()), visit.catalogue.names
    shown = thin(state.history.time, state.history.rating, most=MARKS)
    item, rating, time, level = (column[shown] for column in (*state.history, state.path))
    names = [all_names[num] for num in item.tolist()]
    return {"figure": ratings_over_time(time, rating, level, names, visit.engine.model.levels), "marks": len(shown)}


@admin.get("/dashboard/runs")
def runs_figure(visit: CurrentVisit) -> Json:
    scored = [
        (run.finished_at, run.metrics["mse"], run.metrics["flat_mse"])
        for run in reversed(list_runs(visit.state.store, _RUNS_DRAWN))
        if run.metrics and run.metrics.get("mse") is not None
    ]
    return {"figure": run_errors(*zip(*scored, strict=True)) if scored else None}
