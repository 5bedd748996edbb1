"""The application: its routes, its middleware and what runs beside them."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware
from pydantic import TypeAdapter

from aftertaste.errors import AftertasteError
from aftertaste.settings import Config
from aftertaste_service.dashboard.routes import mount as mount_dashboard
from aftertaste_service.http.direct import Shortcut
from aftertaste_service.http.logs import RequestLog
from aftertaste_service.http.metrics import Metrics
from aftertaste_service.http.middleware import Observe, OwnSiteOnly
from aftertaste_service.http.problems import ProblemDocument, handle_problems
from aftertaste_service.http.replies import unpack_examples
from aftertaste_service.http.turns import Turns
from aftertaste_service.live.state import ServiceState
from aftertaste_service.routes import (
    events,
    experience,
    growth,
    imports,
    items,
    lists,
    merges,
    models,
    operations,
    predictions,
    ratings,
    recommendations,
    results,
    upload,
    users,
)

# Routes are tried in this order, so the busiest come first.
ROUTERS = (
    recommendations.direct,
    predictions.direct,
    experience.direct,
    events.posts,
    ratings.posts,
    events.writes,
    ratings.writes,
    experience.router,
    recommendations.router,
    predictions.router,
    lists.router,
    growth.router,
    items.reads,
    items.writes,
    ratings.reads,
    users.reads,
    users.writes,
    merges.writes,
    results.router,
    models.router,
    upload.router,
    imports.router,
    operations.router,
    operations.unguarded,
)

_DESCRIPTION = """Recommendations for things that are an acquired taste.

Send a key as `Authorization: Bearer KEY`. Errors are RFC 9457 problem documents. Ratings are on the deployment's scale.
"""


class Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Adds what the routes refer to by name."""
        document = super().openapi()
        components = document["components"]
        if "securitySchemes" not in components:
            components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
            problem = TypeAdapter(ProblemDocument).json_schema(ref_template="#/components/schemas/{model}")
            components["schemas"] |= {**problem.pop("$defs"), "ProblemDocument": problem}
            unpack_examples(components["schemas"].values())
        return document


def create_app(
    settings: Config,
    demo: bool = False,
    shared_folder: Path | None = None,
    when_ready: Callable[[], None] = lambda: None,
) -> FastAPI:
    """Nothing connects until the application starts. Workers with the same `shared_folder` share a model's memory."""
    state, requests = ServiceState(settings, demo, shared_folder), RequestLog()

    async def announce() -> None:
        await state.first_model.wait()
        when_ready()

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        tasks = [asyncio.create_task(job) for job in (state.watch(), announce())]
        if shared_folder:
            # One of several workers takes no connection until its model is loaded, since another can answer at once.
            with suppress(AftertasteError):
                await state.read()
                await state.await_model()
        with requests.writing():
            yield
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
        await state.close()

    app = Application(
        title="Aftertaste",
        version=version("aftertaste"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,  # FastAPI's own pages load their scripts from another host
        redoc_url=None,
        redirect_slashes=False,
        servers=[{"url": "."}],  # wherever the document was found, which may be under a proxy's prefix
        telemetry={"tracing": False, "metrics": False, "logs": False},  # its spans would hold users' ids
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.service, app.state.metrics, app.state.turns = state, Metrics(), Turns(settings.database_timeout)
    handle_problems(app)
    for router in ROUTERS:
        app.include_router(router)
    mount_dashboard(app, demo)
    app.add_middleware(Shortcut, routes=[route for router in ROUTERS for route in router.routes])
    if demo:
        app.add_middleware(OwnSiteOnly)
    elif settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=settings.cors_origins,
            allow_methods=["GET", "POST", "PUT", "DELETE"],
            allow_headers=["Authorization", "X-Request-ID"],
            expose_headers=["X-Request-ID"],
        )
    app.add_middleware(Observe, requests=requests, metrics=app.state.metrics)
    return app
