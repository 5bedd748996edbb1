"""Training beside cmfrec and libmf, on simulated ratings of RateBeer's size.

    python benchmarks/training.py fits                    the flat model and model (d)
    python benchmarks/training.py lbfgs --size 0.1        model (d) against our L-BFGS reference
    python benchmarks/training.py nightly --postgres URL  a whole `aftertaste train` after 0.1% new ratings
    python benchmarks/training.py growth                  time and memory at larger sizes, each in its own process

Rivals take turns, on the same cores. Each starts from three columns in memory, so building its own index is timed.
Needs `pip install cmfrec libmf`. `--size 0.1` shrinks everything.
"""

import argparse
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from itertools import product
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from http_setup import add_postgres_argument, aftertaste, scratch_database
from scipy import sparse

from aftertaste.model.compiled import cores
from aftertaste.model.holdout import hold_out_latest
from aftertaste.model.paper import Penalties, fit_paper, objective, solve_parameters
from aftertaste.model.ratings import Timelines
from aftertaste.model.training import train
from aftertaste.simulation.community import simulate
from aftertaste.simulation.recipe import AMAZON_MOVIES_SIZE, RATEBEER_SIZE
from aftertaste.simulation.tables import items_table, ratings_table
from aftertaste_trainer.evaluation.lbfgs import minimise

PENALTIES = Penalties(smooth=100, bias=2, factor=4)


def community(recipe, size):
    return simulate(recipe, **{name: round(size * getattr(recipe, name)) for name in ("users", "items", "ratings")})


def seconds(job):
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def race(work, ours, theirs, repeats, slower=False):
    """`ours` may return its own time. Prints medians, and the median and range of the ratios."""
    times = [(ours() if slower else seconds(ours), seconds(theirs)) for _ in range(repeats)]
    ratios = [a / b if slower else b / a for a, b in times]
    a, b = map(statistics.median, zip(*times, strict=True))
    ratio = (
        f"{statistics.median(ratios):.1f}x {'its time' if slower else 'faster'} ({min(ratios):.1f}-{max(ratios):.1f})"
    )
    print(f"| {work} | {a:.2f} s | {b:.2f} s | {ratio} |", flush=True)


def unindexed(t):
    return Timelines(t.starts, t.item, t.rating, t.time, t.items)


def fit_cmfrec(t, iterations, cholesky, bias=PENALTIES.bias, factor=PENALTIES.factor):
    import cmfrec

    options = {"use_cg": not cholesky, "nthreads": cores(), "use_float": True, "precompute_for_predictions": False}
    model = cmfrec.CMF(k=5, lambda_=[bias, bias, *[factor] * 4], niter=iterations, verbose=False, **options)
    return model.fit(sparse.coo_matrix((t.rating, (t.user, t.item)), shape=(t.users, t.items))).predict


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


def race_flat(t, repeats):
    """Each side is tuned, then runs the fewest iterations that come within 1% of the best error of any peer."""
    past, held = hold_out_latest(t)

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
        print(f"{name}: MSE {best:.4f} after 12 iterations with {setting}; iterations to reach {goal:.4f}: {enough}")
        if enough:
            runs[name] = lambda fit=fit, enough=enough, setting=setting: fit(past, enough, *setting)
    fastest = min(runs.keys() - {"ours"}, key=lambda name: seconds(runs[name]))
    race(f"Flat model to the same error, against {fastest}", runs["ours"], runs[fastest], repeats)


def fits(arguments):
    t = community(RATEBEER_SIZE, arguments.size).timelines
    race_flat(t, arguments.repeats)
    for solver, cholesky in (("Cholesky, its fastest here", True), ("conjugate gradients, its default", False)):
        work = f"Model (d), 10 rounds, against 10 of cmfrec's flat fit ({solver})"
        race(
            work,
            lambda: fit_paper(unindexed(t), "d", PENALTIES, rounds=10),
            lambda c=cholesky: fit_cmfrec(t, 10, c),
            arguments.repeats,
        )


def lbfgs(arguments):
    """With the levels fixed, from the same start. The reference takes minutes at full size."""
    t = community(RATEBEER_SIZE, arguments.size).timelines
    level = fit_paper(t, "d", PENALTIES, rounds=3).level
    start = fit_paper(t, "d", PENALTIES, rounds=0).parameters
    goal = objective(t, solve_parameters(t, start, level, PENALTIES, 10), level, PENALTIES)

    def reference():
        reached = objective(
            t, minimise(t, start, level, PENALTIES, 1_000, lambda value: value <= goal), level, PENALTIES
        )
        if reached > goal * 1.0001:
            print(f"L-BFGS stopped at {reached:.0f}, above {goal:.0f}")

    race(
        "Model (d) to the objective of 10 sweeps, against L-BFGS",
        lambda: solve_parameters(t, start, level, PENALTIES, 10),
        reference,
        arguments.repeats,
    )


def nightly(arguments):
    c = community(RATEBEER_SIZE, arguments.size)
    ratings, night = ratings_table(c).sort("time"), len(c.timelines) // 1000
    with scratch_database(arguments.postgres) as url, tempfile.TemporaryDirectory() as scratch:

        def load(rows: pl.DataFrame, *more):
            rows.write_csv(Path(scratch, "ratings.csv"))
            aftertaste(url, "import", Path(scratch, "ratings.csv"), *more)

        def one_night():
            load(ratings.slice(next(nights), night))
            return seconds(lambda: aftertaste(url, "train"))

        first = len(ratings) - 2 * arguments.repeats * night
        nights = iter(range(first, len(ratings), night))
        items_table(c).write_csv(Path(scratch, "items.csv"))
        load(ratings[:first], "--items", Path(scratch, "items.csv"))
        print(f"The first run, from nothing: {seconds(lambda: aftertaste(url, 'train')):.1f} s")
        for solver, cholesky in (("Cholesky", True), ("its default", False)):
            race(
                f"A nightly run, against one cmfrec fit ({solver})",
                one_night,
                lambda k=cholesky: fit_cmfrec(c.timelines, 10, k),
                arguments.repeats,
                slower=True,
            )


def measure_size(recipe, size):
    small = simulate(users=100, items=80, ratings=4_000)
    train(small.timelines, small.categories, small.scale)
    c = community(recipe, size)
    t, categories, scale, names = c.timelines, c.categories, c.scale, c.item_names
    del c
    start = time.perf_counter()
    first = train(t, categories, scale, names=names).snapshot
    cold, warm = (
        time.perf_counter() - start,
        seconds(lambda: train(unindexed(t), categories, scale, previous=first, names=names)),
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    cells = (f"{took:.1f} s, {took / len(t) * 1e6:.1f} µs a rating" for took in (cold, warm))
    return f"| {len(t):,} | {t.users:,} | {t.items:,} | {' | '.join(cells)} | {peak:.1f} GB |"


def growth(arguments):
    print("| Ratings | Users | Items | From nothing | From last night's | Peak memory |")
    tenfold = replace(RATEBEER_SIZE, ratings=30_000_000, users=400_000)
    for recipe, size in ((RATEBEER_SIZE, 1 / 29), (RATEBEER_SIZE, 1), (AMAZON_MOVIES_SIZE, 1), (tenfold, 1)):
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            print(process.submit(measure_size, recipe, size * arguments.size).result(), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("fits", "lbfgs", "nightly", "growth"))
    parser.add_argument("--size", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=5)
    add_postgres_argument(parser, required=False)
    arguments = parser.parse_args()
    {"fits": fits, "lbfgs": lbfgs, "nightly": nightly, "growth": growth}[arguments.what](arguments)
