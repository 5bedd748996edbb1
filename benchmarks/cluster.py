"""What the Dask back end costs: training on a local cluster against one process with as many threads.

    python benchmarks/cluster.py [--size 0.1] [--workers 2]

The ratings are simulated; size 1 is 2.9M of them, on 110,000 items. Both sides have the same cores, so the difference
is overhead and not speed-up. In one process, "on shards" is the work that a cluster would take over. Bytes are all that
cross the loopback interface, so keep the machine quiet.
"""

import argparse
import time
from collections import defaultdict

import dask
import numpy as np
import psutil
from distributed import LocalCluster

from aftertaste.model.settings import Settings
from aftertaste.model.training.run import train
from aftertaste.model.training.shards import LocalShard
from aftertaste.simulation.community import simulate
from aftertaste.simulation.recipe import RATEBEER_SIZE
from aftertaste_trainer.cluster import connect

ROUND = "fitting without the latest ratings"
COLUMNS = "| | Seconds | CPU on driver and scheduler | CPU on shards | MB moved |\n|---|---|---|---|---|"


class Metered:
    """The ratings in this process, counting the CPU time that is spent on them."""

    spent = 0.0

    def __init__(self, parts):
        self.parts = parts

    def __getattr__(self, name):
        def call(*arguments):
            start = time.process_time()
            result = getattr(self.parts, name)(*arguments)
            Metered.spent += time.process_time() - start
            return Metered(result) if name == "map" else result

        return call


def meters():
    workers = sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))
    interfaces = psutil.net_io_counters(pernic=True)
    moved = sum(counters.bytes_sent for name, counters in interfaces.items() if name in ("lo", "lo0"))
    return np.array([time.perf_counter(), time.process_time() - Metered.spent, Metered.spent + workers, moved / 1e6])


def measure(community, threads, scatter, previous=None):
    """The training, the meters' change over all of it, and their changes between the reports of each stage."""
    readings, start = defaultdict(list), meters()
    training = train(
        community.timelines,
        community.categories,
        community.scale,
        Settings(threads=threads),
        previous=previous,
        progress=lambda stage, done: readings[stage].append(meters()),
        names=community.item_names,
        scatter=scatter,
    )
    return training, meters() - start, np.diff(readings[ROUND], axis=0)


def report(label, community, threads, scatter):
    measure(simulate(users=150, items=160, ratings=9_000, pace=10, shift=0.7), threads, scatter)  # loads the kernels
    training, cold, rounds = measure(community, threads, scatter)
    _, warm, _ = measure(community, threads, scatter, training.snapshot)
    for what, figures in [
        (f"a round, median of {len(rounds)}", np.median(rounds, axis=0)),
        (f"training from nothing, {training.rounds} rounds", cold),
        ("training from last night's model", warm),
    ]:
        print(f"| {label}: {what} |", " | ".join(f"{figure:.2f}" for figure in figures), "|", flush=True)
    return training


def predictions(training, timelines):
    model, items = training.snapshot.model, np.arange(timelines.items, dtype=np.int32)
    users, at = range(0, timelines.users, 1 + timelines.users // 50), int(timelines.time.max())
    return np.stack([model.predict(model.infer_user(timelines.history(user)), items, at) for user in users])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=float, default=1.0)
    parser.add_argument("--items", type=int, help="instead of the number that goes with the size")
    parser.add_argument("--workers", type=int, default=2, help="processes of one thread each")
    arguments = parser.parse_args()
    counts = {name: round(arguments.size * getattr(RATEBEER_SIZE, name)) for name in ("users", "items", "ratings")}
    counts["items"] = arguments.items or counts["items"]
    community = simulate(RATEBEER_SIZE, **counts)
    print(f"Simulated: {counts}\n\n{COLUMNS}")

    alone = report("one process", community, arguments.workers, lambda *given: Metered(LocalShard(*given)))
    # With no host, Dask would look for its own address by way of a public one.
    with (
        # As under `dask worker --no-nanny`: see docs/deployment.md.
        dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}),
        LocalCluster(
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            n_workers=arguments.workers,
            threads_per_worker=1,
        ) as cluster,
        connect(cluster.scheduler_address) as scatter,
    ):
        together = report(f"{arguments.workers} workers", community, 1, scatter)

    apart = np.abs(predictions(alone, community.timelines) - predictions(together, community.timelines))
    print(f"\nValidation MSE: {alone.validation.mse:.6f} in one process, {together.validation.mse:.6f} on the cluster.")
    print(f"Predictions differ by {apart.mean():.1e} on average and {apart.max():.1e} at most.")
    print(f"Ratings at another level: {np.count_nonzero(alone.paths.level != together.paths.level)}.")


if __name__ == "__main__":
    main()
