from dataclasses import asdict
from pathlib import Path

import click

from aftertaste_cli.options import database_option, json_option, progress_bar, show, table
lazy from aftertaste.files.writing import draft_of
lazy from aftertaste.model.settings import Settings
lazy from aftertaste.settings import load_config
lazy from aftertaste.store.database import open_database
lazy from aftertaste_trainer.report.writing import build_report


@click.command()
@click.option(
    "--out",
    type=click.Path(dir_okay=False, path_type=Path),
    default="report.html",
    show_default=True,
    help="The page to write.",
)
@click.option(
    "--shuffles",
    type=click.IntRange(3, 100),
    default=7,
    show_default=True,
    help="Shuffled copies to judge the findings against. More take longer, and decide closer calls.",
)
@click.option(
    "--min-ratings",
    type=click.IntRange(2),
    help="Ratings that a person needs to count as having a long history, and to be drawn in the timelines.  "
    "[default: 50, or fewer in a small community]",
)
@click.option("--levels", type=int, help="The paper's E.  [default: AFTERTASTE_LEVELS, or 5]")
@click.option("--classes", type=int, help="Classes of progression.  [default: AFTERTASTE_CLASSES, or 1]")
@click.option("--seed", type=int, help="For the shuffles and the fits.  [default: AFTERTASTE_SEED, or 0]")
@database_option
@json_option
def command(out: Path, shuffles: int, min_ratings: int | None, as_json: bool, **flags: object) -> None:
    """Write the paper's figures for your ratings as one page, with a verdict on each finding.

    It reads the database, and leaves the live model alone.
    """
    config = load_config(**flags)
    settings = Settings(config.levels, config.factors, config.classes, config.seed, config.threads)
    # Opened first, so that a path that cannot be written fails before the fitting.
    with draft_of(out) as draft, open_database(config) as database, progress_bar() as progress:
        page, verdicts = build_report(database, settings, shuffles, min_ratings, progress)
        draft.write_bytes(page.encode())
    summary = table(["Verdict", "Claim"], [(verdict.outcome, verdict.claim) for verdict in verdicts])
    result = {"out": str(out), "verdicts": [asdict(verdict) for verdict in verdicts]}
    show(result, as_json, f"{summary}\n\nWrote {out}.")
