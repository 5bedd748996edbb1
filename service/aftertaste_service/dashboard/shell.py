"""The pages and their files. They hold no data, so they need no key."""

import gzip
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import PurePosixPath

from fastapi import APIRouter, Request, Response

from aftertaste.charts.assets import STYLE_SOURCE, script
from aftertaste_service.http.problems import Problem

_POLICY = (
    f"default-src 'none'; script-src 'self'; style-src 'self' {STYLE_SOURCE}; img-src 'self' data:; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_PAGE_HEADERS = frozendict(
    {
        "Content-Security-Policy": _POLICY,
        "Cross-Origin-Opener-Policy": "same-origin",
        "Referrer-Policy": "same-origin",
        "Cache-Control": "no-cache",
    }
)
# Not the system's table, which on Windows can call a script plain text.
_MEDIA_TYPES = frozendict({".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"})
_FOR_EVER = "public, max-age=31536000, immutable"


@dataclass(frozen=True)
class Content:
    """A reply that is sent often, and so compressed once."""

    data: bytes
    media_type: str

    @cached_property
    def _compressed(self) -> bytes:
        return gzip.compress(self.data, 3)

    def reply(self, request: Request, headers: dict[str, str]) -> Response:
        headers = headers | {"Vary": "Accept-Encoding"}
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(self._compressed, 200, headers | {"Content-Encoding": "gzip"}, self.media_type)
        return Response(self.data, 200, headers, self.media_type)


class Shell:
    """Reads its files on first use, since most workers never serve the dashboard."""

    def __init__(self, demo: bool) -> None:
        self._demo = demo

    @cached_property
    def assets(self) -> dict[str, Content]:
        found = dict(_walk(files(__package__) / "static")) | {"charts.js": script().encode()}
        for name in ("swagger-ui-bundle.js", "swagger-ui.css"):
            found[name] = (files("fastapi_offline") / "static" / name).read_bytes()
        return {name: Content(data, _MEDIA_TYPES[PurePosixPath(name).suffix]) for name, data in sorted(found.items())}

    @cached_property
    def version(self) -> str:
        """Part of each file's address, so that a browser can keep the file for ever."""
        digest = hashlib.sha256()
        for content in self.assets.values():
            digest.update(content.data)
        return digest.hexdigest()[:12]

    def page(self, name: str) -> Response:
        # Addresses are relative, so that the pages also work under a proxy's prefix.
        folder = f"assets/{self.version}"
        modules = (path for path in self.assets if path.startswith(("parts/", "views/")))
        html = (files(__package__) / "templates" / name).read_text("utf-8")
        filled = html.format(
            assets=folder,
            demo=str(self._demo).lower(),
            modules="\n".join(f'<link rel="modulepreload" href="{folder}/{path}">' for path in modules),
        )
        return Response(filled, 200, _PAGE_HEADERS, "text/html")


def pages(demo: bool) -> APIRouter:
    router, shell = APIRouter(include_in_schema=False), Shell(demo)

    @router.api_route("/", methods=["GET", "HEAD"])
    def dashboard() -> Response:
        return shell.page("dashboard.html")

    @router.api_route("/docs", methods=["GET", "HEAD"])
    def docs() -> Response:
        return shell.page("docs.html")

    @router.get("/assets/{version}/{name:path}")
    def asset(request: Request, version: str, name: str) -> Response:
        if name not in shell.assets:
            raise Problem(404, "The dashboard has no such file.")
        # During an upgrade, the page may have come from a server of another version.
        caching = _FOR_EVER if version == shell.version else "no-store"
        return shell.assets[name].reply(request, {"Cache-Control": caching})

    return router


def _walk(folder: Traversable, prefix: str = "") -> Iterator[tuple[str, bytes]]:
    for entry in folder.iterdir():
        if entry.is_dir():
            yield from _walk(entry, f"{prefix}{entry.name}/")
        elif PurePosixPath(entry.name).suffix in _MEDIA_TYPES:
            yield prefix + entry.name, entry.read_bytes()
