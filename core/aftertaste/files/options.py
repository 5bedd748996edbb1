"""What a user can say about a file that it does not say itself, and what the site already knows."""

import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from aftertaste.files.formats.table import ReadOptions
from aftertaste.files.parse.times import DateOrder
from aftertaste.model.data.scale import Scale

_SAMPLED_IDS = 2_000
_SWITCHES = "row-order|overwrite|widen"
_SETTINGS = (
    "(?:item-|event-)?(?:columns|sheet)|scale|dates|encoding|user|anonymous|unrated|category-separator|event-kind"
    "|items|events"
)
# A value is quoted, or is one word that no sentence would go on with.
_FLAG = re.compile(
    rf"(?<![\w'-])--(?:(?P<switch>{_SWITCHES})|(?P<name>{_SETTINGS})"
    r"(?: (?P<value>(?:'[^']*'|\"'\")+|(?!(?:names|sets|makes|or|and)\b)[^\s']*[^\s',.;)]))?)(?![\w-])"
)


@dataclass(frozen=True, kw_only=True)
class ImportOptions(ReadOptions):
    columns: Mapping[str, str] = field(default_factory=dict)
    item_columns: Mapping[str, str] = field(default_factory=dict)
    event_columns: Mapping[str, str] = field(default_factory=dict)
    item_sheet: str | None = None
    event_sheet: str | None = None
    event_kind: str | None = None
    scale: Scale | None = None
    widen: bool = False
    unrated: str | None = None
    dates: DateOrder | None = None
    row_order: bool = False
    user: str | None = None
    anonymous: Sequence[str] | None = None
    category_separator: str | None = None


@dataclass(frozen=True)
class Site:
    """Each function takes ids, and answers for those that it knows something about."""

    scale: Scale | None = None
    erased_until: Callable[[Sequence[str]], Mapping[str, int]] = lambda ids: {}
    merged_users: Callable[[Sequence[str]], Mapping[str, str]] = lambda ids: {}
    merged_items: Callable[[Sequence[str]], Mapping[str, str]] = lambda ids: {}
    known_items: Callable[[Sequence[str]], Sequence[str]] = lambda ids: ()
    known_users: Callable[[Sequence[str]], Sequence[str]] = lambda ids: ()
    # The placement of a `list` token and whether it was the control group's; None if the site did not make it.
    origin: Callable[[str], tuple[str, bool] | None] = lambda token: ("", False)
    # The items of the file that is being read beside this one.
    listed: pl.Series = field(default_factory=lambda: pl.Series(dtype=pl.String))

    def share_known(self, items: pl.Series) -> float:
        """Of these ids, how many the items file or the site has."""
        some = items.gather_every(len(items) // _SAMPLED_IDS + 1)
        unlisted = some.filter(~some.is_in(self.listed.implode())).to_list()
        return (
            len(some) - len(unlisted) + len(self.known_items([each for each in unlisted if "\0" not in each]))
        ) / max(len(some), 1)


def restate(message: str, spell: Callable[[str, str | bool | None], str]) -> str:
    """Messages name the command's flags. `spell(name, value)` writes one as another interface takes it."""

    def spelled(flag: re.Match[str]) -> str:
        value = flag["value"] and (shlex.split(flag["value"])[0] if flag["value"][0] == "'" else flag["value"])
        return spell((flag["switch"] or flag["name"]).replace("-", "_"), True if flag["switch"] else value)

    return _FLAG.sub(spelled, message)
