"""The schedule: looks every second at whether a run is due, and does it in a child process.

What is due follows from the last run in the database, not from a timer going off. So any number of schedulers may run,
and a night that all of them missed is caught up by the first to start.
"""

import logging
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from aftertaste.errors import AftertasteError
from aftertaste.model.settings import FORMAT_VERSION
from aftertaste.settings import Config
from aftertaste.store import runs
from aftertaste.store.database import Database
from aftertaste.store.state import read_state
from aftertaste.values import MINUTE, SECOND
from aftertaste_trainer.timetable import Timetable

logger = logging.getLogger("aftertaste.schedule")

_TICK_SECONDS = 1
_HEARTBEAT_SECONDS = runs.LEASE / SECOND / 4
_FIRST_MODEL_PAUSE = 5 * SECOND  # between attempts, while ratings trickle in and are still too few
_RETRY_PAUSE = 10 * MINUTE
_DESCRIBED_SHARE = 0.1


def due(situation: runs.Situation, timetable: Timetable, lacked_items: int | None = None) -> str | None:
    """Why a run should begin now, if one should. `lacked_items` is a run whose items have been described since."""
    if situation.requested:
        return "request"
    if not situation.has_ratings:
        return None
    if not situation.started:
        return "first"
    last, *earlier = situation.started
    idle = situation.now - (last.finished_at or situation.now)
    if not situation.has_model and last.revision != situation.revision and idle >= _FIRST_MODEL_PAUSE:
        return "first"
    if timetable.next_after(last.started_at or 0) <= situation.now:
        return "schedule"
    if last.id == lacked_items:
        return "items"
    if last.status != "failed" and (situation.format or FORMAT_VERSION) < FORMAT_VERSION:
        return "upgrade"
    # A restart in mid-run should not cost the night, but a fault that stays should not be tried all day.
    if last.status == "failed" and idle >= _RETRY_PAUSE and all(run.status != "failed" for run in earlier):
        return "schedule"
    return None


class Scheduler:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._timetable = Timetable(config.schedule, config.timezone)
        self._database = Database.of(config)
        self._name = uuid.uuid4().hex
        self._child: tuple[int, subprocess.Popen[bytes]] | None = None
        self._next_heartbeat = 0.0
        self._trouble: str | None = None
        self._lacked_items: int | None = None
        self._catalogue_checked: tuple[int, int] | None = None  # a run, and the catalogue's revision

    def tick(self) -> None:
        try:
            self._collect_child()
            self._begin_if_due()
            self._trouble = None
        except AftertasteError as error:
            if self._trouble != str(error):
                logger.warning("The schedule is waiting. %s", error)
            self._trouble = str(error)
        except Exception:
            logger.exception("The schedule hit an error, and will look again.")

    def close(self) -> None:
        """Stop a run in progress, which leaves nothing half written."""
        if self._child:
            self._child[1].kill()
            self._child[1].wait()
        if self._trouble is None:  # or shutting down would wait for a database that is not there
            with suppress(AftertasteError):
                self._collect_child("The scheduler was stopped.")
                runs.retire_scheduler(self._database, self._name)
        self._database.close()

    def _begin_if_due(self) -> None:
        situation = runs.read_situation(self._database)
        if time.monotonic() >= self._next_heartbeat:
            runs.announce_scheduler(self._database, self._name, self._timetable.next_after(situation.now))
            self._next_heartbeat = time.monotonic() + _HEARTBEAT_SECONDS
            self._check_catalogue(situation)
        if self._child or situation.running or not (situation.lapsed or self._due(situation)):
            return
        # Asked again under the lock, since another process may have got there first.
        run = runs.begin_run(self._database, self._config.model_settings(), self._due)
        if run is not None:
            self._child = (run.id, _start_child(self._config, run.id))
            logger.info("Run %d (%s) began in process %d.", run.id, run.cause, self._child[1].pid)

    def _due(self, situation: runs.Situation) -> str | None:
        return due(situation, self._timetable, self._lacked_items)

    def _check_catalogue(self, situation: runs.Situation) -> None:
        """A first model is often fitted before the items' file has come, and should not have to wait for the night."""
        last = situation.started[0] if situation.started else None
        if last is None or not (then := (last.metrics or {}).get("catalogue")):
            return
        checking = (last.id, read_state(self._database).catalogue_revision)
        if checking != self._catalogue_checked:
            now = runs.described_items(self._database, then["items"])
            if any(now[kind] - count > _DESCRIBED_SHARE * then["items"] for kind, count in then.items()):
                self._lacked_items = last.id
            self._catalogue_checked = checking

    def _collect_child(self, reason: str | None = None) -> None:
        if self._child is None or (code := self._child[1].poll()) is None:
            return
        ending = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        runs.fail_run(self._database, self._child[0], reason or f"The training process {ending}.")
        run = runs.get_run(self._database, self._child[0])
        self._child = None
        if run.status == "published":
            logger.info("Run %d published model %s in %.1f s.", run.id, run.version, run.seconds)
        elif run.status == "kept":
            logger.warning("Run %d kept model %s unpublished. %s", run.id, run.version, run.reason)
        else:
            logger.warning("Run %d failed. %s", run.id, run.reason)


@contextmanager
def running_schedule(config: Config) -> Iterator[None]:
    """Run the schedule on a background thread. The database need not be up."""
    scheduler, stopped = Scheduler(config), threading.Event()

    def keep_ticking() -> None:
        scheduler.tick()
        while not stopped.wait(_TICK_SECONDS):
            scheduler.tick()

    ticking = threading.Thread(target=keep_ticking, name="schedule", daemon=True)
    ticking.start()
    try:
        yield
    finally:
        stopped.set()
        ticking.join()
        scheduler.close()


def _start_child(config: Config, run_id: int) -> subprocess.Popen[bytes]:
    # -P keeps the working directory off the import path. The settings go through a pipe, because they hold the
    # database's password and anyone can read a command line. A session of its own keeps Ctrl-C for the parent.
    command = [sys.executable, "-P", "-m", "aftertaste_trainer.child", str(run_id)]
    child = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
    assert child.stdin is not None
    with child.stdin as pipe:
        pipe.write(config.model_dump_json(exclude={"api_key", "scale"}).encode())
    return child
