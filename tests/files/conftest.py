import pytest

from aftertaste.files.options import ImportOptions
from aftertaste.store import imports
from aftertaste.transfer.importing import import_files
from tests.files.samples import saved
from tests.service.deployment import community, site, trained_url  # noqa: F401


@pytest.fixture
def run(database, tmp_path, monkeypatch):
    """Import files with these texts. On Postgres they take the path of large files, and on SQLite that of small."""
    monkeypatch.setattr(imports, "_ROWS_UNDER_LOCK", 0)

    def run(ratings=None, items=None, events=None, **keywords):
        texts = {"ratings": ratings, "items": items, "events": events}
        files = {name: text and saved(tmp_path, text, name) for name, text in texts.items()}
        settings = {name: keywords.pop(name) for name in ("overwrite", "dry_run", "progress") if name in keywords}
        return import_files(database, **files, options=ImportOptions(**keywords), **settings)

    return run
