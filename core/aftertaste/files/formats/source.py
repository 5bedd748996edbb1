"""A path or standard input as unpacked bytes, and as text in runs of whole lines."""

import codecs
import io
import re
import sys
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from aftertaste.files.formats.encoding import encoding_of
from aftertaste.files.formats.packing import Bytes, packing_of, unpacked
from aftertaste.files.formats.table import (
    BATCH_CHARACTERS,
    MAX_LINE_LENGTH,
    FileError,
    ReadOptions,
    no_room,
    scratch_folder,
    too_long,
)

# Ratings pack about 5 to 1. Past this ratio, a file of some size is a decompression bomb.
MAX_PACKING_RATIO = 200
ALWAYS_UNPACKED = 64 * 2**20

# A sample that was copied from a page, with its code fence.
_FENCED = re.compile(r"```\w*(\r?\n.*\n)```\s*", re.DOTALL)
_BLOCK = 2**17
_LINE_BREAK = re.compile("[\r\n]")


@dataclass(frozen=True)
class Source:
    name: str
    path: Path
    options: ReadOptions
    progress: Callable[[float], None]

    def head(self, size: int) -> bytes:
        with self.path.open("rb") as file:
            return file.read(size)

    def check_unpacked(self, size: int, packed: int) -> None:
        if size > self.options.max_bytes:
            raise FileError(f"{self.name} is larger than the limit of {self.options.max_bytes:,} bytes, unpacked.")
        if size > max(ALWAYS_UNPACKED, MAX_PACKING_RATIO * packed):
            raise FileError(f"{self.name} unpacks to more than {MAX_PACKING_RATIO} times its size, which is the limit.")


@contextmanager
def open_source(
    path: Path | str, name: str, options: ReadOptions, progress: Callable[[float], None]
) -> Iterator[Source]:
    """Pipes and packed files are copied to a temporary file, so a damaged one is refused before any row is read."""
    with ExitStack() as stack:
        source = Source(name, Path(path), options, progress)

        def copy(stream: Bytes, packed: int) -> Source:
            target = stack.enter_context(scratch_folder()) / "input"
            size = 0
            with no_room():
                file = stack.enter_context(target.open("wb", buffering=0))
            while block := stream.read(_BLOCK):
                source.check_unpacked(size := size + len(block), packed)
                with no_room():
                    while block:
                        block = block[file.write(block) :]
            file.close()
            return Source(name, target, options, progress)

        try:
            if str(path) == "-":
                source = copy(sys.stdin.buffer, options.max_bytes)
            elif not source.path.is_file():
                with source.path.open("rb") as pipe:
                    source = copy(pipe, options.max_bytes)
            size = source.path.stat().st_size
            source.check_unpacked(size, size)
            if kind := packing_of(source.head(16)):
                with unpacked(source.path, name, kind) as inside:
                    source = copy(inside, size) if inside else source
        except OSError as error:
            raise FileError(f"Cannot read {name}: {error.strerror}.") from None
        yield source


class Text:
    """A source's text. Line endings are left as they are, since a quoted one is part of its cell."""

    def __init__(self, source: Source) -> None:
        self.source, self.name = source, source.name
        self.encoding = encoding_of(source.path, source.name, source.options.encoding)

    def blocks(self) -> Generator[str]:
        size = max(self.source.path.stat().st_size, 1)
        try:
            with self.source.path.open("rb") as raw, io.TextIOWrapper(raw, self.encoding, newline="") as file:
                block = file.read(BATCH_CHARACTERS).lstrip("\ufeff")
                if fenced := _FENCED.fullmatch(block):
                    block = fenced[1]
                while block:
                    yield block
                    self.source.progress(raw.tell() / size)
                    block = file.read(BATCH_CHARACTERS)
        except UnicodeError:
            raise FileError(
                f"Line {self._undecodable_line():,} of {self.name} is not {self.encoding} text. Correct that line."
                " If the others are in another encoding too, name it with --encoding."
            ) from None
        except LookupError:
            raise FileError(f"There is no text encoding called {self.encoding!r}.") from None

    def runs(self) -> Iterator[tuple[int, str]]:
        """Runs of whole lines, each with the number of its first. Only the last can lack a line break."""
        line, rest = 1, ""
        for block in self.blocks():
            text = rest + block
            self._check_lengths(text, line)
            # A final \r may be half of \r\n.
            end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
            run, rest = text[:end], text[end:]
            if run:
                yield line, run
                line += count_lines(run)
        if rest:
            yield line, rest

    def _undecodable_line(self) -> int:
        decoder, line = codecs.getincrementaldecoder(self.encoding)(), 1
        with self.source.path.open("rb") as file:
            try:
                while block := file.read(_BLOCK) + file.readline(_BLOCK):
                    line += count_lines(decoder.decode(block))
            except UnicodeDecodeError as error:
                line += count_lines(error.object[: error.start].decode(self.encoding, "ignore"))
            except UnicodeError:  # UTF-16 with no byte-order mark
                pass
        return line

    def _check_lengths(self, text: str, line: int) -> None:
        start = 0
        while (stop := start + MAX_LINE_LENGTH + 1) <= len(text):
            if not _LINE_BREAK.search(text, start, stop):
                raise too_long(self.name, line + count_lines(text[:start]))
            start = max(text.rfind("\n", start, stop), text.rfind("\r", start, stop)) + 1


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def count_lines(text: str) -> int:
    return unix_lines(text).count("\n")
