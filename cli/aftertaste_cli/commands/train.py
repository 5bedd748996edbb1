"""`aftertaste train`"""

import atexit
import gc

import click

from aftertaste_cli.options import database_option, json_option, progress_bar, show
from aftertaste_cli.records import as_fields, describe_fit
lazy from aftertaste.settings import load_config
lazy from aftertaste.store.database import open_database
lazy from aftertaste_trainer.nightly import train_now


@click.command("train")
@click.option(
    "--model", metavar="NAME", help="bayesian, or paper for (d) as printed.  [default: AFTERTASTE_MODEL, or bayesian]"
)
@click.option("--levels", type=int, help="Experience levels, the paper's E.  [default: AFTERTASTE_LEVELS, or 5]")
@click.option("--factors", type=int, help="Latent factors, the paper's K.  [default: AFTERTASTE_FACTORS, or 5]")
@click.option("--classes", type=int, help="Classes of progression.  [default: AFTERTASTE_CLASSES, or 1]")
@click.option("--seed", type=int, help="The same seed gives the same model.  [default: AFTERTASTE_SEED, or 0]")
@click.option("--threads", type=int, help="[default: AFTERTASTE_THREADS, or every core]")
@database_option
@json_option
def command(as_json: bool, **flags: object) -> None:
    """Do one nightly run, now.

    Fits a model on all the stored ratings and publishes it, unless it is clearly worse than the live one or a flat
    model, or a rollback is in force. If another process is training, waits for it first.
    """
    # Looking for cycles among the libraries' objects, as they load and at exit, costs more than storing the model.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)

    config = load_config(**flags)
    with open_database(config) as database, progress_bar() as progress:
        run = train_now(database, config, progress)

    published = run.status == "published"
    outcome = (
        f"Published model {run.version} in {run.seconds:.1f} s."
        if published
        else f"Model {run.version} was kept but not published. {run.reason}\n"
        f"To publish it anyway: aftertaste models promote {run.version}"
    )
    result = as_fields(run) | {"seconds": run.seconds, "published": published, "model_version": run.version}
    show(result, as_json, f"{describe_fit(run.metrics or {})}\n{outcome}")
