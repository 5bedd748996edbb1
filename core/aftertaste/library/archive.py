"""A fitted model as one .npz file: numeric arrays and a JSON header, so that opening one runs no code."""

import json
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from aftertaste.errors import AftertasteError
from aftertaste.files.writing import draft_of
from aftertaste.library.users import Users
from aftertaste.model.data.events import CommunityEvents
from aftertaste.model.data.ratings import History
from aftertaste.model.outlook.forecasts import Outlook
from aftertaste.model.settings import FORMAT_VERSION
from aftertaste.model.snapshot import Snapshot
from aftertaste.queries.catalogue import Catalogue

_ARCHIVE_VERSION = 1
_SNAPSHOT = "snapshot."
_EVENTS = "events."


@dataclass(frozen=True)
class Fitted:
    """`training` is what the fit reported, as plain values."""

    snapshot: Snapshot
    outlook: Outlook
    catalogue: Catalogue
    users: Users
    training: dict[str, Any]


def write_archive(path: Path, fitted: Fitted) -> None:
    header = {
        "archive_version": _ARCHIVE_VERSION,
        "snapshot_version": FORMAT_VERSION,
        "item_ids": fitted.catalogue.ids,
        "item_names": fitted.catalogue.names,
        "item_attributes": fitted.catalogue.attributes,
        "user_ids": fitted.users.ids,
        "outlook": fitted.outlook.to_json(),
        "training": fitted.training,
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
        "hidden": ~fitted.catalogue.visible,
        "starts": fitted.users.starts,
        **fitted.users.ratings._asdict(),
        **{_EVENTS + name: array for name, array in vars(fitted.users.events).items()},
        **{_SNAPSHOT + name: array for name, array in fitted.snapshot.to_arrays().items()},
    }
    with draft_of(path) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def read_archive(path: Path) -> Fitted:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            header = json.loads(archive["header"].tobytes())
            if header["archive_version"] > _ARCHIVE_VERSION or header["snapshot_version"] > FORMAT_VERSION:
                raise AftertasteError(f"{path} was saved by a newer release of Aftertaste. Upgrade to open it.")
            snapshot, ids, user_ids = (
                Snapshot.from_arrays(_part(archive, _SNAPSHOT)),
                header["item_ids"],
                header["user_ids"],
            )
            # The first release saved neither attributes nor events.
            attributes, logged = header.get("item_attributes") or [{}] * len(ids), _part(archive, _EVENTS)
            events = CommunityEvents(**logged) if logged else CommunityEvents.none(len(user_ids))
            items = Catalogue.of(ids, header["item_names"], archive["hidden"], snapshot.model.categories, attributes)
            users = Users(user_ids, archive["starts"], History(*(archive[name] for name in History._fields)), events)
            return Fitted(snapshot, Outlook.from_json(header["outlook"]), items, users, header["training"])
    except OSError as error:
        raise AftertasteError(f"Cannot read {path}: {error.strerror or error}.") from None
    except zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError:
        raise AftertasteError(f"{path} is damaged, or is not a model saved by Aftertaste.") from None


def _part(archive: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): archive[name] for name in archive if name.startswith(prefix)}
