"""Rivals that take turns on the same cores, and the row of the speed table that they make."""

import statistics
import sys
import time

HEADER = "| Work | Ours | Against | Theirs | Ratio (range) | Target |\n|---|---|---|---|---|---|"


def seconds(job) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def alternate(repeats: int, ours, theirs) -> list[tuple]:
    return [(ours(), theirs()) for _ in range(repeats)]


def spread(values, form: str) -> str:
    return f"{statistics.median(values):{form}} ({min(values):{form}} to {max(values):{form}})"


def print_row(work: str, against: str, pairs, ratio: str, target: str, unit: str = "{:.2f} s") -> None:
    """`pairs` holds our figure and theirs from each repeat."""
    ours, theirs = (unit.format(statistics.median(side)) for side in zip(*pairs, strict=True))
    print(f"| {work} | {ours} | {against} | {theirs} | {ratio} | {target} |", flush=True)


def print_rates(work: str, against: str, pairs, target: str, more: str = "") -> None:
    """`pairs` holds each side's figures from each repeat."""
    remark(f"{work}: {spread([ours['cpu'] for ours, _ in pairs], ',.0f')} µs of the worker's CPU a request")
    rates = [(ours["rate"], theirs["rate"]) for ours, theirs in pairs]
    ratio = f"{spread([ours / theirs for ours, theirs in rates], '.0%')} of its rate{more}"
    print_row(work, against, rates, ratio, target, "{:,.0f} a second")


def times_faster(pairs) -> str:
    return f"{spread([theirs / ours for ours, theirs in pairs], '.1f')} times faster"


def times_as_long(pairs) -> str:
    return f"{spread([ours / theirs for ours, theirs in pairs], '.1f')} times as long"


def remark(text: str) -> None:
    """Kept apart from the table, so that it can be pasted whole."""
    print(text, file=sys.stderr, flush=True)
