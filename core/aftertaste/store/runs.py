"""Training runs. The row of the one that is running is also its lease, which lapses unless it is renewed."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from sqlalchemy import Connection, Row, exists, func, select

from aftertaste.store.database import Database, now, upsert
from aftertaste.store.errors import Conflict, NotFound
from aftertaste.store.numbering import lock_ids
from aftertaste.store.schema import LARGEST_NUMBER, counters, items, models, runs, schedulers
from aftertaste.store.state import has_ratings, state_of
from aftertaste.values import SECOND

LEASE = 20 * SECOND

_LAPSED = "The process that was training stopped, or lost the database."
_WENT_LIVE = exists().where(models.c.version == runs.c.version, models.c.published_at.is_not(None))
_NEWEST = select(runs, _WENT_LIVE.label("went_live")).order_by(runs.c.id.desc())


@dataclass(frozen=True)
class Run:
    id: int
    cause: str  # manual, request, schedule, first, items or upgrade
    status: str  # requested, running, published, kept or failed
    requested_at: int
    started_at: int | None
    finished_at: int | None
    revision: int | None
    stage: str | None
    progress: float | None
    settings: dict[str, Any] | None
    metrics: dict[str, Any] | None
    version: int | None
    reason: str | None

    @property
    def seconds(self) -> float | None:
        if self.started_at is None or self.finished_at is None:
            return None
        return (self.finished_at - self.started_at) / SECOND


@dataclass(frozen=True)
class Situation:
    """All that decides whether a run should begin."""

    now: int
    revision: int
    has_ratings: bool
    has_model: bool
    requested: Run | None
    started: list[Run]  # the last two, newest first
    lapsed: bool  # a run's lease has lapsed, and its row does not say so yet
    format: int | None = None  # of the newest model's snapshot

    @property
    def running(self) -> Run | None:
        return self.started[0] if self.started and self.started[0].status == "running" else None


@dataclass(frozen=True)
class SchedulerStatus:
    running: bool
    next_run_at: int | None


def list_runs(database: Database, limit: int = 20, before: int | None = None) -> list[Run]:
    query = _NEWEST if before is None else _NEWEST.where(runs.c.id < min(max(before, 0), LARGEST_NUMBER))
    with database.read() as connection:
        moment = now(connection)
        return [_run(row, moment) for row in connection.execute(query.limit(limit))]


def get_run(database: Database, run_id: int) -> Run:
    with database.read() as connection:
        return _get(connection, run_id)


def last_finished_run(database: Database) -> Run | None:
    # At most one run is waiting, and one running.
    return next((run for run in list_runs(database, 3) if run.finished_at is not None), None)


def read_situation(database: Database) -> Situation:
    with database.read() as connection:
        return _situation(connection)


def described_items(database: Database, among: int = LARGEST_NUMBER) -> dict[str, int]:
    """How many items there are, of the first `among`, and how many of them have each kind of description."""
    counts = select(
        func.count().label("items"),
        func.count(items.c.name).label("named"),
        func.count().filter(items.c.categories != "").label("with_categories"),
        func.count(items.c.attributes).label("with_attributes"),
    )
    with database.read(long=True) as connection:
        return connection.execute(counts.where(items.c.item_num < among)).one()._asdict()


def request_run(database: Database) -> Run:
    """Ask a scheduler to train now. A run that is waiting, or is running on the current data, is returned instead."""
    with database.write() as connection:
        situation = _situation(connection)
        if situation.running and situation.running.revision == situation.revision:
            return situation.running
        return situation.requested or _get(connection, _add(connection, "request", situation.now))


def begin_run(
    database: Database, settings: Mapping[str, Any], cause_of: Callable[[Situation], str | None]
) -> Run | None:
    """Take the lease, if it is free and `cause_of` gives a cause. A waiting request becomes this run."""
    with database.write() as connection:
        lapsed = (runs.c.status == "running") & (runs.c.lease_until < now(connection))
        connection.execute(
            runs.update().where(lapsed).values(status="failed", reason=_LAPSED, finished_at=runs.c.lease_until)
        )
        situation = _situation(connection)
        if situation.lapsed or situation.running or (cause := cause_of(situation)) is None:
            return None
        lock_ids(connection)  # so that each post is either stored by now, or moves the revision
        run_id = situation.requested.id if situation.requested else _add(connection, cause, situation.now)
        begun = {"started_at": situation.now, "lease_until": situation.now + LEASE, "revision": situation.revision}
        _update(connection, run_id, "requested", status="running", settings=dict(settings), progress=0, **begun)
        return _get(connection, run_id)


def renew_lease(database: Database, run_id: int, stage: str, progress: float) -> bool:
    """False if the run has been given up for lost."""
    with database.beside_writers() as connection:
        lease_until = now(connection) + LEASE
        return _update(connection, run_id, "running", lease_until=lease_until, stage=stage, progress=progress)


def fail_run(database: Database, run_id: int, reason: str) -> None:
    """Does nothing to a run that has ended."""
    with database.write() as connection:
        _update(connection, run_id, "running", status="failed", reason=reason, finished_at=now(connection))


def finish_run(
    connection: Connection, run_id: int, version: int, metrics: Mapping[str, Any], kept_because: str | None
) -> Run:
    """End a run in the transaction that stores its model, which a run that has lost its lease thus cannot do."""
    status = "kept" if kept_because else "published"
    result = {"version": version, "metrics": dict(metrics), "reason": kept_because, "stage": None, "progress": 1}
    if not _update(connection, run_id, "running", status=status, finished_at=now(connection), **result):
        raise Conflict(f"Run {run_id} lost its lease, so its model was not stored. Train again.")
    return _get(connection, run_id)


def announce_scheduler(database: Database, holder: str, next_run_at: int | None) -> None:
    """Say that a scheduler is alive, for the length of a lease."""
    with database.beside_writers() as connection:
        moment = now(connection)
        row = {"alive_until": moment + LEASE, "next_run_at": next_run_at}
        insert = upsert(connection, schedulers).values(holder=holder, **row)
        connection.execute(insert.on_conflict_do_update(index_elements=schedulers.primary_key, set_=row))


def retire_scheduler(database: Database, holder: str) -> None:
    """Remove a scheduler's row, and those that killed schedulers left."""
    with database.write() as connection:
        gone = (schedulers.c.holder == holder) | (schedulers.c.alive_until < now(connection))
        connection.execute(schedulers.delete().where(gone))


def scheduler_status(database: Database) -> SchedulerStatus:
    with database.read() as connection:
        alive = select(func.count(), func.min(schedulers.c.next_run_at))
        count, next_run_at = connection.execute(alive.where(schedulers.c.alive_until >= now(connection))).one()
    return SchedulerStatus(count > 0, next_run_at)


def _situation(connection: Connection) -> Situation:
    moment = now(connection)
    rows = connection.execute(_NEWEST.limit(3)).all()
    newest = [_run(row, moment) for row in rows]
    return Situation(
        now=moment,
        revision=connection.execute(select(counters.c.revision)).scalar_one(),
        has_ratings=has_ratings(connection),
        has_model=state_of(connection).live_version is not None,
        requested=next((run for run in newest if run.status == "requested"), None),
        started=[run for run in newest if run.status != "requested"][:2],
        lapsed=any(row.status == "running" != run.status for row, run in zip(rows, newest, strict=True)),
        format=connection.scalar(select(models.c.format).order_by(models.c.version.desc()).limit(1)),
    )


def _add(connection: Connection, cause: str, moment: int) -> int:
    run_id: int = (connection.scalar(select(func.max(runs.c.id))) or 0) + 1
    connection.execute(runs.insert().values(id=run_id, cause=cause, status="requested", requested_at=moment))
    return run_id


def _update(connection: Connection, run_id: int, only_if: str, **values: object) -> bool:
    update = runs.update().where(runs.c.id == run_id, runs.c.status == only_if)
    return connection.execute(update.values(**values)).rowcount == 1


def _get(connection: Connection, run_id: int) -> Run:
    row = connection.execute(_NEWEST.where(runs.c.id == run_id)).first() if 0 < run_id <= LARGEST_NUMBER else None
    if row is None:
        raise NotFound(f"There is no run {run_id}.")
    return _run(row, now(connection))


def _run(row: Row[Any], moment: int) -> Run:
    run = Run(*(getattr(row, field.name) for field in fields(Run)))
    if run.status == "running" and row.lease_until < moment:
        return replace(run, status="failed", reason=_LAPSED, finished_at=row.lease_until)
    if run.status == "kept" and row.went_live:  # since, by hand
        return replace(run, status="published", reason=None)
    return run
