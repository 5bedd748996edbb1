"""Speed against peers: python benchmarks/speed.py --postgres URL [ROW ...]

The ratings are simulated, at RateBeer's size unless a row says otherwise. It takes about 20 minutes on two cores, and
needs `pip install cmfrec libmf`, and psql and wrk on the path. `--size 0.1` shrinks everything.
"""

import argparse
import shutil

import importing
import posting
import serving
import training
from http_setup import add_postgres_argument
from races import HEADER
from sites import CLEAN_UP, main_site, site_of_many_items

ROWS = {
    "posts": lambda given: posting.race_insert(main_site(given), given.repeats),
    "batches": lambda given: posting.race_copy(main_site(given), given.repeats),
    "serving": lambda given: serving.race_empty_route(main_site(given), given.repeats),
    "results": lambda given: serving.time_results(main_site(given), given.repeats),
    "catalogue": lambda given: serving.race_plain_list(site_of_many_items(given), given.repeats),
    "flat": training.race_flat,
    "levels": training.race_levels,
    "lbfgs": training.race_lbfgs,
    "commands": training.race_commands,
    "demo": training.race_demo,
    "import": importing.race_copy,
    "shape": training.race_largest_shape,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"only some of: {', '.join(ROWS)}")
    parser.add_argument("--size", type=float, default=1.0)
    parser.add_argument("--events", type=int, default=3_000_000, help="how many `shown` the main site holds")
    parser.add_argument("--repeats", type=int, default=5, help="the slowest rows take at most 3")
    add_postgres_argument(parser)
    arguments = parser.parse_args()
    if unknown := set(arguments.rows) - ROWS.keys():
        parser.error(f"no such row: {', '.join(unknown)}")
    if missing := [program for program in ("psql", "wrk") if not shutil.which(program)]:
        parser.error(f"not installed: {', '.join(missing)}")
    print(HEADER, flush=True)
    with CLEAN_UP:
        for name in arguments.rows or ROWS:
            ROWS[name](arguments)
