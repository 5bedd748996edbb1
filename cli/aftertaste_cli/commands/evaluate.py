from dataclasses import astuple
from typing import Literal

import click

from aftertaste.values import format_time
from aftertaste_cli.options import database_option, json_option, progress_bar, show, table
lazy from aftertaste.model.settings import Settings
lazy from aftertaste.settings import load_config
lazy from aftertaste.store.bulk import read_aspect, read_community
lazy from aftertaste.store.database import open_database
lazy from aftertaste_trainer.evaluation.comparison import Comparison, compare

NAMES = {
    "lf_plain": "(lf) with no penalty",
    "lf": "(lf) latent-factor model, tuned",
    "a": "(a) community at uniform rate",
    "b": "(b) user at uniform rate",
    "c": "(c) community at learned rate",
    "d_plain": "(d) with the paper's DP alone",
    "d": "(d) user at learned rate",
    "served": "the served model",
}
BENEFITS = {
    ("d", "lf"): "(d) over (lf)",
    ("d", "c"): "(d) over (c)",
    ("d_plain", "lf_plain"): "the paper's (d) over (lf) with no penalty",
    ("served", "lf"): "the served model over (lf)",
}


@click.command()
@click.option(
    "--split",
    type=click.Choice(["final", "random"]),
    default="final",
    show_default=True,
    help="Test on each user's latest ratings (the paper's Table 2) or on random ones (Table 3).",
)
@click.option(
    "--min-ratings",
    type=click.IntRange(min=3),
    default=50,
    show_default=True,
    help="Users with fewer are pooled as one background user, and not scored.",
)
@click.option("--aspect", metavar="NAME", help="Evaluate on one aspect of the ratings, such as taste.")
@click.option(
    "--solver",
    type=click.Choice(["exact", "lbfgs"]),
    default="exact",
    show_default=True,
    help="How the paper's models are fitted. lbfgs is the paper's optimiser, and much slower.",
)
@click.option("--levels", type=int, help="The paper's E.  [default: AFTERTASTE_LEVELS, or 5]")
@click.option("--factors", type=int, help="The paper's K.  [default: AFTERTASTE_FACTORS, or 5]")
@click.option("--classes", type=int, help="The served model's classes.  [default: AFTERTASTE_CLASSES, or 1]")
@click.option("--seed", type=int, help="For the random split and the fits.  [default: AFTERTASTE_SEED, or 0]")
@database_option
@json_option
def command(
    split: Literal["final", "random"],
    min_ratings: int,
    aspect: str | None,
    solver: Literal["exact", "lbfgs"],
    as_json: bool,
    **flags: object,
) -> None:
    """Compare the paper's five models and the served one on held-out ratings.

    It reads the database, and leaves the live model alone.
    """
    config = load_config(**flags)
    settings = Settings(config.levels, config.factors, config.classes, config.seed, config.threads)
    with open_database(config) as database:
        community = read_community(database) if aspect is None else read_aspect(database, aspect)
    with progress_bar() as progress:
        comparison = compare(community, settings, split, min_ratings, solver, progress)
    show(comparison.to_json() | {"aspect": aspect}, as_json, _describe(comparison))


def _describe(comparison: Comparison) -> str:
    models = []
    for name, mse in comparison.mse.items():
        choice = comparison.choices.get(name)
        chosen = [*astuple(choice.penalties), choice.climb] if choice else [0] * 4
        models.append((NAMES[name], f"{mse.value:.4f}", f"{mse.se:.4f}", *(f"{v:.4g}" if v else None for v in chosen)))
    benefits = [
        (BENEFITS[pair], f"{gain.value:.2%}", f"{gain.low:.2%} to {gain.high:.2%}")
        for pair, gain in comparison.benefits.items()
    ]
    stages = ", ".join(format_time(time)[:10] for time in comparison.community_changes) or "no date"
    return "\n\n".join(
        [
            f"{comparison.test_ratings:,} {comparison.split} ratings of {comparison.scored_users:,} users, on a scale "
            f"with a top of 5. {comparison.pooled_users:,} with under {comparison.min_ratings} ratings are pooled.",
            table(["Model", "MSE", "Standard error", "Lambda", "Bias L2", "Factor L2", "Climb"], models),
            table(["Benefit of", "Lower MSE by", "Paired 95% interval"], benefits),
            f"In (c), the community moves to a new stage on {stages}.",
        ]
    )
