"""Which column plays which role, from the columns' names or as the user says."""

import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from aftertaste.errors import AftertasteError
from aftertaste.files.formats.table import FileError, Table, plain_name

_SHOWN_COLUMNS = 40


@dataclass(frozen=True)
class Role:
    """`tiers` hold `|`-separated names, best first. Two columns in the best tier that matches are a doubt."""

    name: str
    tiers: tuple[str, ...]
    required: bool = True
    # Whether a doubt stops the reading, even though the role could go unfilled. If not, the first name listed wins.
    careful: bool = True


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
    found = {role: named_column(table, str(column), flag) for role, column in given.items() if column}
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


def named_column(table: Table, name: str, flag: str) -> str:
    if name in table.columns:
        return name
    if len(alike := [column for column in table.columns if plain_name(column) == plain_name(name)]) == 1:
        return alike[0]
    if name.isdecimal() and len(name) < 5 and 1 <= int(name) <= len(table.columns):
        return table.columns[int(name) - 1]
    raise columns_error(table, f"There is no column {name!r}.", f"Correct {flag}.")
