import shlex
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from aftertaste.model.data.scale import Scale
from aftertaste.simulation.recipe import Recipe
from aftertaste_cli.options import json_option, show
lazy from aftertaste.simulation.community import simulate
lazy from aftertaste.simulation.tables import write_files


@click.command("simulate")
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="simulated",
    show_default=True,
    help="The folder to write.",
)
@click.option("--scale", default="1:5", show_default=True, metavar="LOW:HIGH", help="The rating scale.")
@click.option("--no-effect", is_flag=True, help="Levels change nothing: the same as --shift 0.")
@json_option
def command(out: Path, scale: str, no_effect: bool, as_json: bool, **options: Any) -> None:
    """Write a simulated beer community whose levels and shifts are known.

    Sizes of effects are standard deviations on a 1-5 scale, and stretch with any other scale.
    """
    if no_effect:
        options["shift"] = 0.0
    community = simulate(scale=Scale.parse(scale), **{name: v for name, v in options.items() if v is not None})
    recipe, paths = community.recipe, {role: str(path) for role, path in write_files(community, out).items()}
    load = ["aftertaste", "import", paths["ratings"], "--items", paths["items"], f"--scale={recipe.scale}"]
    show(
        {"simulated": True, "ratings": recipe.ratings, "users": recipe.users, "items": recipe.items, "files": paths},
        as_json,
        f"Wrote {recipe.ratings:,} simulated ratings by {recipe.users:,} users of {recipe.items:,} beers to {out}, "
        f"with the truth beside them. To load them:\n\n  {shlex.join(load)}",
    )


command.params[1:1] = [
    click.Option(
        [f"--{option.name.replace('_', '-')}"],
        type=type(option.default),
        is_flag=isinstance(option.default, bool) or None,
        # Left unset, it follows the numbers of users and items.
        default=None if option.name == "ratings" else option.default,
        show_default=True,
        help=option.metadata["about"],
    )
    for option in fields(Recipe)
    if option.metadata
]
