"""People and their levels."""

import numpy as np

from aftertaste.charts.style import (
    MUTED,
    SYMBOLS,
    Column,
    Figure,
    axis,
    dates,
    figure,
    level_axis,
    level_colours,
    numbers,
    text,
    thin,
)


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


def ratings_over_time(time: Column, rating: Column, level: Column, names: Column, levels: int) -> Figure:
    """One person's ratings, coloured by the level (from 1) at which each was given."""
    time, rating, level = np.asarray(time, np.int64), np.asarray(rating), np.asarray(level)
    shown = thin(time, rating)
    data = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": f"Level {number}",
            "x": dates(time[rows]),
            "y": numbers(rating[rows]),
            "text": [text(names[row]) for row in rows],
            "marker": {"color": colour, "size": 8 if len(shown) < 400 else 5, "symbol": SYMBOLS[(number - 1) % 5]},
            "hovertemplate": "%{text}<br>%{y} on %{x|%e %b %Y}<br>%{fullData.name}<extra></extra>",
        }
        for number, colour in enumerate(level_colours(levels), 1)
        if len(rows := shown[level[shown] == number])
    ]
    return figure("Ratings over time, coloured by level", data, axis(type="date"), axis("Rating"), showlegend=True)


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
