"""Print the paper's tables, for other data, as Markdown.

    python benchmarks/paper_findings.py beer=sqlite:///beer.db film=sqlite:///film.db wine:20=sqlite:///wine.db
    python benchmarks/paper_findings.py --simulated

Each argument is NAME=DATABASE_URL, or NAME:MIN_RATINGS=DATABASE_URL, of a database that ratings were imported into.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from aftertaste.model.kernels.sweeps import Penalties
from aftertaste.model.paper.fitting import fit_paper, objective, solve_parameters
from aftertaste.model.settings import Settings
from aftertaste.simulation.community import simulate
from aftertaste.store.bulk import Community
from aftertaste.values import DAY
from aftertaste_cli.commands.evaluate import BENEFITS, NAMES
from aftertaste_trainer.evaluation.comparison import compare
from aftertaste_trainer.evaluation.lbfgs import minimise


def markdown(corner, columns):
    """`columns` maps each heading to {row name: cell}."""
    rows = dict.fromkeys(row for column in columns.values() for row in column)
    lines = [[corner, *columns], ["---"] * (len(columns) + 1)]
    lines += [[row, *(column.get(row, "") for column in columns.values())] for row in rows]
    print("".join(f"| {' | '.join(line)} |\n" for line in lines), flush=True)


def command(*arguments):
    began, cpu = time.perf_counter(), sum(os.times()[2:4])
    printed = subprocess.check_output([sys.executable, "-m", "aftertaste_cli", *arguments, "--json"])
    took = f"{time.perf_counter() - began:.0f} s, {sum(os.times()[2:4]) - cpu:.0f} s of CPU"
    print(*arguments, took, file=sys.stderr)
    return json.loads(printed)


def errors(result):
    scores = {name: {"mse": mse, "se": result["se"][name]} for name, mse in result["mse"].items()} | result[
        "as_printed"
    ]
    cells = {"Users scored, test ratings": f"{result['scored_users']:,}, {result['test_ratings']:,}"}
    cells |= {label: "{mse:.4f} ({se:.3f})".format(**scores[name]) for name, label in NAMES.items()}
    for (model, baseline), label in BENEFITS.items():
        cells[f"Benefit of {label}"] = "{value:.1%} ({low:.1%} to {high:.1%})".format(
            **result["benefit"][f"{model}_over_{baseline}"]
        )
    return cells


def real(databases, pages):
    final, random, verdicts = {}, {}, {}
    for label, url in (database.split("=", 1) for database in databases):
        name, _, least = label.partition(":")
        for split, columns in (("final", final), ("random", random)):
            options = ("--database-url", url, "--split", split, "--min-ratings", least or "50")
            columns[name] = errors(command("evaluate", *options))
        report = command("report", "--database-url", url, "--out", str(pages / f"{name}.html"))
        verdicts[name] = {verdict["claim"]: verdict["outcome"] for verdict in report["verdicts"]}
    markdown("Final ratings", final)
    markdown("Random ratings", random)
    markdown("Claim", verdicts)


def simulated():
    columns = {}
    for name, community_change in (("Personal paces", False), ("Community change", True)):
        c = simulate(community_change=community_change)
        result = compare(Community(c.timelines, c.categories, c.item_names, c.scale), Settings())
        columns[name] = errors(result.to_json())
        if community_change:
            missed = np.abs(np.subtract.outer(c.change_times, result.community_changes)).min(axis=1) / DAY
            columns[name]["Days from each planted date to (c)'s"] = ", ".join(f"{days:.0f}" for days in missed)
    markdown("Simulated, final ratings", columns)

    c, columns = simulate(), {}
    for smooth in (1.0, 100.0, 10_000.0):
        penalties = Penalties(smooth=smooth, bias=1.0, factor=4.0)
        start = fit_paper(c.timelines, "b", penalties, rounds=0).parameters
        fits = {
            "Ours, 200 sweeps": solve_parameters(c.timelines, start, c.level, penalties, 200),
            "L-BFGS, up to 1,000 iterations": minimise(c.timelines, start, c.level, penalties, 1_000),
        }
        columns[f"λ = {smooth:,.0f}"] = {
            name: f"{objective(c.timelines, fit, c.level, penalties):,.1f}" for name, fit in fits.items()
        }
    markdown("Objective", columns)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("databases", nargs="*")
    parser.add_argument("--simulated", action="store_true", help="run the checks on simulated communities")
    parser.add_argument("--pages", type=Path, default=Path(), help="the folder to write the reports in")
    chosen = parser.parse_args()
    if chosen.databases:
        real(chosen.databases, chosen.pages)
    if chosen.simulated:
        simulated()
