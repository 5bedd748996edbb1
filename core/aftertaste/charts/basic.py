"""Bars, lines and a heat map of any table."""

from collections.abc import Mapping

from aftertaste.charts.style import (
    GRID,
    SERIES,
    Column,
    Figure,
    axis,
    figure,
    label_axis,
    line,
    numbers,
    text,
)

ROW_HEIGHT = 22


def bars(
    labels: Column,
    series: Mapping[str, Column],
    x_title: str,
    y_title: str,
    horizontal: bool = False,
    stacked: bool = False,
) -> Figure:
    """`x_title` names the labels and `y_title` the values, whichever way the bars lie."""
    along, value = ("y", "x") if horizontal else ("x", "y")
    data = [
        {
            "type": "bar",
            "orientation": "h" if horizontal else "v",
            "name": text(name),
            along: list(range(len(labels))),
            value: numbers(values),
            "hovertext": [text(label) for label in labels],
            "hovertemplate": f"%{{fullData.name}}<br>%{{hovertext}}: %{{{value}:,.3~f}}<extra></extra>",
            "marker": {"color": SERIES[number % len(SERIES)], "line": {"width": 0}},
        }
        for number, (name, values) in enumerate(series.items())
    ]
    label, mode = f"{y_title} by {x_title}", "stack" if stacked else "group"
    if not horizontal:
        return figure(label, data, label_axis(labels, x_title), axis(y_title), barmode=mode)
    names = label_axis(labels, x_title, autorange="reversed")
    return figure(label, data, axis(y_title), names, barmode=mode, height=130 + ROW_HEIGHT * len(labels))


def lines(x: Column, series: Mapping[str, Column], x_title: str, y_title: str) -> Figure:
    data = [line(name, numbers(x), values, number) for number, (name, values) in enumerate(series.items())]
    return figure(f"{y_title} against {x_title}", data, axis(x_title), axis(y_title))


def heatmap(values: Column, row_labels: Column, column_labels: Column, value_title: str) -> Figure:
    cells = {
        "type": "heatmap",
        "z": [numbers(row) for row in values],
        "text": [[f"{text(row)}<br>{text(column)}" for column in column_labels] for row in row_labels],
        "name": text(value_title),
        "hovertemplate": "%{text}<br>%{fullData.name}: %{z:.3~f}<extra></extra>",
        "colorscale": [[0, GRID], [1, SERIES[0]]],
        # Plotly's colour bar sets inline styles, so the cells show their own values.
        "showscale": False,
        "texttemplate": "%{z:.2~f}",
        "xgap": 2,
        "ygap": 2,
    }
    x, y = label_axis(column_labels, side="top"), label_axis(row_labels, autorange="reversed")
    return figure(value_title, [cells], x, y, height=max(220, 70 + ROW_HEIGHT * len(row_labels)))
