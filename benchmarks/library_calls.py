"""Time every call of the Python library on a simulated community.

python benchmarks/library_calls.py            # RateBeer's size
python benchmarks/library_calls.py --small    # 100,000 ratings
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import aftertaste
from aftertaste.simulation.recipe import RATEBEER_SIZE, Recipe
from aftertaste.simulation.tables import items_table, ratings_table


def timed(name, call, repeats=1):
    walls, cpu = [], time.process_time()
    for _ in range(repeats):
        start = time.perf_counter()
        result = call()
        walls.append(time.perf_counter() - start)
    cpu = (time.process_time() - cpu) / repeats
    print(f"{name:<46}{1000 * statistics.median(walls):>12,.2f}{1000 * cpu:>12,.2f}", flush=True)
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", action="store_true")
    recipe = Recipe(users=1_500, items=4_000, ratings=100_000) if parser.parse_args().small else RATEBEER_SIZE
    warm = aftertaste.simulate(users=300, items=200)
    aftertaste.fit(ratings_table(warm), items_table(warm)).recommend("user-001")

    print(f"{'call':<46}{'median ms':>12}{'CPU ms':>12}")
    community = timed(f"simulate {recipe.ratings:,} ratings", lambda: aftertaste.simulate(recipe))
    ratings, items = ratings_table(community), items_table(community)
    model = timed("fit", lambda: aftertaste.fit(ratings, items, scale=community.scale))
    counts, item = community.timelines.counts, model.acquired_tastes()["item"][0]
    for num in counts.argsort()[[len(counts) // 2, -1]]:
        user = community.user_ids[num]
        for call, *arguments in [("recommend",), ("predict", item), ("experience",), ("grow_into",), ("path_to", item)]:
            ask = getattr(model, call)
            timed(f"{call}, {counts[num]:,} ratings", lambda ask=ask, given=(user, *arguments): ask(*given), 21)
    timed("recommend, a newcomer", lambda: model.recommend(dict.fromkeys(community.item_ids[:20], 4)), 21)
    for call in model.acquired_tastes, model.categories, model.popular, model.trending:
        timed(call.__name__, call, 21)
    for call in model.similar, model.curve:
        timed(call.__name__, lambda call=call: call(item), 21)
    timed("users", model.users)
    timed("recommend_all", model.recommend_all)
    timed("predict_pairs, every rating", lambda: model.predict_pairs(ratings))
    with tempfile.TemporaryDirectory() as folder:
        timed("save", lambda: model.save(Path(folder, "model.npz")))
        timed("load", lambda: aftertaste.load(Path(folder, "model.npz")))


if __name__ == "__main__":
    main()
