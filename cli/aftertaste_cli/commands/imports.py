"""`aftertaste imports`"""

from dataclasses import asdict

import click

from aftertaste_cli.options import connect, database_option, json_option, show, table
from aftertaste_cli.records import as_fields, when
lazy from aftertaste.store.imports_undo import list_imports, undo_import


@click.group("imports", invoke_without_command=True)
@database_option
@json_option
@click.pass_context
def command(context: click.Context, database_url: str | None, as_json: bool) -> None:
    """List the latest imports, or take one back."""
    if context.invoked_subcommand:
        # Given before `undo`, the options must not be lost, or it would act on another database.
        context.default_map = {"undo": {"database_url": database_url, "as_json": as_json}}
        return
    with connect(database_url) as database:
        imports = list_imports(database)
    rows = [
        (e.id, when(e.created_at), e.ratings, e.events, e.items, e.scale, when(e.undone_at), e.files) for e in imports
    ]
    header = ["Id", "Imported", "Ratings", "Events", "Items", "Set the scale", "Undone", "Files"]
    show({"imports": list(map(as_fields, imports))}, as_json, table(header, rows) if rows else "There are no imports.")


@command.command()
@click.argument("expected", metavar="[ID]", type=int, required=False)
@database_option
@json_option
def undo(expected: int | None, database_url: str | None, as_json: bool) -> None:
    """Take back the latest import, but no later write through the API. With ID, only if it is that one."""
    with connect(database_url) as database:
        undone = undo_import(database, expected)
    text = (
        f"Took back import {undone.id} ({undone.files!r}): {undone.ratings:,} ratings, of which {undone.restored:,}"
        f" have their earlier value again, {undone.events:,} events and {undone.items:,} items. The scale is"
        f" {undone.scale or 'not set'}.\nIf a model was trained since that import, run `aftertaste train`."
    )
    show(asdict(undone), as_json, text)
