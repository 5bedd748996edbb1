"""A process that can write nowhere, as an unprivileged user's on a read-only file system."""

import errno
import tempfile

import numpy as np
import pytest
from click.testing import CliRunner

from aftertaste.model.kernels.jit import kernel
from aftertaste_cli.main import main
from tests.service.deployment import site_on

RATINGS = b"user,item,rating,time\nann,b1,4,1700000000\n"


@pytest.fixture
def forbid_new_folders(monkeypatch):
    def refuse(path, *_, **__):
        raise OSError(errno.EROFS, "Read-only file system", str(path))

    def forbid():
        tempfile.gettempdir()
        monkeypatch.setattr("os.mkdir", refuse)
        monkeypatch.setattr("os.makedirs", refuse)

    return forbid


def test_kernels_compile_with_nowhere_to_keep_them(forbid_new_folders):
    forbid_new_folders()

    @kernel
    def last(numbers):
        return numbers[-1]

    assert last(np.arange(4)) == 3
    assert last.stats.cache_path is None


def test_an_upload_gets_503_and_ratings_can_still_be_posted(database_url, forbid_new_folders, monkeypatch):
    with site_on(database_url) as site:
        site.client.post("/imports", content=RATINGS).raise_for_status()
        forbid_new_folders()
        refused = site.client.post("/imports", content=RATINGS)
        posted = site.client.post("/ratings", json={"ratings": [{"user": "bob", "item": "b1", "rating": 3}]})
        monkeypatch.undo()
    assert (refused.status_code, posted.status_code) == (503, 200)
    assert "TMPDIR" in refused.json()["detail"]


def test_a_command_names_the_cause_with_no_traceback(sqlite_url, tmp_path, forbid_new_folders):
    (path := tmp_path / "ratings.csv").write_bytes(RATINGS)
    forbid_new_folders()
    result = CliRunner().invoke(main, ["import", str(path), "--database-url", sqlite_url], catch_exceptions=False)
    assert result.exit_code == 1
    assert "Read-only file system" in result.stderr
