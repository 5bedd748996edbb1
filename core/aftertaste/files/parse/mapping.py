"""The columns of a file of ratings or events: by their names, and where those say too little, by their first rows."""

import re
from collections.abc import Callable, Sequence

import polars as pl

from aftertaste.files.formats.table import Table, plain_name
from aftertaste.files.parse import cells
from aftertaste.files.parse.columns import candidates, likeliest_columns, named_column
from aftertaste.files.parse.doubts import Doubts
from aftertaste.files.parse.roles import ASPECT, ASPECTS, EVENT_ROLES, ITEM_NAMES, PLAIN_ITEMS, THINGS, Role
from aftertaste.files.parse.times import TimeStyle, read_times
from aftertaste.values import HOUR

# The share of these ids that the items file or the site already has.
type KnownItems = Callable[[pl.Series], float]

# A spreadsheet dates a bare time of day at the end of 1899.
CLOCK = r"^(?:1899-12-3\d )?(\d{1,2}:\d\d.*)"

_IN_ORDER = ("user", "item", "rating", "kind", "time")
_KIND = EVENT_ROLES[2]
_NO_TIME = "Levels come from the order of each person's ratings. If there are no times, and row order is time order,"
_A_TIME = r"(?i)^(?:[5-9]\d{8}|1\d{9}(?:\d{3})?)(?:\.\d+)?$|\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|\d.*[a-z]{3}.* \d{4}\b"
# Addresses, `u17` and Amazon's reviewers; then `b17`, IMDb's titles, Amazon's products and ISBNs.
_LIKE_USERS = r"^(?:\S+@\S+|(?i:u|usr|user|member|customer)[-_ ]?\d+|A[0-9A-Z]{9,})$"
_LIKE_ITEMS = rf"^(?:(?i:i|b|tt|sku|{THINGS.replace(' ', '|')})[-_ ]?\d+|B0[0-9A-Z]{{8,}}|\d{{9}}X)$"
_SAMPLE_ROWS = 20_000


def map_columns(
    roles: Sequence[Role], sample: pl.DataFrame, row_order: bool, doubts: Doubts, known: KnownItems
) -> dict[str, str]:
    """The column of each role, aspects included. With doubts, it is the likeliest one, and a role may lack one."""
    table, named = doubts.table, doubts.given
    sample = sample.head(_SAMPLE_ROWS)
    given = {role: column for role, column in named.items() if not role.startswith(ASPECT)}
    if not table.has_header:
        given = _by_position([role.name for role in roles if role.name in _IN_ORDER], sample, given, doubts, known)
    elif "time" not in given:
        given = _date_and_clock(table, sample) | given
    if "item" not in given:
        given |= item_key(table, sample, known)
    found = likeliest_columns(roles, given | {"time": ""} if row_order else given, doubts)
    if "time" not in found and not row_order:
        doubts.about_columns("No column is clearly the time.", time="COLUMN")
    _suggest(roles, sample, found, doubts)
    if not any(role.name == "rating" for role in roles):
        return found
    if "helpful" not in found:
        found.pop("votes", None)
    free = [column for column in table.columns if column not in found.values()]
    if not found.keys() & {"name", "text"} and "name" not in named:
        # Beside a review, a title is the review's own.
        found.update(("name", column) for column in free if plain_name(column) == "title")
    aspects = {ASPECT + aspect: column for column in free if (aspect := _aspect_of(column))}
    for role, column in named.items():
        if role.startswith(ASPECT):
            aspects[role] = column and named_column(table, column, doubts.flag)
    return found | {role: column for role, column in aspects.items() if column}


def item_key(table: Table, sample: pl.DataFrame, known: KnownItems) -> dict[str, str]:
    """The item's column, where the names alone would pick the wrong one."""
    names = {plain_name(column): column for column in table.columns}
    ids = [column for name, column in names.items() if name in PLAIN_ITEMS]
    if not ids:
        # Beside `beer_name`, `bid` is the beer's id.
        initials = {f"{name[0]}id" for name in names.keys() & ITEM_NAMES - {"title", "name"}}
        titles = [sample[names[name]].cast(pl.String).drop_nulls().unique() for name in names.keys() & ITEM_NAMES]
        ids = [names[name] for name in sorted(initials & names.keys())]
        fits = ids and sample[ids[0]].n_unique() <= 1.2 * max(map(len, titles)) + 1
        return {"item": ids[0]} if fits and max(map(known, titles)) <= 0.5 else {}
    if len(ids) > 1:
        # Numbers from two systems coincide too easily to tell anything.
        values = {column: sample[column].cast(pl.String).drop_nulls().unique() for column in ids}
        shares = {column: known(each) for column, each in values.items() if not _mostly(each, r"^\d{1,8}$")}
        if shares and max(shares.values()) > 0.5:
            best = [column for column, share in shares.items() if share == max(shares.values())]
            if len(best) == 1 and all(known(values[column]) < 0.5 for column in ids if column not in shares):
                return {"item": best[0]}
    return {}


def looks_like_times(column: pl.Series) -> bool:
    return column.dtype != pl.String or _mostly(column, _A_TIME)


def looks_like_ratings(column: pl.Series) -> bool:
    if column.dtype != pl.String or plain_name(column.name).endswith("id"):
        return False
    return bool(cells.scores(column)[0].is_between(-10, 100).sum() > 0.8 * column.count())


def _mostly(column: pl.Series, pattern: str) -> bool:
    return bool(column.cast(pl.String).str.contains(pattern).sum() > 0.8 * column.count())


def _suggest(roles: Sequence[Role], sample: pl.DataFrame, found: dict[str, str], doubts: Doubts) -> None:
    """For a role with no column, propose the only one whose cells fit. Reading goes on with it."""
    tests: dict[str, Callable[[pl.Series], bool]] = {
        "time": looks_like_times,
        "rating": looks_like_ratings,
        "user": lambda column: _mostly(column, r"^\S+@\S+$"),
    }
    missing = {role for role, column in doubts.suggested.items() if column == "COLUMN"}
    free = [column for column in doubts.table.columns if column not in found.values()]
    for role in missing & tests.keys():
        if len(fitting := [column for column in free if tests[role](sample[column])]) == 1:
            found[role] = doubts.suggested[role] = fitting[0]
    if "time" in missing - found.keys() and any(role.name == "rating" for role in roles):
        doubts.add(f"{_NO_TIME} say so with --row-order.")
    if "kind" in missing:
        doubts.add("If every row is of one kind, name it instead, as in --event-kind tried.")
    if "user" in missing - found.keys():
        doubts.add("If every row is one person's, give their id with --user ID instead.")
    if {"user", "rating"} <= missing or {"user", "time"} <= missing:
        doubts.add(f"If {doubts.table.name} lists items, give it as --items FILE.")
    elif "rating" in missing and candidates(_KIND, free):
        doubts.add(f"If {doubts.table.name} holds events, give it as --events FILE.")


def _by_position(
    order: list[str], sample: pl.DataFrame, given: dict[str, str], doubts: Doubts, known: KnownItems
) -> dict[str, str]:
    table = doubts.table
    taken = {named_column(table, column, doubts.flag, role == "item") for role, column in given.items() if column}
    free = [column for column in table.columns if column not in taken]
    assumed = dict(zip((role for role in order if role not in given), free, strict=False))
    if any(sample[column].count() for column in table.columns[len(order) :]) and assumed.keys() - {"time"}:
        if times := [column for column in free if looks_like_times(sample[column])]:
            assumed["time"] = times[0]
        doubts.about_columns("There are too many columns to guess, so check these.", **assumed)
    elif {"user", "item"} <= assumed.keys() and not table.layout.endswith("::"):
        first, second = assumed["user"], assumed["item"]
        time = sample[assumed["time"]] if "time" in assumed else None
        if sign := _sign_of_item_first(sample[first], sample[second], time, known):
            problem = (
                f"The items seem to come before the users, since {sign}; if not, write user={first},item={second}."
            )
            doubts.about_columns(problem, user=second, item=first)
    return assumed | given


def _sign_of_item_first(first: pl.Series, second: pl.Series, time: pl.Series | None, known: KnownItems) -> str | None:
    firsts, seconds = (column.cast(pl.String).drop_nulls().unique() for column in (first, second))
    if _mostly(firsts, _LIKE_USERS) or _mostly(seconds, _LIKE_ITEMS):
        return None
    if _mostly(seconds, _LIKE_USERS) or _mostly(firsts, _LIKE_ITEMS):
        return f"the first row starts {first[0]!r}, {second[0]!r}"
    known_first, known_second = known(firsts), known(seconds)
    if known_first > 0.5 > known_second:
        return "the first column's ids are known items"
    if known_second > max(0.5, known_first):
        return None
    if time is not None:
        moments = read_times(time, TimeStyle("day-first"))
        by_first, by_second = _sittings(first, moments), _sittings(second, moments)
        if by_second > max(0.1, 3 * by_first) and len(first) >= 50:
            return "it is the second column's ids that rate several things at a sitting"
        if by_first > max(0.1, 3 * by_second):
            return None
    if len(seconds) >= max(8, 3 * len(firsts), len(second) / 1.5):
        return f"{len(firsts):,} users would have {len(seconds):,} items, and hardly one in common"
    return None


def _sittings(ids: pl.Series, moments: pl.Series) -> float:
    """How much more often than by chance the next row in time is close by and has the same id."""
    rows = pl.DataFrame({"id": ids, "time": moments}).sample(fraction=1, shuffle=True, seed=0).sort("time")
    close = pl.col("time").diff() <= HOUR
    again, pairs = rows.select(again=(close & (pl.col("id") == pl.col("id").shift())).sum(), pairs=close.sum()).row(0)
    chance = ((ids.unique_counts() / len(ids)) ** 2).sum()
    return float((again - chance * pairs) / len(ids))


def _date_and_clock(table: Table, sample: pl.DataFrame) -> dict[str, str]:
    """Spreadsheets often keep the date in one column and the time of day in the next."""
    named = {plain_name(column): column for column in table.columns}
    if "date" in named and "time" in named:
        clocks = sample[named["time"]].drop_nulls().cast(pl.String)
        if 2 * clocks.str.contains(CLOCK).sum() >= len(clocks):
            return {"time": named["date"], "clock": named["time"]}
    return {}


def _aspect_of(column: str) -> str | None:
    if labelled := re.fullmatch(r"(?i)aspects?[/._: ]+(.+)", column):
        return labelled[1]
    name = re.sub("^(review|rating)|(rating|score)$", "", plain_name(column))
    return name if name in ASPECTS else None
