"""Acquired tastes: how items' ratings shift from beginners to experts."""

from collections import Counter

import numpy as np

from aftertaste.charts.basic import ROW_HEIGHT
from aftertaste.charts.style import (
    INK,
    MUTED,
    SERIES,
    SYMBOLS,
    Column,
    Figure,
    Trace,
    axis,
    band,
    figure,
    label_axis,
    level_axis,
    line,
    numbers,
    text,
    thin,
)
from aftertaste.model.kernels.arrays import Longs

SHIFT = "Shift: experts minus beginners"
MOST_HIGHLIGHTS = 200


def taste_map(
    mean: Column,
    shift: Column,
    ratings: Column,
    names: Column,
    categories: Column,
    ids: Column | None = None,
    highlight: Column | None = None,
    coloured: Column | None = None,
) -> Figure:
    """The paper's Figures 1 and 7: each item's shift against its mean rating.

    An item has one category here, or "". The largest categories get colours, unless `coloured` names others.
    A click reports the item's entry in `ids`.
    """
    mean, shift, ratings = np.asarray(mean), np.asarray(shift), np.asarray(ratings)
    shown = thin(mean, shift, ratings)
    size = 9 if len(shown) < 150 else 7 if len(shown) < 1500 else 5

    def marks(name: str, rows: Longs, **marker: object) -> Trace:
        trace = {
            "type": "scatter",
            "mode": "markers",
            "name": text(name, 30),
            "x": numbers(mean[rows]),
            "y": numbers(shift[rows]),
            "text": [
                f"{text(names[r])}<br>{text(categories[r] or 'No category')}, {ratings[r]:,} ratings" for r in rows
            ],
            "marker": {"size": size, "opacity": 0.8, **marker},
            "hovertemplate": "%{text}<br>Mean %{x:.2f}, shift %{y:+.2f}<extra></extra>",
        }
        return trace if ids is None else trace | {"customdata": [str(ids[row]) for row in rows]}

    if coloured is None:
        coloured = [name for name, _ in Counter(filter(None, categories)).most_common(len(SERIES))]
    number_of = {name: number for number, name in enumerate(coloured[: len(SERIES)])}
    series = np.array([number_of.get(categories[row], -1) for row in shown], np.int64)
    data = [marks("Other" if number_of else "Items", shown[series < 0], color=MUTED, opacity=0.4)]
    data += [marks(name, shown[series == n], color=SERIES[n], symbol=SYMBOLS[n]) for name, n in number_of.items()]
    if highlight is not None:
        found = np.flatnonzero(highlight)
        found = found[np.argsort(-ratings[found], kind="stable")[:MOST_HIGHLIGHTS]]
        data.append(marks("Found", found, color=INK, symbol="circle-open", size=15, opacity=1, line={"width": 2}))
    label = "Items' shift from beginners to experts, against their mean rating"
    return figure(label, [t for t in data if t["x"]], axis("Mean rating"), axis(SHIFT, zeroline=True), height=480)


def item_curve(mean: Column, low: Column, high: Column, yours: Column | None = None) -> Figure:
    """The average person's rating of an item at each level, in its 95% interval."""
    levels = list(range(1, len(mean) + 1))
    data = [*band(levels, low, high, SERIES[0]), line("The average person", levels, mean)]
    if yours is not None:
        data.append(line("This person", levels, yours, 1))
    label = "Predicted rating by level" + ("" if low[0] is None else ", with its 95% interval")
    return figure(label, data, level_axis(len(mean)), axis("Predicted rating"), height=300)


def shift_intervals(names: Column, shift: Column, low: Column, high: Column) -> Figure:
    """The paper's Table 5 as a picture: shifts in their 95% intervals, from top to bottom in the order given."""
    shift = np.asarray(shift, np.float64)
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": numbers(shift),
        "y": list(range(len(shift))),
        "text": [text(name) for name in names],
        "marker": {"size": 9, "color": [SERIES[0] if value > 0 else SERIES[1] for value in shift]},
        "error_x": {"array": numbers(high - shift), "arrayminus": numbers(shift - low), "color": MUTED, "width": 0},
        "hovertemplate": "%{text}<br>Shift %{x:+.3f}<extra></extra>",
    }
    x, y = axis("Shift", zeroline=True), label_axis(names, range=[len(shift) - 0.4, -0.6])
    return figure(f"{SHIFT}, with 95% intervals", [dots], x, y, height=80 + ROW_HEIGHT * len(shift))
