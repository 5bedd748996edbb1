"""Importing a file over HTTP."""

import asyncio
import json
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal
from urllib.parse import quote

from fastapi import Query, Request, Response
from pydantic import Field

from aftertaste.files.summary import Summary
from aftertaste.model.data.scale import Scale
from aftertaste.settings import Config
from aftertaste.store.database import Database
from aftertaste_service.http.apart import run_apart
from aftertaste_service.http.inputs import Params, Text
from aftertaste_service.http.problems import MEDIA_TYPE, Problem, unavailable
from aftertaste_service.http.replies import example
from aftertaste_service.http.routing import CurrentVisit, api_router
lazy from aftertaste.files.formats.table import FileError, NoRoom
lazy from aftertaste.files.options import ImportOptions, restate
lazy from aftertaste.files.parse.columns import parse_columns
lazy from aftertaste.files.parse.doubts import ColumnsError
lazy from aftertaste.transfer.importing import import_files

UPLOAD_BYTES = 8 * 2**30
_LARGE_BYTES = 8 * 2**20  # from here, an import takes longer than a process does to start

router = api_router("admin", "Ratings", body_limit=UPLOAD_BYTES)

_FILE = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}


class UploadParams(Params):
    kind: Literal["ratings", "items", "events"] = "ratings"
    dry_run: bool = Field(False, description="Reply as if importing, and store nothing.")
    overwrite: bool = Field(False, description="Also undo corrections and deletions that were made through the API.")
    name: Text = Field("the upload", description="What the reply calls the file.")
    columns: Text | None = Field(None, description="Any that are not recognised, such as `user=usr,item=2`.")
    scale: Text | None = Field(None, description="The file's scale, such as `1:5`.")
    dates: Literal["day-first", "month-first", "year-first", "unix"] | None = None
    row_order: bool = Field(False, description="The file has no times, and its rows are in time order.")
    encoding: Text | None = None
    sheet: Text | None = None
    widen: bool = Field(False, description="Widen the deployment's scale to hold the file's.")
    unrated: Text | None = Field(None, description="The rating that means not rated. Its rows are left out.")
    user: Text | None = Field(None, description="Whose rows these are, in a file with no user column.")
    anonymous: list[Text] = Field([], description="A user that stands for many. Its rows are left out.")
    category_separator: Text | None = Field(None, description="`|` keeps commas in categories' names.")
    event_kind: Text | None = Field(None, description="The kind of every event, in a file with no such column.")


@example(
    dry_run=False,
    import_id=3,
    imported=71_160,
    corrected=0,
    repeated=0,
    conflicts=0,
    protected=0,
    rejected=1,
    users=9_523,
    items=11_691,
    users_with_history=220,
    first="1998-01-22T00:00:00Z",
    last="2018-11-21T00:00:00Z",
    scale="1:5",
    scale_inferred=True,
    items_added=11_691,
    items_changed=0,
    items_protected=0,
    events_imported=0,
    events_repeated=0,
    events_protected=0,
    events_rejected=0,
    ratings_file={
        "name": "ratings.csv",
        "layout": "text separated by commas",
        "found_columns": ["usr", "beer", "rating", "date"],
        "columns": {"user": "usr", "item": "beer", "rating": "rating", "time": "date"},
        "rows": 71_161,
        "reasons": {"the rating is outside the scale 1:5": 1},
        "examples": [{"line": 72, "reason": "the rating is outside the scale 1:5", "value": "999"}],
        "notes": [],
        "sample": [{"user": "621888", "item": "123217", "time": "2014-09-04T00:00:00Z", "rating": 3.64}],
        "attributes": {},
    },
    items_file=None,
    events_file=None,
)
@dataclass(frozen=True)
class Imported(Summary):
    """Each row of a ratings file is one of `imported`, `repeated`, `conflicts`, `protected` and `rejected`."""


@router.post("/imports", openapi_extra={"requestBody": {"required": True, "content": _FILE}}, response_model=Imported)
async def import_file(
    request: Request, params: Annotated[UploadParams, Query()], visit: CurrentVisit
) -> Imported | Response:
    """The body is the file itself, in any format that `aftertaste import` reads. It is stored all or nothing."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise Problem(415, "Send the file itself as the body, not a form: with curl, `-T FILE -X POST`.")
    scale = Scale.parse(params.scale) if params.scale else None
    # Each import takes its own share of memory, so a worker runs one at a time.
    if not hasattr(request.app.state, "importing"):
        request.app.state.importing = asyncio.Lock()
    try:
        with tempfile.TemporaryDirectory(prefix="aftertaste-") as folder:
            path = Path(folder, "upload")
            with path.open("wb") as file:
                async for chunk in request.stream():
                    file.write(chunk)
            async with request.app.state.importing:
                run = run_apart if path.stat().st_size > _LARGE_BYTES else asyncio.to_thread
                return await run(_import, visit.state.settings, path, params, scale)
    except OSError, NoRoom:
        raise unavailable("The server has no room for the upload. Set its TMPDIR to a writable folder.") from None


def _import(config: Config, path: Path, params: UploadParams, scale: Scale | None) -> Imported | Response:
    columns = parse_columns(params.columns)
    options = ImportOptions(
        columns=columns,
        item_columns=columns,
        event_columns=columns,
        scale=scale,
        item_sheet=params.sheet,
        event_sheet=params.sheet,
        anonymous=params.anonymous or None,
        **params.model_dump(exclude={"kind", "dry_run", "overwrite", "name", "columns", "scale", "anonymous"}),
    )
    ratings, items, events = (path if kind == params.kind else None for kind in ("ratings", "items", "events"))
    settings = params.model_dump(include={"overwrite", "dry_run", "name"})
    try:
        with Database.of(config) as database:
            summary = import_files(database, ratings, items, options, events=events, **settings)
    except FileError as error:
        problem = json.loads(bytes(Problem(422, restate(str(error), _as_parameter)).response().body))
        # So that a page can offer the columns to choose from.
        found = {"columns": error.columns} if isinstance(error, ColumnsError) else {}
        return Response(json.dumps(problem | found), 422, media_type=MEDIA_TYPE)
    for file in filter(None, (summary.ratings_file, summary.items_file, summary.events_file)):
        file.notes[:] = [restate(note, _as_parameter) for note in file.notes]
    return Imported(**vars(summary))


def _as_parameter(name: str, value: str | bool | None) -> str:
    if name in ("items", "events"):
        return f"kind={name}"
    if name != "event_kind":
        name = name.removeprefix("item_").removeprefix("event_")
    return name if value is None else f"{name}={'true' if value is True else quote(str(value), safe='=,:')}"
