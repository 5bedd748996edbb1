from typing import Any

import click

from aftertaste.values import parse_time
from aftertaste_cli.options import connect, database_option, json_option, show, table
lazy from aftertaste.queries.results import OUTCOMES, results
lazy from aftertaste.store.results import read_counts


@click.command("results", short_help="Say what became of the items that were shown.")
@click.option("--since", metavar="TIME", help="Only what was shown from then on.")
@click.option("--placement", metavar="NAME", help="Only this placement.")
@database_option
@json_option
def command(since: str | None, placement: str | None, database_url: str | None, as_json: bool) -> None:
    """How often shown items were viewed, tried, rated and liked, by placement and against the control group."""
    with connect(database_url) as database:
        rows = results(read_counts(database, None if since is None else parse_time(since)), placement)
    show({"rows": rows}, as_json, _report(rows))


def _report(rows: list[Any]) -> str:
    if not rows:
        return "Nothing was reported as shown. Post `shown` events with the `list` of the reply that each came from."
    counts = ("placement", "group", "members", "shown")
    cells = ([*(row[name] for name in counts), *(_rate(row["rates"][name]) for name in OUTCOMES)] for row in rows)
    lines = [table((*counts, *OUTCOMES), cells), "", "In brackets are 95% intervals."]
    for row in rows:
        if row["lift"]:
            lines.append(f"{row['placement']}, against the control group:")
            lines += [f"  {name}: {_lift(lift)}" for name, lift in row["lift"].items()]
        elif row["group"] == "personal":
            lines.append(f"{row['placement']} has no control group to compare with. Set AFTERTASTE_CONTROL_SHARE.")
        if not row["enough_data"]:
            lines.append(f"{row['placement']} has too few members in its {row['group']} group to tell.")
    return "\n".join(lines)


def _rate(rate: dict[str, float]) -> str:
    return "{rate:.2%} ({low:.2%} to {high:.2%})".format(**rate)


def _lift(lift: dict[str, Any]) -> str:
    if lift["verdict"] == "too_little_data":
        return "too little data to tell"
    size = "" if lift["lift"] is None else ", {lift:+.0%} ({low:+.0%} to {high:+.0%})".format(**lift)
    return f"{lift['verdict'].replace('_', ' ')}{size}"
