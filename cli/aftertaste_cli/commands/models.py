"""`aftertaste models`"""

import click

from aftertaste_cli.options import connect, database_option, json_option, show, table
from aftertaste_cli.records import as_fields, describe_fit, figure, when
lazy from aftertaste.settings import load_config
lazy from aftertaste.store import models
lazy from aftertaste.store.runs import list_runs
lazy from aftertaste.store.state import read_state

_HOLD = "Runs are kept unpublished until you promote a model: aftertaste models promote VERSION"


@click.group("models", invoke_without_command=True)
@database_option
@json_option
@click.pass_context
def command(context: click.Context, database_url: str | None, as_json: bool) -> None:
    """List, promote, roll back and prune models."""
    if context.invoked_subcommand is None:
        context.invoke(list_, database_url=database_url, as_json=as_json)
    else:
        # Options count on either side of the subcommand.
        context.default_map = {context.invoked_subcommand: {"database_url": database_url, "as_json": as_json}}


@command.command("list")
@database_option
@json_option
def list_(database_url: str | None, as_json: bool) -> None:
    """List the stored models, newest first. This is the default."""
    with connect(database_url) as database:
        stored, state = models.list_models(database), read_state(database)
    rows = [
        (
            model.version,
            "live" if model.live else "earlier" if model.published_at else "kept",
            when(model.created_at),
            *(figure(model.metrics, name) for name in ("ratings", "mse", "flat_mse")),
            model.reason or "",
        )
        for model in stored
    ]
    text = table(["Version", "State", "Trained", "Ratings", "MSE", "Flat MSE", "Why kept"], rows)
    if not stored:
        text = "There are no models yet. Run `aftertaste train`."
    result = {"live": state.live_version, "held": state.held, "models": list(map(as_fields, stored))}
    show(result, as_json, f"{text}\n{_HOLD}" if state.held else text)


@command.command("show")
@click.argument("version", type=int, required=False)
@database_option
@json_option
def show_(version: int | None, database_url: str | None, as_json: bool) -> None:
    """Show one model; by default the live one."""
    with connect(database_url) as database:
        model = models.live_model(database) if version is None else models.get_model(database, version)
    if model is None:
        raise click.ClickException("No model is live yet. Run `aftertaste train`.")
    state = "live" if model.live else "pruned" if model.pruned else "not live"
    lines = [
        f"Model {model.version} is {state}. Run {model.run_id} trained it at {when(model.created_at)}.",
        "Settings: " + ", ".join(f"{name} {value}" for name, value in (model.settings or {}).items()) + ".",
        describe_fit(model.metrics) if model.metrics else None,
        f"Its run did not publish it. {model.reason}" if model.reason else None,
        f"Snapshot: {model.size / 1e6:.1f} MB, format {model.format}, SHA-256 {model.checksum}",
    ]
    show(as_fields(model), as_json, "\n".join(filter(None, lines)))


@command.command()
@click.argument("version", type=int)
@database_option
@json_option
def promote(version: int, database_url: str | None, as_json: bool) -> None:
    """Make a model live, and let runs publish again."""
    with connect(database_url) as database:
        model = models.promote(database, version)
    show(as_fields(model) | {"held": False}, as_json, f"Model {model.version} is live.")


@command.command()
@click.argument("version", type=int, required=False)
@click.option("--live", type=int, metavar="VERSION", help="Refuse unless this is the live model.")
@database_option
@json_option
def rollback(version: int | None, live: int | None, database_url: str | None, as_json: bool) -> None:
    """Return to the previous model, or to VERSION, and stay there."""
    with connect(database_url) as database:
        model = models.rollback(database, version, live)
    show(as_fields(model) | {"held": True}, as_json, f"Model {model.version} is live.\n{_HOLD}")


@command.command()
@click.option("--keep", type=click.IntRange(0), help="How many to keep.  [default: AFTERTASTE_KEEP_MODELS, or 7]")
@database_option
@json_option
def prune(keep: int | None, database_url: str | None, as_json: bool) -> None:
    """Delete old snapshots, but never the live one or the one before it."""
    with connect(database_url) as database:
        pruned = models.prune(database, load_config().keep_models if keep is None else keep)
    show({"pruned": pruned}, as_json, f"Pruned: {', '.join(map(str, pruned)) or 'none'}.")


@command.command()
@click.option("--limit", type=click.IntRange(1, 100_000), default=20, show_default=True)
@database_option
@json_option
def runs(limit: int, database_url: str | None, as_json: bool) -> None:
    """List the training runs, failed ones included, newest first."""
    with connect(database_url) as database:
        history = list_runs(database, limit)
    rows = [
        (
            *(run.id, run.cause, run.status, when(run.started_at), run.seconds, run.version),
            figure(run.metrics, "mse"),
            figure((run.metrics or {}).get("new_ratings"), "mse"),
            run.reason or "",
        )
        for run in history
    ]
    text = table(["Run", "Cause", "Status", "Started", "Seconds", "Model", "MSE", "On new ratings", "Reason"], rows)
    result = {"runs": [as_fields(run) | {"seconds": run.seconds} for run in history]}
    show(result, as_json, text if history else "There have been no runs.")
