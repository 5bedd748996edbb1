"""`aftertaste keys`"""

import click

from aftertaste_cli.options import connect, database_option, json_option, show, table
from aftertaste_cli.records import as_fields, when
lazy from aftertaste.store.keys import create_key, list_keys, revoke_key


@click.group("keys")
def command() -> None:
    """Create, list and revoke API keys."""


@command.command()
@click.option("--name", default="", help="What the key is for.")
@click.option(
    "--scope",
    type=click.Choice(["read", "write", "admin"]),
    default="admin",
    show_default=True,
    help="read: replies and metrics. write: also ratings and items. admin: also models, runs and uploads.",
)
@database_option
@json_option
def create(name: str, scope: str, database_url: str | None, as_json: bool) -> None:
    """Make a key and print it, once: only its hash is stored."""
    with connect(database_url) as database:
        key, secret = create_key(database, name, scope)
    if not as_json:
        # On stderr, so that KEY=$(aftertaste keys create) works.
        click.echo(f"Key {key.id} ({scope}) is not shown again. Send it as 'Authorization: Bearer KEY'.", err=True)
    show(as_fields(key) | {"key": secret}, as_json, secret)


@command.command("list")
@database_option
@json_option
def list_(database_url: str | None, as_json: bool) -> None:
    """List the keys, without their secrets."""
    with connect(database_url) as database:
        keys = list_keys(database)
    rows = [(key.id, key.scope, when(key.created_at), when(key.revoked_at), key.name) for key in keys]
    text = table(["Id", "Scope", "Created", "Revoked", "Name"], rows) if keys else "There are no keys."
    show({"keys": list(map(as_fields, keys))}, as_json, text)


@command.command()
@click.argument("key", metavar="ID")
@database_option
@json_option
def revoke(key: str, database_url: str | None, as_json: bool) -> None:
    """Revoke a key, on every worker, with no restart."""
    with connect(database_url) as database:
        revoked = revoke_key(database, key)
    show(as_fields(revoked), as_json, f"Key {revoked.id} is revoked.")
