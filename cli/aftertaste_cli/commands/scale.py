"""`aftertaste scale`"""

import click

from aftertaste_cli.options import connect, database_option, json_option, show
lazy from aftertaste.model.data.scale import Scale
lazy from aftertaste.store.state import read_state, set_scale


# Unknown options pass, so that a scale may start with a minus sign.
@click.command("scale", context_settings={"ignore_unknown_options": True})
@click.argument("text", metavar="[LOW:HIGH]", required=False)
@database_option
@json_option
def command(text: str | None, database_url: str | None, as_json: bool) -> None:
    """Show, set or widen the rating scale.

    Stored ratings are not converted, so a new scale must hold them all.
    """
    wanted = None if text is None else Scale.parse(text)
    with connect(database_url) as database:
        if wanted is not None:
            set_scale(database, wanted)
        scale = read_state(database).scale
    if scale is None:
        show({"low": None, "high": None}, as_json, "There is no scale yet. The first import sets it, or give LOW:HIGH.")
    else:
        show({"low": scale.low, "high": scale.high}, as_json, f"The scale is {scale}.")
