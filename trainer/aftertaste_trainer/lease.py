"""Keeping a run's lease while it works, and recording why it failed if it does."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from aftertaste.errors import AftertasteError
from aftertaste.store import runs
from aftertaste.store.database import Database
from aftertaste.store.errors import Conflict, DatabaseUnavailable

type Progress = Callable[[str, float], None]

_RENEWAL_SECONDS = 1.0  # far more often than the lease needs, because renewals also carry the progress


@contextmanager
def leased(database: Database, run_id: int) -> Iterator[Progress]:
    """Gives a progress callback, which others see in the run's row and which stops a run that has lost its lease."""
    latest = ("Starting", 0.0)
    done, lost = threading.Event(), threading.Event()

    def renew() -> None:
        while not done.wait(_RENEWAL_SECONDS):
            with suppress(DatabaseUnavailable):
                if not runs.renew_lease(database, run_id, *latest):
                    lost.set()

    def progress(stage: str, fraction: float) -> None:
        nonlocal latest
        if lost.is_set():
            raise Conflict(f"Run {run_id} lost its lease. Train again.")
        latest = (stage, float(fraction))

    renewing = threading.Thread(target=renew, name="lease", daemon=True)
    renewing.start()
    try:
        yield progress
    except BaseException as error:
        with suppress(DatabaseUnavailable):  # then the lease lapses, to the same effect
            runs.fail_run(database, run_id, _reason(error))
        raise
    finally:
        done.set()
        renewing.join()


def _reason(error: BaseException) -> str:
    if isinstance(error, AftertasteError):
        return str(error)
    return f"{type(error).__name__}: {error}" if isinstance(error, Exception) else "The run was interrupted."
