"""One run: read the ratings, fit, pass the gate, and store the model."""

import json
import math
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from aftertaste.model.settings import FORMAT_VERSION, Settings
from aftertaste.settings import Config
from aftertaste.store import models, runs
from aftertaste.store.bulk import Community, read_columns
from aftertaste.store.database import Database
from aftertaste.store.errors import DamagedSnapshot, DatabaseUnavailable, NotFound
from aftertaste.store.levels import UserLevels, read_rating_counts
from aftertaste.store.results import expire_shown, tally_shown
from aftertaste.store.snapshots import as_snapshot, load_arrays, pack
from aftertaste.values import DAY, format_time, parse_time
from aftertaste_trainer.lease import Progress, leased
lazy from aftertaste.model.data.ratings import Timelines
lazy from aftertaste.model.interface import Model
lazy from aftertaste.model.training import run as training_run
lazy from aftertaste.model.training.shards import LocalShard, Scatter
lazy from aftertaste.queries.member import rated_paths
lazy from aftertaste_trainer import gate
lazy from aftertaste_trainer.analyses import nightly as analyses
lazy from aftertaste_trainer.arrivals import Arrivals
lazy from aftertaste_trainer.cluster import connect

_WAIT_SECONDS = 0.2
_FITTING_FROM, _FITTING_TO = 0.1, 0.9  # as shares of the whole run


def _silent(stage: str, fraction: float) -> None:
    pass


def train_now(database: Database, config: Config, progress: Progress = _silent) -> runs.Run:
    """Train, or raise the reason why not.

    If another process is training, this waits for it, and returns its run if that had the same data and settings.
    """
    settings = config.model_settings()
    while (run := runs.begin_run(database, settings, lambda _: "manual")) is None:
        situation = runs.read_situation(database)
        if (other := situation.running) is None:
            continue
        while other.status == "running":
            progress(f"Waiting for run {other.id}", other.progress or 0)
            time.sleep(_WAIT_SECONDS)
            other = runs.get_run(database, other.id)
        if other.status != "failed" and (other.revision, other.settings) == (situation.revision, settings):
            return other
    return perform(database, config, run.id, progress)


def perform(database: Database, config: Config, run_id: int, progress: Progress = _silent) -> runs.Run:
    """Do the work of a run that has just been given the lease."""
    with leased(database, run_id) as record:

        def report(stage: str, fraction: float) -> None:
            record(stage, fraction)
            progress(stage, fraction)

        run = models.store_model(database, run_id, *_fit(database, config, models.live_model(database), report))
    with suppress(DatabaseUnavailable):  # the next run will
        models.prune(database, config.keep_models)
        expire_shown(database)
        list(tally_shown(database))
    return run


def _fit(
    database: Database, config: Config, live: models.ModelInfo | None, report: Progress
) -> tuple[models.Candidate, str | None]:
    """A model, and what the gate has against it."""
    report("Reading ratings", 0)
    catalogue = runs.described_items(database)
    with ThreadPoolExecutor(2) as background:
        columns = background.submit(read_columns, database)
        stored = background.submit(load_arrays, database, live.version) if live else None
        # Importing the model's libraries takes about as long as the database takes to send all that.
        train, nightly_findings = training_run.train, analyses.nightly_findings

        previous = None
        if live and stored:
            with suppress(DamagedSnapshot, NotFound):  # then the fit starts afresh
                previous = as_snapshot(live.version, *stored.result())
        community, events = columns.result().community(), columns.result().events
        del columns

        with _workers(config) as scatter:
            training = train(
                community.timelines,
                community.categories,
                community.scale,
                Settings(config.levels, config.factors, config.classes, config.seed, config.threads, config.model),
                previous=previous,
                names=community.names,
                attributes=community.attributes,
                scatter=scatter,
                events=events,
                progress=lambda stage, done: report(
                    stage.capitalize(), _FITTING_FROM + (_FITTING_TO - _FITTING_FROM) * done
                ),
            )

        report("Storing the model", _FITTING_TO)
        packed = background.submit(pack, training.snapshot.to_arrays(), FORMAT_VERSION)
        validation = training.validation
        finite = training.snapshot.finite and (validation is None or math.isfinite(validation.mse))
        levels = _user_levels(community.timelines, training)
        # What was only tried has counted toward the levels. All that follows is about ratings.
        training = replace(training, paths=rated_paths(community.timelines, training.paths))
        community = community._replace(timelines=community.timelines.rated)
        found = nightly_findings(community.timelines, training) if finite else {}
        findings = {name: json.dumps(finding).encode() for name, finding in found.items()}
        metrics = _metrics(community.timelines, training, levels) | {"catalogue": catalogue, "new_ratings": None}
        objection = None if finite else gate.NOT_FINITE
        if live and previous:
            incumbent = _incumbent(database, live, previous.model, community)
            metrics["new_ratings"] = incumbent.arrivals.accuracy(live.version, incumbent.new_errors)
            objection = objection or gate.objection(training.snapshot.model, metrics, incumbent)
        return models.Candidate(packed.result(), levels, findings, metrics), objection


def _incumbent(database: Database, live: models.ModelInfo, model: Model, community: Community) -> gate.Incumbent:
    timelines, then = community.timelines, live.metrics or {}
    seen = read_rating_counts(database, live.version, timelines.users)
    last_day = parse_time(then["last_day"]) if "last_day" in then else live.created_at
    arrivals = Arrivals.since(timelines, live.created_at, last_day, seen)
    model = model.with_items(community.categories, community.names, community.attributes)
    return gate.Incumbent(model, then.get("mse"), arrivals, arrivals.squared_errors(model, arrivals.new))


def _workers(config: Config) -> AbstractContextManager[Scatter]:
    return connect(config.dask_scheduler) if config.dask_scheduler else nullcontext(LocalShard)


def _user_levels(timelines: Timelines, training: training_run.Training) -> UserLevels:
    paths, user = training.paths, np.flatnonzero(timelines.rated.counts).astype(np.int32)
    level = paths.level[timelines.starts[user + 1] - 1]
    ratings = timelines.rated.counts[user].astype(np.int32)
    confidence = None if paths.confidence is None else paths.confidence[user]
    return UserLevels(user, level, paths.class_num[user], confidence, ratings, paths.taste[user])


def _metrics(timelines: Timelines, training: training_run.Training, levels: UserLevels) -> dict[str, Any]:
    model, validation = training.snapshot.model, training.validation
    errors = {name: getattr(validation, name, None) for name in ("mse", "flat_mse", "se")}
    return {
        "ratings": len(timelines),
        "users": len(levels.user),
        "items": int(np.count_nonzero(model.counts)),
        "variance": float(timelines.rating.var(dtype=np.float64)),
        "last_day": format_time(int(timelines.time.max()) // DAY * DAY),
        "rounds": int(training.rounds),
        "converged": bool(training.converged),
        "progression": model.progression,
        "check": asdict(model.check) if model.check else None,
        "people_per_level": np.bincount(levels.level, minlength=model.levels + 1)[1:].tolist(),
        "validation_ratings": int(validation.ratings) if validation else None,
        **{
            name: float(value) if value is not None and math.isfinite(value) else None for name, value in errors.items()
        },
    }
