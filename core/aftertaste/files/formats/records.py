"""Layouts whose records name their own fields: JSON, JSON Lines, Python literals and `key: value` blocks."""

import ast
import itertools
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import suppress

import polars as pl

from aftertaste.files.formats.source import Text, count_lines, unix_lines
from aftertaste.files.formats.table import (
    BATCH_CELLS,
    BATCH_CHARACTERS,
    FAULT,
    LINE,
    MAX_LINE_LENGTH,
    FileError,
    Table,
    check_width,
    cut_short,
    distinct_names,
    is_stump,
)

# A line number, the record or why it is malformed, and its size in the file.
type Record = tuple[int, dict[str, str] | str, int]

MAX_DEPTH = 8

_FIELD = re.compile(r"([A-Za-z_][\w/. -]{0,60}?) ?:(?:\s+(.*))?")
_FREE_TEXT = re.compile(r"(?i)text|summary|review$|comment|notes|description")
_PREAMBLE = re.compile(r"(?:\s|(?:#|//)[^\r\n]*+)*+")
_LIST_OF_OBJECTS = r'"(%s)"\s*:\s*\[(?=\s*\{)'
_BETWEEN = re.compile(r"[\s,]*")
# As MongoDB, DynamoDB and Firestore write them.
_TYPE_NAME = re.compile(r"\$\w+|S|N|SS|NS|BOOL|NULL|M|(?:string|integer|double|boolean|timestamp|reference|null)Value")
# DynamoDB, Django and Elasticsearch keep each record's fields under one key.
_ENVELOPES = ("Item", "fields", "_source")
_HALF_PAIR = re.compile("[\ud800-\udfff]")
_NOT_A_RECORD = "not a JSON or Python record"
_UNPARSABLE = (ValueError, SyntaxError, TypeError, RecursionError, MemoryError)


def read_records(text: Text, head: str, list_names: str) -> Table | None:
    """None if the text is in none of these layouts. `list_names` matches the key of the list wanted from a document."""
    lines = [line.strip() for line in itertools.islice(_filled_lines(head), 20)]
    first = len(preamble[0]) if (preamble := _PREAMBLE.match(head)) else 0
    if re.match(r"\[\s*[{\]]", head[first : first + 1000]):
        return _table(text, "JSON", _document(text, first + 1))
    if lines and lines[0].startswith("{"):
        one_a_line = len(lines) > 1 and any(_parse_line(line) for line in lines[:2] if len(line) <= MAX_LINE_LENGTH)
        start = re.search(_LIST_OF_OBJECTS % list_names, head, re.I) or re.search(_LIST_OF_OBJECTS % r"\w+", head)
        if not one_a_line and start:
            return _table(text, f'JSON, the list "{start[1]}"', _document(text, start.end(), wrapped=True))
        if lines[0].endswith("}") or one_a_line:
            literal = lines[0].startswith(("{'", "{u'"))
            return _table(text, "Python literals" if literal else "JSON Lines", _lines(text), html_entities=literal)
        return _table(text, "JSON", _document(text, first, listed=False))
    fields = [found[1] for line in lines if (found := _FIELD.fullmatch(line))]
    if len(set(fields)) >= 3 and len(fields) >= 0.8 * len(lines):
        return _table(text, "key: value blocks", _blocks(text), html_entities=True)
    return None


def _filled_lines(text: str) -> Iterator[str]:
    return (found[0] for found in re.finditer(r"(#|//)[^\r\n]*|\S[^\r\n]*", text) if not found[1])


def _table(text: Text, layout: str, records: Iterator[Record], html_entities: bool = False) -> Table:
    batches = _batches(text.name, records)
    if (first := next(batches, None)) is None:
        raise FileError(f"{text.name} holds no records.")
    columns = [name for name in first.columns if name not in (LINE, FAULT)]
    if not columns:
        raise FileError(
            f"{text.name} looks like {layout}, but line {first[LINE][0]:,} and those after it are not records."
        )
    return Table(text.name, layout, columns, itertools.chain([first], batches), html_entities=html_entities)


def _batches(name: str, records: Iterator[Record]) -> Iterator[pl.DataFrame]:
    keys: dict[str, object] = {}
    while True:
        rows: list[dict[str, str]] = []
        lines: list[int] = []
        faults: list[str | None] = []
        size = 0
        for line, record, length in records:
            lines.append(line)
            faults.append(record if isinstance(record, str) else None)
            rows.append({} if isinstance(record, str) else record)
            keys.update(rows[-1])
            check_width(name, len(keys))
            size += length
            if size >= BATCH_CHARACTERS or len(rows) * (len(keys) + 8) >= BATCH_CELLS:
                break
        if not rows:
            return
        columns = [
            pl.Series(column, [row.get(key) or None for row in rows], pl.String)
            for key, column in zip(keys, distinct_names(list(keys)), strict=True)
        ]
        yield pl.DataFrame([*columns, pl.Series(LINE, lines, pl.Int64), pl.Series(FAULT, faults, pl.String)])


def _flat(record: object, prefix: str = "", depth: int = 0) -> dict[str, str]:
    """Nested objects give `outer/inner` names, and lists stay JSON."""
    if not isinstance(record, dict) or depth > MAX_DEPTH:
        raise ValueError(_NOT_A_RECORD)
    fields: dict[str, str] = {}
    for key, value in record.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict):
            value = _unwrapped(value)
        if isinstance(value, str):
            fields[name] = value
        elif isinstance(value, dict):
            fields |= _flat(value, "" if name in _ENVELOPES else f"{name}/", depth + 1)
        elif isinstance(value, list | tuple):
            fields[name] = json.dumps(value)
        elif isinstance(value, bytes):
            fields[name] = value.decode()
        else:
            fields[name] = "" if value is None else str(value)
    return fields


def _unwrapped(value: object) -> object:
    """Databases export a value inside an object that names its type."""
    while isinstance(value, dict):
        keys = {str(key).lstrip("_"): key for key in value}
        if "seconds" in keys and keys.keys() <= {"seconds", "nanoseconds", "nanos"}:
            nanoseconds = value.get(keys.get("nanoseconds") or keys.get("nanos"), 0)
            return f"{value[keys['seconds']]}.{nanoseconds!s:0>9}"
        if "__type" in value or "$ref" in value:
            value = value.get("iso") or value.get("objectId") or value.get("$id")
        elif len(value) == 1 and _TYPE_NAME.fullmatch(kind := next(iter(keys))):
            value = None if kind == "NULL" else value[keys[kind]]
        else:
            break
    return value


def _checked(record: object, source: str) -> dict[str, str] | str:
    try:
        fields = _flat(record)
    except _UNPARSABLE:
        return _NOT_A_RECORD
    if ("\\u" in source or "\\U" in source) and any(map(_HALF_PAIR.search, [*fields, *fields.values()])):
        return "text holds half of a surrogate pair"
    return fields


def _decoder() -> json.JSONDecoder:
    # Numbers stay as written, so that a long id loses no digits.
    return json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)


def _parse_line(line: str, decoder: json.JSONDecoder | None = None) -> dict[object, object] | None:
    record = None
    if line.startswith("{") and (line := line.removesuffix(",")).endswith("}"):
        try:
            record = (decoder or _decoder()).decode(line)
        except _UNPARSABLE:
            with suppress(*_UNPARSABLE), warnings.catch_warnings(action="ignore"):
                record = ast.literal_eval(line)
    return record if isinstance(record, dict) else None


def _numbered_lines(text: Text) -> Iterator[tuple[int, str, bool]]:
    """Each line with its number, and whether the file stops in it with no line break."""
    for first, run in text.runs():
        *whole, rest = unix_lines(run).split("\n")
        for number, line in enumerate(whole, first):
            yield number, line.strip(), False
        if rest:
            yield first + len(whole), rest.strip(), True


def _lines(text: Text) -> Iterator[Record]:
    decoder = _decoder()
    for number, line, abrupt in _numbered_lines(text):
        # The published beer corpora end with an empty record.
        if line and line != "{}" and not line.startswith(("#", "//")):
            record = _parse_line(line, decoder)
            if record is None and abrupt:
                raise cut_short(text.name, f"it stops inside the record on line {number:,}")
            yield number, _checked(record, line), len(line)


def _document(text: Text, start: int, *, listed: bool = True, wrapped: bool = False) -> Iterator[Record]:
    """The objects from `start` on, decoded one at a time so that the document is never in memory whole."""
    decoder, blocks = _decoder(), text.blocks()
    buffer = next(blocks)
    line, counted, position = 1, 0, start
    while True:
        between = _BETWEEN.match(buffer, position)
        position = between.end() if between else position
        line, counted = line + count_lines(buffer[counted:position]), position
        if len(buffer) - position <= MAX_LINE_LENGTH and (more := next(blocks, "")):
            buffer, counted, position = buffer[position:] + more, 0, 0
            continue
        if position == len(buffer):
            if listed:
                raise cut_short(text.name, "its list is never closed")
            return
        if listed and buffer[position] == "]":
            break
        try:
            record, end = decoder.raw_decode(buffer, position)
        except _UNPARSABLE as error:
            fault = error.msg if isinstance(error, json.JSONDecodeError) else "nested too deeply"
            raise FileError(
                f"The record that starts on line {line:,} of {text.name} is not valid JSON ({fault}), is cut short,"
                f" or is longer than the limit of {MAX_LINE_LENGTH:,} characters."
            ) from None
        yield line, _checked(record, buffer[position:end]), end - position
        position = end
    tail = buffer[position + 1 :].strip()
    for block in blocks:
        tail = block.strip() or tail
    if wrapped and not tail.endswith("}"):
        raise cut_short(text.name, "its outer object is never closed")
    if tail and not wrapped:
        raise FileError(f"{text.name} goes on after its list closes on line {line:,}. Put all the records in one list.")


def _blocks(text: Text) -> Iterator[Record]:
    """A record ends where one of its fields comes round again, or at an empty line before a field seen earlier."""
    record: dict[str, str] = {}
    before: dict[str, str] = {}
    always: set[str] | None = None
    key, fault, start, size, after_gap, abrupt = "", "", 0, 0, False, False
    seen: set[str] = set()
    for number, line, abrupt in _numbered_lines(text):  # noqa: B007
        if not line or (line.startswith("#") and (after_gap or not record)):
            after_gap = True
            continue
        field = _FIELD.fullmatch(line)
        # Where fields are named like `review/text`, a line such as `Aroma: toffee` goes on with the review.
        if field and ("/" in field[1] or "/" not in key or field[1] in seen):
            key = field[1]
            if record and (key in record or (after_gap and key in seen)):
                yield start, fault or record, size
                always = set(record) if always is None else always & record.keys()
                before, record, size, fault = record, {}, 0, ""
            start = start if record else number
            record[key] = field[2] or ""
            seen.add(key)
            check_width(text.name, len(seen))
        elif record and _FREE_TEXT.search(key):
            record[key] += "\n" + line
        elif record and not after_gap:
            fault = "a line of the record is not `key: value`"
        after_gap, size = False, size + len(line) + 64
        if size > MAX_LINE_LENGTH:
            raise FileError(f"The record on line {start:,} of {text.name} is over {MAX_LINE_LENGTH:,} characters long.")
    if (
        abrupt
        and always
        and (not always <= record.keys() or ("time" in key.lower() and is_stump(record[key], [before.get(key, "")])))
    ):
        raise cut_short(text.name, f"it stops inside the record that starts on line {start:,}")
    if record:
        yield start, fault or record, size
