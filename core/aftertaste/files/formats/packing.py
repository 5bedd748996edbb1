"""Compressed files and archives that hold one file."""

import bz2
import gzip
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import ExitStack, contextmanager
from io import BufferedIOBase
from pathlib import Path
from typing import IO

from aftertaste.files.formats.table import FileError, cut_short

type Bytes = IO[bytes] | BufferedIOBase

_SIGNATURES = frozendict(
    {
        "gzip": rb"\x1f\x8b",
        "bzip2": rb"BZh[1-9](?:1AY&SY|\x17rE8P\x90)",
        "xz": rb"\xfd7zXZ\0",
        "zstd": rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        "zip": rb"PK\x03\x04|PK\x05\x06",
    }
)
_STREAMS: frozendict[str, Callable[[Path], Bytes]] = frozendict(
    gzip=gzip.GzipFile, bzip2=bz2.BZ2File, xz=lzma.LZMAFile, zstd=zstd.ZstdFile
)
# What macOS and Windows add to an archive by themselves.
_CLUTTER = re.compile(r"(^|/)(__MACOSX/|\.DS_Store$|\._|Thumbs\.db$|desktop\.ini$)")
_DAMAGE = (zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile, OSError, ValueError, RuntimeError)
_SHOWN_MEMBERS = 10


def packing_of(start: bytes) -> str | None:
    return next((kind for kind, signature in _SIGNATURES.items() if re.match(signature, start)), None)


@contextmanager
def unpacked(path: Path, name: str, kind: str) -> Iterator[Bytes | None]:
    """The one file inside, or None for a workbook, which is a zip archive too."""
    try:
        with ExitStack() as stack:
            if kind != "zip":
                stack.callback((stream := _STREAMS[kind](path)).close)
                yield stream
                return
            archive = stack.enter_context(zipfile.ZipFile(path))
            members = [each for each in archive.namelist() if not each.endswith("/") and not _CLUTTER.search(each)]
            if "xl/workbook.xml" in members:
                yield None
            elif len(members) == 1:
                yield stack.enter_context(archive.open(members[0]))
            else:
                listed = ", ".join(members[:_SHOWN_MEMBERS]) + (", ..." if len(members) > _SHOWN_MEMBERS else "")
                raise FileError(f"{name} is a zip archive of {len(members):,} files ({listed}). Unpack the one wanted.")
    except EOFError:
        raise cut_short(name, f"its {kind} stream has no end") from None
    except _DAMAGE as error:
        raise FileError(f"Cannot unpack {name} as {kind}; it may be damaged or cut short: {error}.") from None
