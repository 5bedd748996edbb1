"""A file's encoding, as chardet names it. Where chardet is unsure, the user has to say."""

import re
from pathlib import Path

lazy import chardet

from aftertaste.files.formats.table import FileError

_USUAL = "cp1252"
_CANDIDATES = (
    _USUAL, "cp1250", "cp1251", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874", "cp932", "cp949", "gb18030",
    "big5", "euc-jp", "koi8-r", "mac-roman", "utf-16", "utf-16-le", "utf-16-be", "utf-32",
)  # fmt: skip
# chardet is unsure where a rival has this share of its best confidence, or where that is low and from a few words.
_CLOSE, _LOW, _FEW_WORDS = 0.4, 0.2, 5
_BLOCK = 2**17
_MOST_BYTES = 2**20
_WORD = re.compile(rb"[\x40-\xff]+")


def encoding_of(path: Path, name: str, given: str | None) -> str:
    """`given` holds for all of an import's files, so one that is plainly UTF-8 is exempt."""
    words = _sample(path)
    # A stray byte in UTF-8 is an error on its line, and no reason to read all the other lines differently.
    valid = [word for word in words if b"\0" not in word and word.decode(errors="ignore").encode() == word]
    if given:
        return "utf-8" if words and len(valid) == len(words) and sum(map(len, words)) > 3 else given
    if 4 * len(valid) >= len(words) or any(word[:2].isalpha() for word in valid):
        return "utf-8"
    sample = b" ".join(words)
    readings: dict[str, tuple[str, float]] = {}
    for guess in chardet.detect_all(sample, ignore_threshold=True, include_encodings=_CANDIDATES):
        encoding = guess["encoding"] or "utf-8"
        readings.setdefault(sample.decode(encoding, "replace"), (encoding, guess["confidence"]))
    best, confidence = next(iter(readings.values()))
    close = [text for text, (_, each) in readings.items() if each >= _CLOSE * confidence]
    # Western names in several languages look faintly like any Latin encoding, so a close second place will do.
    if sample.decode(_USUAL, "replace") in close:
        return _USUAL
    if len(close) == 1 and (confidence >= _LOW or len(words) >= _FEW_WORDS):
        return best
    rival = readings[close[1]][0] if close[1:] else _USUAL
    word = max(words, key=lambda word: word.decode(best, "replace") != word.decode(rival, "replace"))[:40]
    choices = ", or ".join(f"{word.decode(each, 'replace')!r} with --encoding {each}" for each in (best, rival))
    raise FileError(f"{name} is not UTF-8, and its encoding is unclear. One word would be {choices}.")


def _sample(path: Path) -> list[bytes]:
    """The distinct words that are not ASCII, which ids and numbers would drown. In UTF-16, the start of the file."""
    lines = bytearray()
    with path.open("rb") as file:
        if (head := file.read(1000)).count(0) > 2 or head.startswith((b"\xff\xfe", b"\xfe\xff")):
            return [head]
        file.seek(0)
        while len(lines) < _MOST_BYTES and (block := file.read(_BLOCK) + file.readline(_BLOCK)):
            if not block.isascii():
                lines += b"".join(line for line in block.splitlines(keepends=True) if not line.isascii())
    return [word for word in dict.fromkeys(_WORD.findall(bytes(lines))) if not word.isascii()]
