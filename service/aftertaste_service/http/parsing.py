"""From a JSON body to its model, a few rows at a time.

Parsed whole, a body takes up to a hundred times its size before anything has looked at it. Here only rows that have
proved valid are kept, so a wrong body costs little more than its bytes.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from typing import Annotated, Any, get_args, get_origin

from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from aftertaste_service.http import limits
from aftertaste_service.http.problems import Problem, invalid, refused

_VALUES_AT_ONCE = 2_000
_BYTES_AT_ONCE = 2**18
_LONGEST_TEXT = 12 * limits.REVIEW + 2  # in bytes, if each character is written as two escapes
_TEXT = re.compile(rb'"(?:[^"\\]++|\\.)*+"', re.DOTALL)
# Up to the next bracket or comma outside text. The group is empty at the end, or at a quote that is never closed.
_MARK = re.compile(rb'(?:[^][{},"]++|%b)*+([][{},]?)' % _TEXT.pattern, re.DOTALL)


@dataclass
class _Batch:
    """A field that is a list of rows."""

    name: str
    adapter: TypeAdapter[list[BaseModel]]
    most: int
    rows: list[BaseModel] = field(default_factory=list)

    def add(self, text: bytes, offset: int) -> None:
        """`text` is some whole rows, which begin at `offset` in the body."""
        if not (rows := _load(b"[%b]" % text, offset - 1)):
            raise _malformed("Expecting value", offset)
        if len(self.rows) + len(rows) > self.most:
            raise invalid(f"body.{self.name}", f"A batch may have {self.most:,} rows at most.")
        try:
            self.rows += self.adapter.validate_python(rows)
        except ValidationError as error:
            found = error.errors(include_input=False)
            moved = (each | {"loc": (len(self.rows) + int(each["loc"][0]), *each["loc"][1:])} for each in found)
            raise refused(moved, "body", self.name) from None


def parse[Model: BaseModel](body: bytes, model: type[Model]) -> Model:
    if len(body) <= _BYTES_AT_ONCE and sum(map(body.count, b",[{")) <= min(limits.VALUES, limits.BODY_VALUES):
        with suppress(ValidationError):  # What follows says better what is wrong.
            return model.model_validate_json(body)
    rest, batches = _take_rows(body, model)
    document = _load(rest, len(body) - len(rest))
    for name, batch in batches.items():
        if isinstance(document[name], list):
            document[name][:1] = batch.rows
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise refused(error.errors(include_input=False), "body") from None


def _take_rows(body: bytes, model: type[BaseModel]) -> tuple[bytes, dict[str, _Batch]]:
    """Validates all but the last few rows of each batch. Returns the body with a 0 in their place, and those rows."""
    kept: list[bytes] = []
    batches: dict[str, _Batch] = {}
    batch, unread, first_row, values, values_before = None, 0, 0, 0, 0
    for count, (mark, depth, after, place) in enumerate(_marks(body)):
        if count == limits.BODY_VALUES:
            raise Problem(413, f"A body may hold {limits.BODY_VALUES:,} values at most. Send it in parts.")
        if (values := values + 1) > limits.VALUES:
            raise invalid(
                "body", f"A batch may have {limits.BATCH:,} rows at most, and anything else {limits.VALUES:,} values."
            )
        if depth == 1:
            batch = None
        elif depth == 2 and mark == b"[":
            name = _name(body, after, place)
            batches.pop(name, None)  # as in any JSON, the last of a name counts
            if name in (kinds := _batch_fields(model)):
                batch, first_row, values_before = _Batch(name, *kinds[name]), place + 1, values
        elif batch and depth == 2 and mark == b",":
            if values - values_before < _VALUES_AT_ONCE and place - first_row < _BYTES_AT_ONCE:
                continue
            if not batch.rows:
                kept += body[unread:first_row], b"0,"
                batches[batch.name] = batch
            batch.add(body[first_row:place], first_row)
            unread = first_row = place + 1
            values = values_before
    return b"".join([*kept, body[unread:]]), batches


def _marks(body: bytes) -> Iterator[tuple[bytes, int, int, int]]:
    """Each comma and opening bracket, how deep it leaves the text, where what leads up to it begins, and its place."""
    depth = 0
    for found in _MARK.finditer(body):
        (after, end), mark = found.span(), found[1]
        if end - after > _LONGEST_TEXT and any(
            text.end() - text.start() > _LONGEST_TEXT for text in _TEXT.finditer(body, after, end)
        ):
            raise invalid("body", f"No text may be longer than {limits.REVIEW:,} characters.")
        if mark in b"]}":
            if not mark or (depth := depth - 1) <= 0:
                return  # the parser goes no further either
            continue
        if mark != b"," and (depth := depth + 1) > limits.NESTING:
            raise invalid("body", f"JSON may be nested {limits.NESTING} deep at most.")
        yield mark, depth, after, end - 1


def _name(body: bytes, start: int, end: int) -> str:
    """Of the field whose value begins at `end`, if there is one."""
    found = _TEXT.search(body, start, end)
    return str(_load(found[0], found.start())) if found else ""


@cache
def _batch_fields(model: type[BaseModel]) -> dict[str, tuple[TypeAdapter[list[BaseModel]], int]]:
    found = {}
    for name, info in model.model_fields.items():
        kind: Any = info.annotation
        if get_origin(kind) is list and isinstance(row := get_args(kind)[0], type) and issubclass(row, BaseModel):
            most = min(getattr(rule, "max_length", limits.BATCH) for rule in [None, *info.metadata])
            found[info.alias or name] = TypeAdapter[list[BaseModel]](Annotated[kind, Field(fail_fast=True)]), most
    return found


def _load(text: bytes, offset: int) -> Any:
    try:
        return json.loads(text.decode("utf-8-sig"))
    except json.JSONDecodeError as error:
        raise _malformed(error.msg, offset + len(error.doc[: error.pos].encode())) from None
    except UnicodeDecodeError as error:
        raise _malformed(error.reason, offset + error.start) from None
    except ValueError:
        raise invalid("body", "A number has too many digits.") from None


def _malformed(cause: str, place: int) -> Problem:
    return invalid("body", f"This is not JSON in UTF-8, near byte {place:,}: {cause}.")
