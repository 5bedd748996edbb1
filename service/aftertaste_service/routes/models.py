"""Models and runs, for an admin."""

from typing import Annotated, Any, TypedDict

from fastapi import Path, Query
from pydantic import Field
from starlette.concurrency import run_in_threadpool

from aftertaste.store import models, runs
from aftertaste.store.state import read_state
from aftertaste_service.http.inputs import Limit, Params
from aftertaste_service.http.replies import Instant, example, instant
from aftertaste_service.http.routing import CurrentVisit, Visit, api_router

router = api_router("admin", "Models")

Number = Annotated[int, Field(ge=1, lt=2**31)]
PathNumber = Annotated[int, Path(ge=1, lt=2**31)]
Figures = Annotated[
    dict[str, Any] | None,
    Field(
        description="The data's size, and the validation `mse` beside the flat model's `flat_mse`. `new_ratings` has"
        " the `mse` of the model that was live on the ratings that had arrived since it was trained. `check` says how"
        " much of the change that the shifts promised came true (`come_true`) among members who were held out."
    ),
]

_NIGHT = "2024-03-02T02:30:00Z"
_FOUND = {"settings": {"levels": 5, "factors": 5}, "metrics": {"ratings": 68960, "mse": 0.13, "flat_mse": 0.14}}
MODEL_EXAMPLE: dict[str, Any] = {
    **{"version": 12, "run": 14, "live": True, "pruned": False, "created_at": _NIGHT, "published_at": _NIGHT},
    **{"size": 2_400_000, "reason": None, **_FOUND},
}
RUN_EXAMPLE: dict[str, Any] = {
    **{"id": 14, "cause": "schedule", "status": "published", "version": 12, "reason": None, "seconds": 3.2},
    **{"requested_at": _NIGHT, "started_at": _NIGHT, "finished_at": _NIGHT, "stage": None, "progress": 1, **_FOUND},
}


class RunsParams(Params):
    limit: Limit = 10
    before: Number | None = Field(None, description="Only runs with a lower id: the last of the page before.")


class RollbackParams(Params):
    live: Number | None = Field(None, description="The version to leave. If another is live by now, the reply is 409.")


class PruneParams(Params):
    keep: Number | None = Field(None, description="How many of the newest to keep. AFTERTASTE_KEEP_MODELS by default.")


@example(**MODEL_EXAMPLE)
class StoredModel(TypedDict):
    version: int
    run: int | None
    live: bool
    pruned: bool
    created_at: Instant
    published_at: Instant | None
    size: Annotated[int, Field(description="In bytes.")]
    reason: Annotated[str | None, Field(description="Why it has never been live.")]
    settings: dict[str, Any] | None
    metrics: Figures


@example(held=False, previous=11, models=[MODEL_EXAMPLE])
class StoredModels(TypedDict):
    held: Annotated[bool, Field(description="Since a rollback, scheduled runs are not published until a promotion.")]
    previous: Annotated[int | None, Field(description="The version that a rollback would return to.")]
    models: list[StoredModel]


@example(pruned=[3, 4])
class Pruned(TypedDict):
    pruned: list[int]


@example(**RUN_EXAMPLE)
class Run(TypedDict):
    id: int
    cause: str
    status: Annotated[
        str, Field(description="requested, running, published (also by a later promotion), kept or failed.")
    ]
    version: int | None
    reason: Annotated[str | None, Field(description="Why it failed, or why its model was not published.")]
    seconds: float | None
    requested_at: Instant
    started_at: Instant | None
    finished_at: Instant | None
    stage: str | None
    progress: float | None
    settings: dict[str, Any] | None
    metrics: Figures


@example(runs=[RUN_EXAMPLE])
class Runs(TypedDict):
    runs: list[Run]


@example(run=RUN_EXAMPLE, scheduler_running=True, detail="A scheduler is running, and will take the run up.")
class RequestedRun(TypedDict):
    run: Run
    scheduler_running: bool
    detail: str


@router.get("/models")
def list_models(visit: CurrentVisit) -> StoredModels:
    """The models that are kept, newest first."""
    store = visit.state.store
    return {
        "held": read_state(store).held,
        "previous": next(iter(models.fallback_versions(store)[1:]), None),
        "models": [describe_model(model) for model in models.list_models(store)],
    }


@router.post("/models/rollback")
async def roll_back(params: Annotated[RollbackParams, Query()], visit: CurrentVisit) -> StoredModel:
    """Return to the model that was live before. Scheduled runs then stay unpublished until a model is promoted."""
    return await _switched(visit, await run_in_threadpool(models.rollback, visit.state.store, live=params.live))


@router.post("/models/prune")
def prune(params: Annotated[PruneParams, Query()], visit: CurrentVisit) -> Pruned:
    """Delete old snapshots. The live one, and the one that a rollback would return to, always stay."""
    return {"pruned": models.prune(visit.state.store, params.keep or visit.state.settings.keep_models)}


@router.get("/models/{version}")
def read_model(version: PathNumber, visit: CurrentVisit) -> StoredModel:
    """One model, with its run's settings and validation error."""
    return describe_model(models.get_model(visit.state.store, version))


@router.post("/models/{version}/promote")
async def promote(version: PathNumber, visit: CurrentVisit) -> StoredModel:
    """Make this model the live one, and let scheduled runs publish again."""
    return await _switched(visit, await run_in_threadpool(models.promote, visit.state.store, version))


@router.get("/runs")
def list_runs(params: Annotated[RunsParams, Query()], visit: CurrentVisit) -> Runs:
    """Training runs, newest first."""
    return {"runs": [describe_run(run) for run in runs.list_runs(visit.state.store, params.limit, params.before)]}


@router.get("/runs/{number}")
def read_run(number: PathNumber, visit: CurrentVisit) -> Run:
    """One run, with its progress if it is under way."""
    return describe_run(runs.get_run(visit.state.store, number))


@router.post("/runs", status_code=202)
def train_now(visit: CurrentVisit) -> RequestedRun:
    """Ask for a run. If one is waiting or under way, that is the reply."""
    run, running = runs.request_run(visit.state.store), runs.scheduler_status(visit.state.store).running
    detail = (
        "A scheduler is running, and will take the run up."
        if running
        else "No scheduler is running, so the run waits. Start `aftertaste schedule`, or run `aftertaste train`."
    )
    return {"run": describe_run(run), "scheduler_running": running, "detail": detail}


async def _switched(visit: Visit, model: models.ModelInfo) -> StoredModel:
    """Reply once this worker serves the model. The others follow within seconds."""
    await visit.state.read()
    await visit.state.await_model()
    return describe_model(model)


def describe_model(model: models.ModelInfo) -> StoredModel:
    return {
        "version": model.version,
        "run": model.run_id,
        "live": model.live,
        "pruned": model.pruned,
        "created_at": instant(model.created_at),
        "published_at": instant_if_any(model.published_at),
        "size": model.size,
        "reason": model.reason,
        "settings": model.settings,
        "metrics": model.metrics,
    }


def describe_run(run: runs.Run) -> Run:
    return {
        "id": run.id,
        "cause": run.cause,
        "status": run.status,
        "version": run.version,
        "reason": run.reason,
        "seconds": run.seconds,
        "requested_at": instant(run.requested_at),
        "started_at": instant_if_any(run.started_at),
        "finished_at": instant_if_any(run.finished_at),
        "stage": run.stage,
        "progress": run.progress,
        "settings": run.settings,
        "metrics": run.metrics,
    }


def instant_if_any(time: int | None) -> str | None:
    return None if time is None else instant(time)
