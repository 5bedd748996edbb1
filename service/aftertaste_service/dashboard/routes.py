"""What the views need beyond the public API: figures, mostly. They change with the dashboard, so /docs omits them."""

import asyncio
import json
from typing import Annotated, Any

from fastapi import FastAPI, Query, Request, Response

from aftertaste.charts.community import finding_figures
from aftertaste.charts.people import people_per_level
from aftertaste.charts.runs import new_rating_errors, run_errors
from aftertaste.charts.style import level_colours
from aftertaste.charts.tastes import item_curve
from aftertaste.queries.member import is_known
from aftertaste.queries.predictions import curve, predict
from aftertaste.store.models import get_model, read_findings
from aftertaste.store.runs import list_runs, read_situation, scheduler_status
from aftertaste.values import format_time, now
from aftertaste_service.dashboard import tastes
from aftertaste_service.dashboard.claims import claims
from aftertaste_service.dashboard.journey import journey
from aftertaste_service.dashboard.members import at_each_level
from aftertaste_service.dashboard.shell import Content, pages
from aftertaste_service.dashboard.showcase import showcase
from aftertaste_service.dashboard.tastes import TableParams, TasteParams
from aftertaste_service.dashboard.visitor import VisitorParams, props, visit_with
from aftertaste_service.http.inputs import Id, Params, PathId
from aftertaste_service.http.problems import unknown_item
from aftertaste_service.http.routing import CurrentVisit, api_router, why_no_model

reads = api_router("read", "Dashboard")
admin = api_router("admin", "Dashboard")

_FINDINGS = ("progression", "agreement", "retention")
_RUNS_DRAWN = 100

type Json = dict[str, Any]


class CurveParams(Params):
    user: Id | None = None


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
        **(engine.derived(claims) if engine else {}),
        "level_colours": level_colours(engine.model.levels) if engine else [],
    }


@reads.get("/dashboard/activity")
def activity(visit: CurrentVisit) -> Json:
    """Cheap enough to ask every second."""
    store, engine = visit.state.store, visit.engine_if_any
    situation = read_situation(store)
    run = situation.running or situation.requested or next(iter(situation.started), None)
    return {
        "revision": situation.revision,
        "model_version": engine and engine.version,
        "scheduler_running": scheduler_status(store).running,
        "run": run and {name: getattr(run, name) for name in ("id", "status", "stage", "progress", "reason")},
    }


@reads.get("/dashboard/overview")
def overview(visit: CurrentVisit) -> Json:
    people = (get_model(visit.state.store, visit.engine.version).metrics or {}).get("people_per_level", [])
    return {"people": people, "people_figure": people_per_level(people), **visit.engine.derived(showcase)}


@reads.get("/dashboard/people")
def people_at_each_level(visit: CurrentVisit) -> Json:
    return {"users": at_each_level(visit.state.store, visit.engine)}


@reads.get("/dashboard/visitor/props")
def visitor_props(visit: CurrentVisit) -> Json:
    return visit.engine.derived(props, visit.state.store)


@reads.get("/dashboard/visitor")
def visitor(params: Annotated[VisitorParams, Query()], visit: CurrentVisit) -> Json:
    return visit_with(visit.engine, params)


@reads.get("/dashboard/tastes/choices")
def filter_choices(request: Request, visit: CurrentVisit) -> Response:
    return _compressed(request, visit.engine.derived(tastes.filter_choices))


@reads.get("/dashboard/tastes/items")
def item_table(params: Annotated[TasteParams, Query()], visit: CurrentVisit) -> Json:
    return tastes.item_table(visit.engine, params)


@reads.get("/dashboard/tastes/items.csv")
def items_csv(params: Annotated[TasteParams, Query()], visit: CurrentVisit) -> Response:
    return Response(tastes.items_csv(visit.engine, params), media_type="text/csv")


@reads.get("/dashboard/tastes/categories")
def category_table(params: Annotated[TableParams, Query()], visit: CurrentVisit) -> Json:
    rows = tastes.categories_in_order(visit.engine, params)
    return {"rows": rows[: params.limit], "total": len(rows)}


@reads.get("/dashboard/tastes/categories.csv")
def categories_csv(params: Annotated[TableParams, Query()], visit: CurrentVisit) -> Response:
    return Response(tastes.categories_csv(visit.engine, params), media_type="text/csv")


@reads.get("/dashboard/tastes/map")
def item_map(request: Request, params: Annotated[TasteParams, Query()], visit: CurrentVisit) -> Response:
    return _compressed(request, tastes.item_map(visit.engine, params))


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
        state = user and user.member.infer(engine)
        known = user and state and is_known(state, user.member.events)
        yours = predict(engine, state, items, now()).by_level[0].tolist() if state and known else None
        return {"figure": item_curve(*curve(engine, int(items[0])), yours), "known_user": bool(known)}

    return await asyncio.to_thread(draw)


@reads.get("/users/{id}/journey")
def person_journey(user: PathId, visit: CurrentVisit) -> Json:
    return journey(visit.engine, visit.known_user_state(), visit.user.member.events)


@reads.get("/dashboard/accuracy")
def accuracy(visit: CurrentVisit) -> Json:
    """How the live model did on the ratings that each run found, newest first, beside its own run's estimate."""
    runs = list_runs(visit.state.store, _RUNS_DRAWN)
    expected = {run.version: run.metrics.get("mse") for run in runs if run.metrics}
    scored = [
        (run.finished_at, new | {"expected": expected.get(new["version"])})
        for run in runs
        if run.finished_at and (new := (run.metrics or {}).get("new_ratings"))
    ]
    columns = ([new[name] for _, new in scored] for name in ("mse", "se", "expected"))
    return {
        "nights": [{"time": format_time(time), **new} for time, new in scored],
        "figure": new_rating_errors([time for time, _ in scored], *columns) if len(scored) > 1 else None,
    }


@admin.get("/dashboard/runs")
def runs_figure(visit: CurrentVisit) -> Json:
    scored = [
        (run.finished_at, run.metrics["mse"], run.metrics["flat_mse"])
        for run in reversed(list_runs(visit.state.store, _RUNS_DRAWN))
        if run.metrics and run.metrics.get("mse") is not None
    ]
    return {"figure": run_errors(*zip(*scored, strict=True)) if scored else None}


def _compressed(request: Request, reply: Json) -> Response:
    return Content(json.dumps(reply).encode(), "application/json").reply(request, {})
