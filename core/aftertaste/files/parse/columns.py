"""Which column plays which role, from the columns' names or as the user says."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.table import FileError, Table, plain_name

ASPECT = "aspect."

_IN_ORDER = ("user", "item", "rating", "time")
# A spreadsheet dates a bare time of day at the end of 1899.
CLOCK = r"^(?:1899-12-3\d )?(\d{1,2}:\d\d.*)"
_NO_TIME = (
    "Levels come from the order of each person's ratings, so times are needed. If row order is time order, say so with"
    " --row-order."
)
_SHOWN_COLUMNS = 40


@dataclass(frozen=True)
class Role:
    """`tiers` hold `|`-separated names, best first. Two columns in the best tier that matches are ambiguous."""

    name: str
    tiers: tuple[str, ...]
    required: bool = True
    # Whether ambiguity stops the reading, even though the role could go unfilled. If not, the first name listed wins.
    careful: bool = True


_THINGS = (
    "item product movie film beer wine book recipe food game anime business restaurant whisky coffee album song track"
)
_PEOPLE = "user usr reviewer member customer author rater profile person taster"


def _each(pattern: str, words: str) -> str:
    return "|".join(pattern.format(word) for word in words.split())


_ITEM_IDS = "|".join([_each("{0} id|{0} {0} id|{0} no|{0} number", _THINGS), "asin|isbn|sku|iid"])
_ITEM_WORDS = _each("{}", _THINGS)
_ITEM_NAMES = _each("{0} name|{0} title", _THINGS)
_CATEGORIES = Role(
    "categories",
    (
        "categories|category|genres|genre|" + _each("{0} category|{0} categories|{0} genre|{0} genres", _THINGS),
        "style name|category name|beer style|wine variant|wine variety|wine type|variety|varietal|cuisine|style",
    ),
    required=False,
    careful=False,
)

RATING_ROLES = (
    Role(
        "user",
        (
            _each("{0} id|review {0} id", _PEOPLE) + "|uid|user user id",
            _each("{}", _PEOPLE),
            _each("{0} name|review {0} name", _PEOPLE) + "|user profile name|user user name|login|handle|nickname",
        ),
    ),
    Role("item", (_ITEM_IDS, "parent asin|imdb id|tmdb id", _ITEM_WORDS, _ITEM_NAMES, "title")),
    Role(
        "rating",
        (
            "rating|ratings|user rating|your rating|my rating|review rating|overall rating|star rating|rating value",
            "overall|review overall|score|review score|overall score|rating score|points|review points|stars",
        ),
    ),
    Role(
        "time",
        (
            "timestamp|unix review time|review time unix|unix time|unix timestamp|rating timestamp|epoch|ts",
            "review time|review date|rating time|rating date|rated at|rated on|reviewed at|date rated|date reviewed",
            "time|date|datetime|time utc|date utc|timestamp utc|timestamp ms",
            "created at|created on|created|date created|posted at|submitted at|date added|when|day",
            "updated at",
        ),
    ),
    Role("name", (_ITEM_NAMES,), required=False, careful=False),
    _CATEGORIES,
    Role("text", ("review text|text|review body|review|comment|comments|body|notes",), required=False, careful=False),
    Role(
        "helpful",
        ("helpful|review helpfulness|helpfulness|helpfulness numerator|helpful votes|helpful vote",),
        required=False,
        careful=False,
    ),
    Role("votes", ("votes|total votes|helpfulness denominator",), required=False, careful=False),
    Role("aspects", ("aspects",), required=False),
    Role("clock", ("time of day",), required=False),
)

ASPECTS = ("appearance", "aroma", "feel", "flavor", "flavour", "look", "mouthfeel", "palate", "smell", "taste")

ITEM_ROLES = (
    Role("item", (_ITEM_IDS, "id", "parent asin|imdb id|tmdb id", _ITEM_WORDS, f"{_ITEM_NAMES}|name|title")),
    Role("name", (f"{_ITEM_NAMES}|name|title|label|{_ITEM_WORDS}",), required=False, careful=False),
    Role("categories", (*_CATEGORIES.tiers, "main category|type|tags"), required=False, careful=False),
    Role("hidden", ("hidden|is hidden",), required=False),
)

# The headers that `export` writes. Under these alone, an apostrophe before a formula sign is taken off again.
EXPORTED_RATINGS = ["user", "item", "rating", "time", "aspects", "text", "helpful", "votes"]
EXPORTED_ITEMS = ["item", "name", "categories", "hidden"]


class ColumnsError(FileError):
    """The user has to say which column is which."""

    def __init__(self, message: str, columns: Sequence[str]) -> None:
        super().__init__(message)
        self.columns = list(columns)


def vocabulary(roles: Iterable[Role]) -> set[str]:
    return {plain_name(name) for role in roles for tier in role.tiers for name in tier.split("|")}


def parse_columns(text: str | None) -> dict[str, str]:
    given = {}
    for pair in filter(str.strip, (text or "").split(",")):
        role, equals, column = pair.partition("=")
        if not equals:
            raise AftertasteError(f"Write columns as ROLE=COLUMN,..., such as user=usr,item=beer; got {pair!r}.")
        given[role.strip().lower()] = column.strip()
    return given


def match_columns(
    table: Table, roles: Sequence[Role], given: Mapping[str, str] | None = None, flag: str = "--columns"
) -> dict[str, str]:
    """The column of each role that has one. `given` holds names or positions from 1; an empty one drops the role."""
    given = given or {}
    if unknown := [name for name in given if name not in {role.name for role in roles}]:
        raise AftertasteError(f"{flag} has no role {unknown[0]!r}. Use: {', '.join(role.name for role in roles)}.")
    found = {role: _named_column(table, str(column), flag) for role, column in given.items() if column}
    problems: dict[str, tuple[str, str]] = {}
    for role in roles:
        if role.name in given and (given[role.name] or not role.required):
            continue
        free = [column for column in table.columns if column not in found.values()]
        matches = next(filter(None, (_matches(tier, free) for tier in role.tiers)), [])
        if len(matches) > 1 and role.careful:
            choices = " or ".join(map(repr, matches))
            problems[role.name] = f"The {role.name} could be {choices}.", matches[0].rstrip("'")
        elif matches:
            found[role.name] = matches[0]
        elif role.required:
            problems[role.name] = f"No column is clearly the {role.name}.", "COLUMN"
    if problems:
        settled = {**given, **{role: column for role, (_, column) in problems.items()}}
        setting = shlex.quote(",".join(f"{role}={column}" for role, column in settled.items()))
        reasons = " ".join(reason for reason, _ in problems.values())
        raise columns_error(table, reasons, f"Say which with {flag} {setting}")
    required = [found[role.name] for role in roles if role.required]
    if len(set(required)) < len(required):
        raise columns_error(table, "One column is given two roles.", f"Correct {flag}.")
    return {role.name: found[role.name] for role in roles if role.name in found}


def map_ratings(table: Table, sample: pl.DataFrame, named: Mapping[str, str], row_order: bool) -> dict[str, str]:
    """The column of each role in a ratings file, aspects included. `named` is what the user said."""
    given = {role: column for role, column in named.items() if not role.startswith(ASPECT)}
    if not table.has_header:
        given = _by_position(table, sample, given)
    elif "time" not in given:
        given = _date_and_clock(table, sample) | given
    roles = [replace(role, required=False) if role.name == "time" else role for role in RATING_ROLES]
    found = match_columns(table, roles, given | {"time": ""} if row_order else given)
    if "time" not in found and not row_order:
        raise columns_error(table, f"No column is clearly the time. {_NO_TIME}", "Or name it: --columns time=COLUMN")
    if "helpful" not in found:
        found.pop("votes", None)
    free = [column for column in table.columns if column not in found.values()]
    if not found.keys() & {"name", "text"}:
        # Beside a review, a title is the review's own.
        found.update(("name", column) for column in free if plain_name(column) == "title")
    aspects = {ASPECT + aspect: column for column in free if (aspect := _aspect_of(column))}
    for role, column in named.items():
        if role.startswith(ASPECT):
            aspects[role] = column and _named_column(table, column, "--columns")
    return found | {role: column for role, column in aspects.items() if column}


def columns_error(table: Table, problem: str, remedy: str) -> ColumnsError:
    shown = ", ".join(repr(column[:60]) for column in table.columns[:_SHOWN_COLUMNS])
    more = ", ..." if len(table.columns) > _SHOWN_COLUMNS else ""
    columns = "these columns" if table.has_header else "no header, so its columns are numbered"
    return ColumnsError(
        f"{problem} {table.name} ({table.layout}) has {columns}: {shown}{more}. {remedy}", table.columns
    )


def _matches(tier: str, columns: Sequence[str]) -> list[str]:
    plain = [(plain_name(column), column) for column in columns]
    return [
        column for name in dict.fromkeys(map(plain_name, tier.split("|"))) for each, column in plain if each == name
    ]


def _named_column(table: Table, name: str, flag: str) -> str:
    if name in table.columns:
        return name
    if len(alike := [column for column in table.columns if plain_name(column) == plain_name(name)]) == 1:
        return alike[0]
    if name.isdecimal() and len(name) < 5 and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise columns_error(table, f"There is no column {name!r}.", f"Correct {flag}.")


def _by_position(table: Table, sample: pl.DataFrame, given: dict[str, str]) -> dict[str, str]:
    taken = {_named_column(table, column, "--columns") for column in given.values() if column}
    free = [column for column in table.columns if column not in taken]
    assumed = dict(zip((role for role in _IN_ORDER if role not in given), free, strict=False))
    if any(sample[column].count() for column in table.columns[len(_IN_ORDER) :]) and assumed.keys() & {
        "user",
        "item",
        "rating",
    }:
        raise columns_error(
            table,
            "There are too many columns to guess.",
            "Name them, like this: --columns user=1,item=2,rating=3,time=4",
        )
    note = f"{table.name} has no header, so its columns were taken in the order {', '.join(assumed)}."
    if assumed and note not in table.notes:
        table.notes.append(note)
    return assumed | given


def _date_and_clock(table: Table, sample: pl.DataFrame) -> dict[str, str]:
    """Spreadsheets often keep the date in one column and the time of day in the next."""
    named = {plain_name(column): column for column in table.columns}
    if "date" in named and "time" in named:
        cells = sample[named["time"]].drop_nulls().cast(pl.String)
        if 2 * cells.str.contains(CLOCK).sum() >= len(cells):
            return {"time": named["date"], "clock": named["time"]}
    return {}


def _aspect_of(column: str) -> str | None:
    if labelled := re.fullmatch(r"(?i)aspects?[/._: ]+(.+)", column):
        return labelled[1]
    name = re.sub("^(review|rating)|(rating|score)$", "", plain_name(column))
    return name if name in ASPECTS else None
