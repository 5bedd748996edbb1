"""Training's time and memory from 100,000 to 30M simulated ratings: python benchmarks/training.py [--size 0.1]

speed.py runs the races that are here. Each rival starts from three columns in memory, so building its index is timed.
"""

import argparse
import os
import re
import tempfile
import time
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen
from typing import NamedTuple
from urllib.request import urlopen

import numpy as np
from http_setup import AFTERTASTE, aftertaste, community, in_child, scratch_database
from races import alternate, print_row, remark, seconds, times_as_long, times_faster
from scipy import sparse

from aftertaste.model.data.ratings import Timelines
from aftertaste.model.kernels.jit import cores
from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitting import fit_paper, objective, solve_parameters
from aftertaste.model.training.holdout import hold_out_latest
from aftertaste.model.training.run import train
from aftertaste.simulation.community import simulate
from aftertaste.simulation.recipe import AMAZON_MOVIES_SIZE, RATEBEER_SIZE
from aftertaste.simulation.tables import items_table, ratings_table
from aftertaste_trainer.evaluation.lbfgs import minimise

PENALTIES = Penalties(smooth=100, bias=2, factor=4)
CMFREC = "cmfrec's flat model, 10 iterations"
# L-BFGS is stopped after this many times our own time, as it would otherwise take a quarter of an hour.
PATIENCE = 50


def race(repeats, ours, theirs):
    ours()  # loads the kernels
    return alternate(repeats, lambda: seconds(ours), lambda: seconds(theirs))


def unindexed(t):
    return Timelines(t.starts, t.item, t.rating, t.time, t.items)


def fit_cmfrec(t, iterations, cholesky, bias=PENALTIES.bias, factor=PENALTIES.factor):
    import cmfrec

    options = {"use_cg": not cholesky, "nthreads": cores(), "use_float": True, "precompute_for_predictions": False}
    model = cmfrec.CMF(k=5, lambda_=[bias, bias, *[factor] * 4], niter=iterations, verbose=False, **options)
    return model.fit(sparse.coo_matrix((t.rating, (t.user, t.item)), shape=(t.users, t.items))).predict


def fastest_cmfrec(t) -> float:
    """Seconds, with the faster of its two solvers."""
    return min(seconds(partial(fit_cmfrec, t, 10, cholesky)) for cholesky in (True, False))


def fit_libmf(t, iterations, penalty, rate):
    """libmf has no biases, so it gets two more factors, and ratings less their mean."""
    from libmf import mf

    mean, penalties = t.rating.mean(), {"lambda_p1": 0.0, "lambda_q1": 0.0, "lambda_p2": penalty, "lambda_q2": penalty}
    model = mf.MF(k=7, nr_threads=cores(), nr_iters=iterations, eta=rate, quiet=True, **penalties)
    model.fit(np.stack([t.user, t.item, t.rating - mean], axis=1, dtype=np.float32))
    # Its `predict`, unlike its `fit`, reads the array column by column.
    return lambda user, item: mean + model.predict(np.stack([user, item], dtype=np.float32).T)


def fit_ours(t, iterations, bias, factor):
    fit = fit_paper(unindexed(t), "lf", Penalties(0, bias, factor), rounds=iterations)
    return lambda user, item: fit.predict(user, item, 1)


def race_flat(arguments):
    """Each side is tuned, then runs the fewest iterations that come within 1% of the best error of any peer."""
    past, held = hold_out_latest(community(RATEBEER_SIZE, arguments.size).timelines)

    def error(fit, *settings):
        return float(np.mean((fit(past, *settings)(held.user, held.item) - held.rating) ** 2))

    ridges = list(product((0.5, 1.5), (1, 2, 4)))
    rivals = {
        "ours": (fit_ours, ridges),
        "cmfrec": (fit_cmfrec, [(True, *ridge) for ridge in ridges]),
        "libmf": (fit_libmf, list(product((0.01, 0.03, 0.06), (0.1, 0.3)))),
    }
    tuned = {name: min((error(fit, 12, *setting), setting) for setting in grid) for name, (fit, grid) in rivals.items()}
    goal, runs = 1.01 * min(tuned[name][0] for name in ("cmfrec", "libmf")), {}
    for name, (fit, _) in rivals.items():
        best, setting = tuned[name]
        enough = next((n for n in (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 20, 40) if error(fit, n, *setting) <= goal), None)
        remark(f"{name}: MSE {best:.4f} after 12 iterations with {setting}; iterations to reach {goal:.4f}: {enough}")
        if enough:
            runs[name] = lambda fit=fit, enough=enough, setting=setting: fit(past, enough, *setting)
    fastest = min(runs.keys() - {"ours"}, key=lambda name: seconds(runs[name]))
    pairs = race(arguments.repeats, runs["ours"], runs[fastest])
    print_row("The flat model, to the same held-out error", f"{fastest}, tuned", pairs, times_faster(pairs), "4")


def race_levels(arguments):
    t = community(RATEBEER_SIZE, arguments.size).timelines

    def ours():
        fit_paper(unindexed(t), "d", PENALTIES, rounds=10)

    ours()  # loads the kernels
    pairs = alternate(arguments.repeats, lambda: seconds(ours), lambda: fastest_cmfrec(t))
    print_row("The paper's (d), 10 rounds", CMFREC, pairs, times_faster(pairs), "2.5")


def race_lbfgs(arguments):
    """With the levels fixed, from the same start."""
    t = community(RATEBEER_SIZE, arguments.size).timelines
    level = fit_paper(t, "d", PENALTIES, rounds=3).level
    start = fit_paper(t, "d", PENALTIES, rounds=0).parameters
    ours = partial(solve_parameters, t, start, level, PENALTIES, 10)
    goal, patience, reached = objective(t, ours(), level, PENALTIES), PATIENCE * seconds(ours), []

    def reference():
        deadline = time.perf_counter() + patience

        def enough(value):
            reached.append(value)
            return value <= goal or time.perf_counter() > deadline

        minimise(t, start, level, PENALTIES, 100_000, enough)

    pairs = race(min(arguments.repeats, 3), ours, reference)
    against = "Our L-BFGS" + (f", stopped {min(reached) / goal - 1:.0%} above it" if min(reached) > goal else "")
    ratio = ("over " if min(reached) > goal else "") + times_faster(pairs)
    print_row("Model (d), to the objective of 10 sweeps", against, pairs, ratio, "20")


def race_commands(arguments):
    """Each turn has a database of its own, so that its first run starts from nothing."""
    c = community(RATEBEER_SIZE, arguments.size)
    ratings, night, turns = ratings_table(c).sort("time"), len(c.timelines) // 1000, []
    with tempfile.TemporaryDirectory() as scratch:
        earlier, later, items = (Path(scratch, f"{name}.csv") for name in ("earlier", "later", "items"))
        ratings[:-night].write_csv(earlier), ratings[-night:].write_csv(later), items_table(c).write_csv(items)
        for _ in range(min(arguments.repeats, 3)):
            with scratch_database(arguments.postgres) as url:
                aftertaste(url, "import", earlier, "--items", items)
                took = {"cold": seconds(partial(aftertaste, url, "train")), "cmfrec": fastest_cmfrec(c.timelines)}
                aftertaste(url, "import", later)
                commands = {"train": [], "evaluate": [], "report": ["--out", Path(scratch, "report.html")]}
                turns.append(
                    took | {name: seconds(partial(aftertaste, url, name, *more)) for name, more in commands.items()}
                )
    for work, ours, against, theirs, target in (
        ("`aftertaste train` from nothing", "cold", CMFREC, "cmfrec", 10),
        ("`aftertaste train` after 0.1% new ratings", "train", CMFREC, "cmfrec", 4),
        ("`aftertaste evaluate`", "evaluate", "A run from nothing", "cold", 2),
        ("`aftertaste report`", "report", "A run from nothing", "cold", 3),
    ):
        pairs = [(turn[ours], turn[theirs]) for turn in turns]
        print_row(work, against, pairs, times_as_long(pairs), f"{target} or less")


def race_demo(arguments):
    """With no kernel compiled, against a start with all of them on disk."""

    def first_list(kernels: str) -> None:
        variables = os.environ | {"NUMBA_CACHE_DIR": kernels}
        with Popen([*AFTERTASTE, "demo", "--port", "0"], env=variables, stdout=PIPE, stderr=DEVNULL, text=True) as demo:
            try:
                urlopen(next(line for line in demo.stdout if "A list" in line).split()[-1]).close()
            finally:
                demo.terminate()

    pairs = []
    for _ in range(min(arguments.repeats, 3)):
        with tempfile.TemporaryDirectory() as kernels:
            pairs.append([seconds(partial(first_list, kernels)) for _ in range(2)])
    print_row(
        "`aftertaste demo` after an install, to its first list", "Its next start", pairs, times_as_long(pairs), ""
    )


class Cost(NamedTuple):
    """Of a whole training in memory. `cold` is from nothing and `warm` from that model, both in seconds."""

    ratings: int
    users: int
    items: int
    cold: float
    warm: float
    gigabytes: float


def measure_cost(recipe, size):
    small = simulate(users=100, items=80, ratings=4_000)
    train(small.timelines, small.categories, small.scale)
    c = community(recipe, size)
    t, categories, scale, names = c.timelines, c.categories, c.scale, c.item_names
    del c
    start = time.perf_counter()
    first = train(t, categories, scale, names=names).snapshot
    cold = time.perf_counter() - start
    warm = seconds(lambda: train(unindexed(t), categories, scale, previous=first, names=names))
    # Unlike getrusage's, this peak does not start from the parent's.
    peak = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])
    return Cost(len(t), t.users, t.items, cold, warm, peak / 2**20)


def race_largest_shape(arguments):
    sizes = (partial(in_child, measure_cost, recipe, arguments.size) for recipe in (AMAZON_MOVIES_SIZE, RATEBEER_SIZE))
    turns = alternate(min(arguments.repeats, 3), *sizes)
    peak = max(largest.gigabytes for largest, _ in turns)
    for start, name in (("cold", "A first run"), ("warm", "A later run")):
        pairs = [[getattr(cost, start) / cost.ratings * 1e6 for cost in turn] for turn in turns]
        work, ratio = f"{name} on the largest shape, a rating", f"{times_as_long(pairs)}; {peak:.1f} GB"
        print_row(work, "The main size", pairs, ratio, "2 or less; 4 GB", "{:.1f} µs")


def growth(size):
    print("| Ratings | Users | Items | From nothing | From last night's | Peak memory |\n|---|---|---|---|---|---|")
    tenfold = replace(RATEBEER_SIZE, ratings=30_000_000, users=400_000)
    for recipe, share in ((RATEBEER_SIZE, 1 / 29), (RATEBEER_SIZE, 1), (AMAZON_MOVIES_SIZE, 1), (tenfold, 1)):
        c = in_child(measure_cost, recipe, share * size)
        cells = (f"{took:.1f} s, {took / c.ratings * 1e6:.1f} µs a rating" for took in (c.cold, c.warm))
        print(f"| {c.ratings:,} | {c.users:,} | {c.items:,} | {' | '.join(cells)} | {c.gigabytes:.1f} GB |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1.0)
    growth(parser.parse_args().size)
