"""The time and peak memory of every command that ends by itself: python benchmarks/commands.py --postgres URL [--small]

The sites are simulated. `stages` reads the ratings as events.
"""

import argparse
import tempfile

from http_setup import AFTERTASTE, add_postgres_argument, environment, scratch_database, timed

SIZES = {
    "100,000 ratings": "--ratings 100000 --users 2000 --items 4000",
    "3M ratings": "--ratings 3000000 --users 40000 --items 110000",
}
COMMANDS = {
    "`--help`": "--help",
    "`simulate`": "simulate --out {folder} {size}",
    "`import`": "import {folder}/ratings.csv --items {folder}/items.csv",
    "`train`, the first time": "train",
    "`train` again": "train",
    "`models list`": "models list",
    "`models rollback`": "models rollback",
    "`keys create`": "keys create",
    "`export ratings`": "export ratings {folder}/ratings.parquet",
    "`export levels`": "export levels {folder}/levels.csv",
    "`export recommendations`, 20 each": "export recommendations {folder}/lists.csv --limit 20",
    "`evaluate`": "evaluate",
    "`report`": "report --out {folder}/report.html",
    "`stages`": "stages {folder}/ratings.csv --columns sequence=user,event=item --out {folder}/stages.csv",
}


def measure(server: str, size: str) -> list[str]:
    cells = []
    with tempfile.TemporaryDirectory() as folder, scratch_database(server) as url:
        for command in COMMANDS.values():
            words = [word.format(folder=folder) for word in command.replace("{size}", size).split()]
            seconds, _, megabytes = timed([*AFTERTASTE, *words], environment(url))
            cells.append(f"{seconds:.1f} s, {megabytes:,.0f} MB")
    return cells


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    add_postgres_argument(parser)
    parser.add_argument("--small", action="store_true", help="the small site only")
    arguments = parser.parse_args()
    sizes = list(SIZES)[: 1 if arguments.small else None]
    columns = [measure(arguments.postgres, SIZES[name]) for name in sizes]
    print(f"| Command | {' | '.join(sizes)} |\n|---|{'---|' * len(sizes)}")
    for cells in zip(COMMANDS, *columns, strict=True):
        print(f"| {' | '.join(cells)} |")
