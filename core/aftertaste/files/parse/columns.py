"""Which column plays which role, from the columns' names or as the user says."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.table import FileError, Table, plain_name
from aftertaste.files.parse.doubts import Doubts, columns_error
from aftertaste.files.parse.roles import ATTRIBUTE, Role

# In `item=beer+brewery`, between columns that only together tell items apart.
JOINER = "+"

# A table's name in front, as in `reviews.rating`, and a unit behind, as in `Rating (1-5)`.
_TRIMMINGS = re.compile(r"^\w+\.(?=\w)|\s*[(\[].*[)\]]$|(?i:\s+out of \d+$)")


def parse_columns(text: str | None) -> dict[str, str]:
    given = {}
    for pair in filter(str.strip, (text or "").split(",")):
        role, equals, column = pair.partition("=")
        if not equals:
            raise AftertasteError(f"Write columns as ROLE=COLUMN,..., such as user=usr,item=beer; got {pair!r}.")
        # An attribute's name keeps its case.
        kind, dot, name = role.strip().partition(".")
        given[kind.lower() + dot + (name if kind.lower() + dot == ATTRIBUTE else name.lower())] = column.strip()
    return given


def match_columns(
    table: Table, roles: Sequence[Role], given: Mapping[str, str] | None = None, flag: str = "--columns"
) -> dict[str, str]:
    """The column of each role that has one. `given` holds names or positions from 1; an empty one drops the role."""
    doubts = Doubts(table, flag, given or {})
    found = likeliest_columns(roles, given or {}, doubts)
    doubts.stop_if_any()
    return found


def likeliest_columns(roles: Sequence[Role], given: Mapping[str, str], doubts: Doubts) -> dict[str, str]:
    """As `match_columns`, but it goes on past a doubt, so that reading can find the other doubts."""
    table, flag = doubts.table, doubts.flag
    if unknown := [name for name in given if name not in {role.name for role in roles}]:
        raise FileError(f"There is no role {unknown[0]!r} for {flag}. Use: {', '.join(role.name for role in roles)}.")
    found = {
        role: named_column(table, str(column), flag, role in ("item", "name"))
        for role, column in given.items()
        if column
    }
    for role in roles:
        if role.name in given and (given[role.name] or not role.required):
            continue
        matches = candidates(role, [column for column in table.columns if column not in found.values()])
        if len(matches) > 1 and role.careful:
            choices = " or ".join(map(repr, matches))
            doubts.about_columns(f"The {role.name} could be {choices}.", **{role.name: matches[0].rstrip("'")})
        if matches:
            found[role.name] = matches[0]
        elif role.required:
            doubts.about_columns(f"No column is clearly the {role.name}.", **{role.name: "COLUMN"})
    required = [found[role.name] for role in roles if role.required and role.name in found]
    if len(set(required)) < len(required):
        raise columns_error(table, "One column is given two roles.", f"Correct {flag}.")
    return {role.name: found[role.name] for role in roles if role.name in found}


def candidates(role: Role, columns: Sequence[str]) -> list[str]:
    """The columns whose names fit the role best."""
    for spelled in (columns, [_TRIMMINGS.sub("", column) for column in columns]):
        plain = list(zip(map(plain_name, spelled), columns, strict=True))
        for tier in role.tiers:
            names = dict.fromkeys(map(plain_name, tier.split("|")))
            if matches := [column for name in names for each, column in plain if each == name]:
                return matches
    return [column for column in columns if plain_name(column).endswith(role.endings)]


def named_column(table: Table, name: str, flag: str, joinable: bool = False) -> str:
    if name in table.columns:
        return name
    if joinable and JOINER in name:
        return JOINER.join(named_column(table, part.strip(), flag) for part in name.split(JOINER))
    if len(alike := [column for column in table.columns if plain_name(column) == plain_name(name)]) == 1:
        return alike[0]
    if name.isdecimal() and len(name) < 5 and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise columns_error(table, f"There is no column {name!r}.", f"Correct {flag}.")


def cells_of(column: str, columns: Sequence[str]) -> pl.Expr:
    """A column, or several joined ones as `IPA (North Yard)`."""
    if column in columns:
        return pl.col(column)
    first, *others = (pl.col(part).cast(pl.String) for part in column.split(JOINER))
    rest = pl.concat_str(others, separator=", ", ignore_nulls=True)
    return pl.when(rest != "").then(first + " (" + rest + ")").otherwise(first)
