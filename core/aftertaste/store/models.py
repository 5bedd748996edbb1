"""Stored models, and the pointer that says which one is live."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, case, func, select

from aftertaste.errors import AftertasteError
from aftertaste.store.database import Database, now
from aftertaste.store.errors import Conflict, NotFound
from aftertaste.store.levels import UserLevels, write_user_levels
from aftertaste.store.runs import Run, finish_run
from aftertaste.store.schema import LARGEST_NUMBER, findings, models, runs, snapshot_chunks, state, user_levels
from aftertaste.store.snapshots import Packed, load_snapshot, write_chunks
from aftertaste.store.state import state_of

_HELD = "Publishing was on hold when it finished, because of a rollback."
_MODELS = select(
    *(models.c[name] for name in ("version", "run_id", "created_at", "published_at", "format", "checksum", "size")),
    models.c.pruned,
    (models.c.version == func.coalesce(select(state.c.live_version).scalar_subquery(), 0)).label("live"),
    runs.c.settings,
    runs.c.metrics,
    case((models.c.published_at.is_(None), runs.c.reason)).label("reason"),
).select_from(models.outerjoin(runs, runs.c.id == models.c.run_id))


@dataclass(frozen=True)
class ModelInfo:
    version: int
    run_id: int | None
    created_at: int
    published_at: int | None  # when it last went live
    format: int
    checksum: str
    size: int
    pruned: bool
    live: bool
    settings: dict[str, Any] | None
    metrics: dict[str, Any] | None
    reason: str | None  # why it has never been live


@dataclass(frozen=True)
class Candidate:
    """All that a run leaves behind."""

    snapshot: Packed
    levels: UserLevels
    findings: Mapping[str, bytes]
    metrics: Mapping[str, Any]


def store_model(database: Database, run_id: int, candidate: Candidate, objection: str | None) -> Run:
    """Store a run's model and end the run, in one transaction. With no objection and no hold, the model goes live."""
    packed = candidate.snapshot
    with database.write(long=True) as connection:
        version = (connection.scalar(select(func.max(models.c.version))) or 0) + 1
        described = {"format": packed.format, "checksum": packed.checksum, "size": len(packed.data)}
        connection.execute(
            models.insert().values(version=version, run_id=run_id, created_at=now(connection), **described)
        )
        write_chunks(connection, version, packed.data)
        write_user_levels(connection, version, candidate.levels)
        for name, data in candidate.findings.items():
            connection.execute(findings.insert().values(version=version, name=name, data=data))
        if objection is None and state_of(connection).held:
            objection = _HELD
        if objection is None:
            _go_forward(connection, version)
        return finish_run(connection, run_id, version, candidate.metrics, objection)


def list_models(database: Database, limit: int | None = None) -> list[ModelInfo]:
    """Those that have not been pruned, newest first."""
    query = _MODELS.where(~models.c.pruned).order_by(models.c.version.desc()).limit(limit)
    with database.read() as connection:
        return [ModelInfo(**row._asdict()) for row in connection.execute(query)]


def get_model(database: Database, version: int) -> ModelInfo:
    with database.read() as connection:
        return _get(connection, version)


def live_model(database: Database) -> ModelInfo | None:
    with database.read() as connection:
        version = state_of(connection).live_version
        return None if version is None else _get(connection, version)


def fallback_versions(database: Database) -> list[int]:
    """The live version, then the ones that rollbacks would return to, in turn."""
    with database.read() as connection:
        return _lineage(connection)


def promote(database: Database, version: int) -> ModelInfo:
    """Make a model live, whatever the gate said of its error, and let runs publish again."""
    _check_fit_to_serve(database, version)
    with database.write() as connection:
        _go_forward(connection, version)
        return _get(connection, version)


def rollback(database: Database, version: int | None = None, live: int | None = None) -> ModelInfo:
    """Return to the model before the live one, or to `version`, and keep runs from publishing until a promotion.

    `live` is the version that the caller believes to be live.
    """
    lineage = fallback_versions(database)
    if live is not None and lineage[:1] != [live]:
        now_live = f"Model {lineage[0]} is" if lineage else "None is"
        raise Conflict(f"Model {live} is not the live one. {now_live}. Check that you still want to roll back.")
    if version is None:
        if len(lineage) < 2:
            raise Conflict("There is no earlier model to roll back to.")
        version = lineage[1]
    _check_fit_to_serve(database, version)
    with database.write() as connection:
        if _lineage(connection)[:1] != lineage[:1]:
            raise Conflict("The live model changed just now. Check that you still want to roll back.")
        _point_at(connection, version, held=True)
        return _get(connection, version)


def prune(database: Database, keep: int) -> list[int]:
    """Delete all but the `keep` newest snapshots, the live one and the one before it. Returns the versions deleted."""
    if keep < 0:
        raise AftertasteError("The number of models to keep cannot be negative.")
    with database.write(long=True) as connection:
        stored = connection.scalars(select(models.c.version).where(~models.c.pruned).order_by(models.c.version.desc()))
        old = sorted(set(stored.all()[keep:]) - set(_lineage(connection)[:2]))
        for version in old:
            for table in (snapshot_chunks, user_levels, findings):
                connection.execute(table.delete().where(table.c.version == version))
            connection.execute(models.update().where(models.c.version == version).values(pruned=True))
    return old


def read_findings(database: Database, version: int, name: str) -> bytes | None:
    with database.read() as connection:
        wanted = select(findings.c.data).where(findings.c.version == version, findings.c.name == name)
        data: bytes | None = connection.scalar(wanted)
    return data


def _check_fit_to_serve(database: Database, version: int) -> None:
    if not load_snapshot(database, version).finite:
        raise Conflict(f"Model {version} has parameters that are not finite, so it cannot serve.")


def _go_forward(connection: Connection, version: int) -> None:
    live = state_of(connection).live_version
    if live != version:
        connection.execute(models.update().where(models.c.version == version).values(replaced=live))
    _point_at(connection, version, held=False)


def _point_at(connection: Connection, version: int, held: bool) -> None:
    stored = models.update().where(models.c.version == version, ~models.c.pruned)
    if connection.execute(stored.values(published_at=now(connection))).rowcount == 0:
        raise NotFound(f"Model {version} has been pruned.")
    connection.execute(state.update().values(live_version=version, held=held))


def _lineage(connection: Connection) -> list[int]:
    replaced = dict(iter(connection.execute(select(models.c.version, models.c.replaced).where(~models.c.pruned))))
    lineage, version = [], state_of(connection).live_version
    while version is not None and version in replaced:
        lineage.append(version)
        version = replaced.pop(version)  # promoting an old model can close a loop
    return lineage


def _get(connection: Connection, version: int) -> ModelInfo:
    wanted = _MODELS.where(models.c.version == version)
    if not 0 < version <= LARGEST_NUMBER or (row := connection.execute(wanted).first()) is None:
        raise NotFound(f"There is no model {version}.")
    return ModelInfo(**row._asdict())
