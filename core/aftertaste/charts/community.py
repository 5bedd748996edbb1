"""The paper's Figures 4 to 6, from the tables of the findings that the trainer stores.

A report's findings also have `shuffled_` columns, from the control, which are drawn dotted.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from aftertaste.charts.basic import bars
from aftertaste.charts.style import SERIES, Column, Figure, Trace, axis, band, figure, line

type Columns = Mapping[str, Column]


def finding_figures(name: str, finding: Mapping[str, Any]) -> list[Figure]:
    """No figures when there was too little data: the finding's sentence then says so."""
    draw = {"progression": _progression, "agreement": _agreement, "retention": _retention}[name]
    return draw(finding["table"]) if finding["table"] else []


def _progression(table: Columns) -> list[Figure]:
    groups = _split(table, "group")
    levels = max((rows["level"] for rows in groups.values()), key=len)
    figures = [
        bars(levels, {name: rows[column] for name, rows in groups.items()}, "By the end of level", title)
        for column, title in (("days", "Days since first rating"), ("ratings", "Ratings so far"))
    ]
    for each in figures:
        each["layout"]["showlegend"] = True  # even a lone group needs its name
    return figures


def _agreement(table: Columns) -> list[Figure]:
    data = _curve("Real order", table, "experience", "variance", 0)
    label = "Variance of ratings of the same item, against experience"
    return [figure(label, data, axis("Experience", dtick=1), axis("Variance on the same item"))]


def _retention(table: Columns) -> list[Figure]:
    figures = []
    for first, cohort in _split(table, "first").items():
        groups = enumerate(_split(cohort, "group").items())
        data = [trace for series, (name, rows) in groups for trace in _curve(name, rows, "rating", "level", series)]
        label = f"Mean level over the first {first} ratings, for people who stayed and who left"
        figures.append(figure(label, data, axis(f"First {first} ratings"), axis("Mean level")))
    return figures


def _curve(name: str, rows: Columns, x: str, y: str, series: int) -> list[Trace]:
    data = band(rows[x], rows["low"], rows["high"], SERIES[series])
    data.append(line(name, rows[x], rows[y], series, marks=len(rows[x]) <= 20))
    if f"shuffled_{y}" in rows:
        control = "Shuffled order" if name == "Real order" else f"{name}, shuffled"
        data.append(line(control, rows[x], rows[f"shuffled_{y}"], series, control=True))
    return data


def _split(table: Columns, key: str) -> dict[Any, Columns]:
    values = np.asarray(table[key])
    return {
        value: {
            name: [column[row] for row in np.flatnonzero(values == value).tolist()] for name, column in table.items()
        }
        for value in dict.fromkeys(values.tolist())
    }
