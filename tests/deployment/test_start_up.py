"""Commands start quickly because they load only the libraries that they use."""

import sys

import pytest

from tests.deployment.processes import run

_REPORT = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); "
_COMMAND = "from aftertaste_cli.main import main; main()"


def loaded(code, *arguments):
    return set(run([sys.executable, "-c", _REPORT + code, *arguments]).splitlines()[-1].split())


def test_help_loads_no_large_library():
    assert not loaded(_COMMAND, "--help") & {"fastapi", "numba", "polars", "pydantic", "scipy", "sqlalchemy"}


@pytest.mark.parametrize("command", ["keys list", "models list", "scale"])
def test_a_look_at_the_database_loads_no_model(sqlite_url, command):
    modules = loaded(_COMMAND, *command.split(), "--database-url", sqlite_url)
    assert "sqlalchemy" in modules
    assert not modules & {"alembic", "fastapi", "numba", "polars", "scipy"}


def test_ratings_can_be_read_while_numba_loads():
    assert "numba" not in loaded("import aftertaste.store.bulk")
