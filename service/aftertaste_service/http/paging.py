"""Pages of lists that are worked out afresh for each request.

A cursor holds how many items were shown and a checksum of which. The next page is served if the list still begins with
those very items, so there is never a repeat or a gap, and a cursor outlives changes that do not touch them.
"""

import struct
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, PlainValidator, WithJsonSchema, field_validator

from aftertaste.model.kernels.arrays import Nums
from aftertaste.queries.rows import Listing
from aftertaste.values import EARLIEST, LATEST
from aftertaste_service.http import limits
from aftertaste_service.http.inputs import At, Limit, Params, moment
from aftertaste_service.http.problems import Problem

BAD_CURSOR = "Pass the `next` of the page before, unchanged."
_LAYOUT = struct.Struct("<IIqq")


# Not a tuple, which FastAPI would take for a parameter that repeats.
@dataclass(frozen=True)
class Position:
    shown: int
    checksum: int
    at: int  # the first page's moment, so that the passing of time does not reorder the list
    shown_revision: int  # the user's at the first page, so that reporting a page as shown does not either


def _parse(text: Any) -> Position:
    try:
        position = Position(*_LAYOUT.unpack(bytes.fromhex(str(text))))
    except ValueError, struct.error:
        raise ValueError(BAD_CURSOR) from None
    if not EARLIEST <= position.at <= LATEST:
        raise ValueError(BAD_CURSOR)
    return position


class Page(Params):
    limit: Limit = 10
    cursor: Annotated[Position, PlainValidator(_parse), WithJsonSchema({"type": "string"})] | None = Field(
        None, description="The `next` of the page before."
    )

    @property
    def reach(self) -> int:
        """How much of the list `page` needs: one more than this page ends at."""
        return (self.cursor.shown if self.cursor else 0) + self.limit + 1

    def page[Row](self, listing: Listing[Row], at: int = 0, shown_revision: int = 0) -> tuple[list[Row], str | None]:
        """This page's rows, and the cursor of the next page."""
        items = listing.items
        shown = self.cursor.shown if self.cursor else 0
        if self.cursor and (len(items) < shown or _checksum(items[:shown]) != self.cursor.checksum):
            raise Problem(410, "Cursor expired: the list has changed since the last page. Start again with no cursor.")
        end = shown + self.limit
        cursor = _LAYOUT.pack(end, _checksum(items[:end]), at, shown_revision).hex() if len(items) > end else None
        return listing.rows(slice(shown, end)), cursor


class ShallowPage(Page):
    """Of a list that costs more the further down it goes."""

    @field_validator("cursor")
    @classmethod
    def _within_depth(cls, cursor: Position | None) -> Position | None:
        if cursor and cursor.shown > limits.DEPTH:
            raise ValueError(f"A ranked list can be paged {limits.DEPTH:,} items deep.")
        return cursor


class RankedPage(ShallowPage):
    """Of a list that also depends on the moment."""

    at: At = None

    def moment(self) -> int:
        return self.cursor.at if self.cursor and self.at is None else moment(self.at)


def _checksum(items: Nums) -> int:
    return hash(frozenset(items.tolist())) % 2**32  # unlike that of text, the same in every process
