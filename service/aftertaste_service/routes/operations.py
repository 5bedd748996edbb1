"""Health, status and metrics."""

from collections.abc import Iterator
from typing import Annotated, Literal, TypedDict

from fastapi import Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, Metric
from prometheus_client.core import GaugeMetricFamily
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from aftertaste.store import models, runs
from aftertaste.store.database import Database
from aftertaste.store.errors import DatabaseUnavailable
from aftertaste.store.state import read_state
from aftertaste.values import now
from aftertaste_service.http.metrics import Metrics
from aftertaste_service.http.problems import documented, unavailable
from aftertaste_service.http.replies import Instant, example
from aftertaste_service.http.routing import (
    CurrentVisit,
    admit_in_outage_too,
    api_router,
    needs_key,
    state_of,
    why_no_model,
)
from aftertaste_service.live.state import ServiceState
from aftertaste_service.routes.models import (
    MODEL_EXAMPLE,
    RUN_EXAMPLE,
    Run,
    StoredModel,
    describe_model,
    describe_run,
    instant_if_any,
)

unguarded = api_router(None, "Operations")
router = api_router("read", "Operations")


@example(status="live")
class Live(TypedDict):
    status: Literal["live"]


@example(status="ready", model_version=12)
class Ready(TypedDict):
    status: Literal["ready"]
    model_version: int


@example(scope="read", demo=False)
class Granted(TypedDict):
    scope: str
    demo: Annotated[bool, Field(description="The data is simulated, and no key is needed.")]


class RatingScale(TypedDict):
    low: float
    high: float


@example(
    model_version=12,
    scale={"low": 1, "high": 5},
    users=1500,
    items=1000,
    rated_items=940,
    ratings=68960,
    model=MODEL_EXAMPLE,
    people_per_level=[610, 380, 240, 160, 110],
    last_run=RUN_EXAMPLE,
    next_run="2024-03-03T02:30:00Z",
    scheduler_running=True,
    held=False,
)
class Status(TypedDict):
    model_version: Annotated[int | None, Field(description="The one that this worker serves.")]
    scale: RatingScale | None
    users: int
    items: int
    rated_items: int
    ratings: int
    model: StoredModel | None
    people_per_level: list[int]
    last_run: Run | None
    next_run: Instant | None
    scheduler_running: bool
    held: bool


@unguarded.get("/health/live")
async def live() -> Live:
    """The process answers. It says nothing of the database, so an outage gets no worker restarted."""
    return {"status": "live"}


@unguarded.get("/health/ready", responses=documented(503))
async def ready(request: Request) -> Ready:
    """A model is loaded and the database answers."""
    state = state_of(request.scope)
    await state.read()
    if state.engine is None:
        raise unavailable(why_no_model(state))
    return {"status": "ready", "model_version": state.engine.version}


@router.get("/access")
async def access(visit: CurrentVisit) -> Granted:
    """What this key may do."""
    return {"scope": visit.scope, "demo": visit.state.demo}


@router.get("/status")
def status(visit: CurrentVisit) -> Status:
    """The deployment at a glance."""
    store, engine = visit.state.store, visit.engine_if_any
    state, counts, scheduler = (
        visit.state.seen or read_state(store),
        visit.state.census.count(),
        runs.scheduler_status(store),
    )
    model = models.get_model(store, engine.version) if engine else None
    last_run = runs.last_finished_run(store)
    return {
        "model_version": engine.version if engine else None,
        "scale": {"low": state.scale.low, "high": state.scale.high} if state.scale else None,
        "users": counts.users,
        "items": int(visit.catalogue.exists.sum()),
        "rated_items": counts.rated_items,
        "ratings": counts.ratings,
        "model": describe_model(model) if model else None,
        "people_per_level": (model.metrics or {}).get("people_per_level", []) if model else [],
        "last_run": describe_run(last_run) if last_run else None,
        "next_run": instant_if_any(scheduler.next_run_at),
        "scheduler_running": scheduler.running,
        "held": state.held,
    }


@unguarded.get(
    "/metrics",
    response_class=Response,
    responses={200: {"content": {"text/plain": {"schema": {"type": "string"}}}}, **documented(401, 503)},
    openapi_extra=needs_key("read"),
)
async def metrics(request: Request) -> Response:
    """Prometheus metrics, summed over this server's workers. They are served while the database is down, too."""
    answering = await admit_in_outage_too(request)
    report = await run_in_threadpool(_report, state_of(request.scope), request.app.state.metrics, answering)
    return Response(report, media_type=CONTENT_TYPE_LATEST)


def _report(state: ServiceState, metrics: Metrics, answering: bool) -> bytes:
    version, stored = state.engine.version if state.engine else None, []
    try:
        if answering:
            stored = [*_stored_gauges(state.store, version), *state.results.collect()]
    except DatabaseUnavailable:
        answering = False
    own = [
        _gauge("database_up", "Whether the database answers.", answering),
        _gauge("model_version", "The model being served, or 0.", version or 0),
        _gauge("model_refused", "Whether the live model could not be loaded.", bool(state.refused)),
    ]
    return metrics.report(own + stored)


def _stored_gauges(store: Database, version: int | None) -> Iterator[Metric]:
    yield _gauge("scheduler_up", "Whether a scheduler is running.", runs.scheduler_status(store).running)
    yield _gauge("publication_held", "Whether scheduled runs are held back by a rollback.", read_state(store).held)
    if version and (model := models.get_model(store, version)):
        yield _gauge("model_age_seconds", "Since the served model was trained.", (now() - model.created_at) / 1000)
        for name, key, whose in (("validation_mse", "mse", "served"), ("validation_flat_mse", "flat_mse", "flat")):
            if (error := (model.metrics or {}).get(key)) is not None:
                yield _gauge(name, f"The {whose} model's mean squared error on held-out ratings.", error)
    if run := runs.last_finished_run(store):
        yield _gauge("last_run_timestamp_seconds", "When the last run ended.", (run.finished_at or 0) / 1000)
        yield _gauge("last_run_duration_seconds", "How long the last run took.", run.seconds or 0)
        if new := (run.metrics or {}).get("new_ratings"):
            yield _gauge(
                "new_ratings", "How many ratings the last run found that the model had not seen.", new["ratings"]
            )
            yield _gauge("new_ratings_mse", "The model's mean squared error on those ratings.", new["mse"])
        outcome = GaugeMetricFamily("aftertaste_last_run_status", "How the last run ended.", labels=["status"])
        for status in ("published", "kept", "failed"):
            outcome.add_metric([status], run.status == status)
        yield outcome


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"aftertaste_{name}", meaning, value=value)
