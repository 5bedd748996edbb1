"""People and their levels."""

import numpy as np

from aftertaste.charts.style import (
    INK,
    MUTED,
    SERIES,
    SYMBOLS,
    Column,
    Figure,
    Trace,
    axis,
    dates,
    figure,
    level_axis,
    level_colours,
    line,
    numbers,
    text,
)
from aftertaste.model.kernels.arrays import Longs


def by_level(values: Column, title: str, errors: Column | None = None) -> Figure:
    """One bar a level, in the level's colour."""
    levels = len(values)
    bar = {
        "type": "bar",
        "name": text(title),
        "x": list(range(1, levels + 1)),
        "y": numbers(values),
        "marker": {"color": level_colours(levels), "line": {"width": 0}},
        "hovertemplate": "Level %{x}: %{y:,.3~f}<extra></extra>",
    }
    if errors is not None:
        bar["error_y"] = {"array": numbers(errors), "color": MUTED, "thickness": 1.5}
    return figure(f"{title} by level", [bar], level_axis(levels), axis(title), height=280, dragmode=False)


def people_per_level(people: Column) -> Figure:
    return by_level(people, "People")


def journey_figure(
    time: Column, rating: Column, names: Column, level: Column | None, levels: int, order: Column | None = None
) -> Figure:
    """One person's ratings, oldest first, under a line of the level (from 1) at which each was given, if any.

    With `order`, which numbers them, they are spaced by that and not by their dates.
    """
    when, rating = dates(time), np.asarray(rating)
    x = np.asarray(when if order is None else order)

    def marks(name: str, rows: Longs, colour: str, symbol: str) -> Trace:
        return {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": x[rows].tolist(),
            "y": numbers(rating[rows]),
            "text": [f"{text(names[row])}<br>{when[row][:10]}" for row in rows],
            "marker": {"color": colour, "size": 8 if len(x) < 400 else 5, "symbol": symbol},
            "hovertemplate": "%{text}: %{y}<extra></extra>",
        }

    along = (
        axis(type="date") if order is None else axis("Ratings, in the order given", dtick=1 if len(x) < 12 else None)
    )
    if level is None:
        return figure(
            "Ratings over time", [marks("Ratings", np.arange(len(x)), SERIES[0], "circle")], along, axis("Rating")
        )
    level = np.asarray(level)
    data = [
        marks(f"Level {number}", rows, colour, SYMBOLS[(number - 1) % 5])
        for number, colour in enumerate(level_colours(levels), 1)
        if len(rows := np.flatnonzero(level == number))
    ]
    corners = [*np.flatnonzero(np.diff(level, prepend=0)).tolist(), len(level) - 1]
    stairs: Trace = line("Level", x[corners], level[corners], marks=False) | {"yaxis": "y2", "showlegend": False}
    stairs["line"] |= {"shape": "hv", "color": INK}
    above = level_axis(levels) | {
        "domain": [0.72, 1],
        "range": [0.6, levels + 0.4],
        "showgrid": True,
        "fixedrange": True,
    }
    label, below = "Level and ratings over time", axis("Rating", domain=[0, 0.66])
    return figure(label, [stairs, *data], along, below, yaxis2=above, height=420, showlegend=True)


def timelines(row: Column, level: Column, start: Column, end: Column, levels: int, by_date: bool = True) -> Figure:
    """The paper's Figure 2: a bar for each person (`row`), made of their spells at each level.

    Spells run between two times, or between two shares of the person's ratings.
    """
    row, level, start, end = (np.asarray(column) for column in (row, level, start, end))
    data = []
    for number, colour in enumerate(level_colours(levels), 1):
        spells = np.flatnonzero(level == number)
        place = dates if by_date else numbers
        ends = zip(place(start[spells]), place(end[spells]), strict=True)
        data.append(
            {
                "type": "scatter",
                # The marks keep a spell of a single day visible.
                "mode": "lines+markers",
                "name": f"Level {number}",
                "x": [point for pair in ends for point in (*pair, None)],
                "y": [point for person in row[spells].tolist() for point in (person, person, None)],
                "line": {"color": colour, "width": 6},
                "marker": {"color": colour, "size": 4, "symbol": "line-ns", "line": {"color": colour, "width": 3}},
                "hovertemplate": "%{fullData.name}<br>%{x}<extra></extra>",
            }
        )
    x = axis("Date", type="date") if by_date else axis("Share of their ratings", tickformat=".0%")
    y = axis("One bar a person", showticklabels=False, showgrid=False, range=[int(row.max()) + 1, int(row.min()) - 1])
    return figure("People's timelines, coloured by level", data, x, y, height=130 + 9 * len(np.unique(row)))
