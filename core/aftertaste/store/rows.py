"""Writing a request's rows, of which there may be tens of thousands, while the writers' lock is held."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import JSON, Connection, Table, Text, bindparam, cast, column, func, select

from aftertaste.store.database import upsert

_CHARACTERS_AT_ONCE = 2**20
_encode = json.JSONEncoder(ensure_ascii=False).encode


class Post[Row](NamedTuple):
    """One request's rows. `arrived` is the time that was given to those that came without one."""

    rows: Sequence[Row]
    arrived: int | None = None


def as_table(
    connection: Connection, columns: Mapping[str, str], rows: Sequence[Sequence[Any]]
) -> tuple[str, list[str]]:
    """SQL for the rows as a table named `given`, with these names and types, and its parameters for the driver."""
    if connection.dialect.name == "postgresql":
        cells = [f"(value ->> {place})::{kind} AS {name}" for place, (name, kind) in enumerate(columns.items())]
        source = "jsonb_array_elements(%s::jsonb)"
    else:
        cells = [f"json_extract(value, '$[{place}]') AS {name}" for place, name in enumerate(columns)]
        source = "json_each(?)"
    return f"(SELECT {', '.join(cells)} FROM {source}) AS given", [json.dumps(rows, ensure_ascii=False)]


def put_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """Insert rows that all have the same fields. A stored row with the same key takes their other fields."""
    if not rows:
        return
    names, insert = list(rows[0]), upsert(connection, table)
    if replacing := {name: insert.excluded[name] for name in names if not table.c[name].primary_key}:
        insert = insert.on_conflict_do_update(index_elements=table.primary_key, set_=replacing)
    else:
        insert = insert.on_conflict_do_nothing()
    if connection.dialect.name == "postgresql":
        # Many to a statement, since the driver would otherwise send one for each row.
        sent = func.json_to_recordset(cast(bindparam("rows", type_=Text), JSON))
        typed = sent.table_valued(*(column(name, table.c[name].type) for name in names)).render_derived(with_types=True)
        statement = insert.from_select(names, select(typed))
        for part in _as_json(rows):
            connection.execute(statement, {"rows": part})
    else:
        connection.execute(insert, rows)


def _as_json(rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    """In parts: a statement is copied several times on its way, and a connection keeps its largest buffer for good."""
    part: list[str] = []
    size = 0
    for count, row in enumerate(rows, 1):
        part.append(text := _encode(row))
        if (size := size + len(text)) > _CHARACTERS_AT_ONCE or count == len(rows):
            yield f"[{','.join(part)}]"
            part, size = [], 0
