"""The latest imports, and taking one back."""

from dataclasses import asdict
from typing import Annotated, TypedDict, cast

from fastapi import Query
from pydantic import Field

from aftertaste_service.http.inputs import Params
from aftertaste_service.http.replies import Instant, example, instant
from aftertaste_service.http.routing import CurrentVisit, api_router
lazy from aftertaste.store.imports_undo import list_imports, undo_import

router = api_router("admin", "Ratings")

_IMPORT = {"id": 3, "files": "ratings.csv", "ratings": 71_160, "events": 0, "items": 11_691}
_STANDING = {**_IMPORT, "created_at": "2024-03-01T09:00:00Z", "undone_at": None, "scale": "1:5"}


class UndoParams(Params):
    id: int | None = Field(None, ge=1, lt=2**31, description="Only if this is the latest, so that a retry is safe.")


@example(**_STANDING)
class StoredImport(TypedDict):
    id: int
    files: str
    created_at: Instant
    undone_at: Instant | None
    ratings: Annotated[int, Field(description="Added or changed, as are `events` and `items`.")]
    events: int
    items: int
    scale: Annotated[str | None, Field(description="The scale, if this import set or widened it.")]


@example(imports=[_STANDING])
class StoredImports(TypedDict):
    imports: list[StoredImport]


@example(**_IMPORT, restored=0, scale=None)
class UndoneImport(TypedDict):
    id: int
    files: str
    ratings: Annotated[int, Field(description="Taken back, as are `events` and `items`.")]
    restored: Annotated[int, Field(description="How many of those ratings have their earlier value again.")]
    events: int
    items: int
    scale: Annotated[str | None, Field(description="The deployment's scale now.")]


@router.get("/imports")
def latest_imports(visit: CurrentVisit) -> StoredImports:
    """The last 20 imports that changed anything, newest first."""
    listed = [
        StoredImport(
            id=each.id,
            files=each.files,
            created_at=instant(each.created_at),
            undone_at=instant(each.undone_at) if each.undone_at else None,
            ratings=each.ratings,
            events=each.events,
            items=each.items,
            scale=each.scale,
        )
        for each in list_imports(visit.state.store)
    ]
    return {"imports": listed}


@router.post("/imports/undo")
def undo_latest_import(params: Annotated[UndoParams, Query()], visit: CurrentVisit) -> UndoneImport:
    """Take back the latest import that still stands, but no later write through the API."""
    return cast(UndoneImport, asdict(undo_import(visit.state.store, params.id)))
