"""The process that a scheduler starts for a run: the run's id is its argument, and the settings come on stdin."""

import json
import os
import sys
from contextlib import suppress

from aftertaste.errors import AftertasteError
from aftertaste.settings import load_config
from aftertaste.store.database import Database
from aftertaste_trainer.nightly import perform

if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # requests on the same machine go first
    config = load_config(**json.load(sys.stdin))
    # The run's row has the reason, which the scheduler logs.
    with Database.of(config) as database, suppress(AftertasteError):
        perform(database, config, int(sys.argv[1]))
