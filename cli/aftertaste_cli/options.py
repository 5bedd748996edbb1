"""What the commands share: the database and `--json` options, and how a result is printed."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import click
lazy from rich.console import Console
lazy from rich.progress import Progress

lazy from aftertaste.settings import load_config
lazy from aftertaste.store.database import Database, open_database

database_option = click.option(
    "--database-url",
    metavar="URL",
    help="postgresql://... or sqlite:///PATH.  [default: AFTERTASTE_DATABASE_URL, or sqlite:///aftertaste.db]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")


def connect(database_url: str | None) -> Database:
    """The deployment's database, migrated. Use it in a `with`."""
    return open_database(load_config(database_url=database_url))


def show(result: Mapping[str, Any], as_json: bool, text: str) -> None:
    """Print a command's result, for a program or for a person."""
    click.echo(json.dumps(result, allow_nan=False) if as_json else text)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns of plain text. Control characters in users' text are escaped, so they cannot drive a terminal."""
    cells = [list(header), *([_printable(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in cells)


@contextmanager
def progress_bar() -> Iterator[Callable[[str, float], None]]:
    """Gives a callback `(stage, fraction done)`, which draws on stderr if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda stage, fraction: None
        return
    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting", total=1)
        yield lambda stage, fraction: bar.update(task, description=stage, completed=fraction)


def _printable(cell: object) -> str:
    return "-" if cell is None else "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(cell))
