from pathlib import Path
from typing import Any

import click

from aftertaste.errors import AftertasteError
from aftertaste.model.stages.limits import MOST_CLASSES, MOST_STAGES
from aftertaste_cli.options import json_option, progress_bar, show, table
lazy from aftertaste.files.parse.columns import parse_columns
lazy from aftertaste.files.writing import write_table
lazy from aftertaste.library.stages import find_stages

_OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command("stages")
@click.argument("events", type=click.Path(allow_dash=True, path_type=Path))
@click.option("--out", type=_OUTPUT, default="stages.csv", show_default=True, help="Each event's class and stage.")
@click.option("--page", type=_OUTPUT, help="The page of typical events.  [default: beside --out, as .html]")
@click.option("--classes", type=click.IntRange(1, MOST_CLASSES), help="Use this many classes instead of choosing.")
@click.option("--stages", type=click.IntRange(1, MOST_STAGES), help="Use this many stages instead of choosing.")
@click.option("--columns", metavar="ROLE=COLUMN,...", help="Roles: sequence, event, time, position; or path.")
@click.option("--separator", help="What parts the events in a path cell.")
@click.option("--dates", type=click.Choice(["day-first", "month-first"]), help="How to read 03/04/2020.")
@click.option("--encoding", help="The file's text encoding.")
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@json_option
def command(events: Path, out: Path, page: Path | None, columns: str | None, as_json: bool, **options: Any) -> None:
    """Find classes and stages of progression in event sequences.

    EVENTS has a row for each event (a case, an activity and a time), or a row for each sequence with its events in
    one cell. No ratings or database are needed.
    """
    out, page = _outputs(events, out, page)
    with progress_bar() as progress:
        found = find_stages(events, columns=parse_columns(columns), progress=progress, **options)
    write_table(out, found.events)
    try:
        page.write_text(found.page(), encoding="utf-8")
    except OSError as error:
        raise AftertasteError(f"Cannot write {page}: {error.strerror}.") from None

    stages = found.typical.group_by("class", "stage", maintain_order=True).agg("event").rows()
    typical = table(["class", "stage", "typical events"], [(*place, ", ".join(names[:4])) for *place, names in stages])
    result = {**found.summary(), "out": str(out), "page": str(page)}
    show(result, as_json, f"{found!r}\n\n{typical}\n\nWrote {out} and {page}.")


def _outputs(events: Path, out: Path, page: Path | None) -> tuple[Path, Path]:
    """Checked now, not after the search."""
    if out.suffix.lower() == ".html" and page is None:
        out, page = out.with_suffix(".csv"), out
    name = out.name.lower()
    if not name.endswith((".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")):
        raise AftertasteError(f"End --out in .csv, .tsv, .csv.gz or .parquet; got {out}.")
    page = page or (out.with_suffix("") if name.endswith(".gz") else out).with_suffix(".html")
    if len({events.resolve(), out.resolve(), page.resolve()}) < 3:
        raise AftertasteError("The events, --out and --page must be three different files.")
    for path in out, page:
        if not path.parent.is_dir():
            raise AftertasteError(f"Cannot write {path}: there is no folder {path.parent}.")
    return out, page
